"""Stage, before a message is stored: refuse what could never be answered."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from chatapp.base.errors import InvalidError
from chatapp.catalog import routing
from chatapp.history import building as history
from chatapp.history.prompt import PromptMessage
from chatapp.policies.models import Policy
from chatapp.turns import readiness
from chatapp.turns.request import TurnRequest
from inference.client import EngineError

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5.0


async def check_model(policy: Policy, name: str | None) -> None:
    if name not in (None, "default"):
        async with _if_the_engine_answers():
            offered = [card.id for card in await routing.offered(policy)]
            if name not in offered:
                raise InvalidError(f"There is no model called {name!r}, only {', '.join(offered)}.")


async def check_length(turn: TurnRequest, content: str) -> None:
    """Raise TooLongError, which gives the limit, if `content` alone overfills the context."""
    async with _if_the_engine_answers():
        model = await readiness.choose(turn)
        # No token is shorter than a byte, so most messages need no counting.
        if len((turn.system_text + content).encode()) > model.context_length // 4:
            alone = replace(turn, leaf=None, unsaved=[PromptMessage("user", content)])
            await history.build_prompt(alone.prompt_request(model))


@asynccontextmanager
async def _if_the_engine_answers() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            yield
    except (EngineError, TimeoutError) as error:
        # The message is kept. If it is too long, its reply will say so once the engine is back.
        logger.info("A message was accepted unchecked: %r", error)
