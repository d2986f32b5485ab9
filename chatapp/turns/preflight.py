"""Stage, before a message is stored: refuse what could never be answered."""

import asyncio
import logging
from dataclasses import replace

from chatapp.base.errors import InvalidError
from chatapp.catalog import cards, routing
from chatapp.catalog.cards import Catalog
from chatapp.history import building as history
from chatapp.history.prompt import PromptMessage
from chatapp.policies.models import Policy
from chatapp.turns import readiness
from chatapp.turns.request import Prefetched, TurnRequest
from inference.client import EngineError

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5.0


async def check(turn: TurnRequest, model_name: str | None, content: str = "") -> Catalog | None:
    """Refuse an unknown model, or `content` that alone overfills the context.

    Returns the catalog that it read, if the engine answered.
    """
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            catalog = await cards.read()
            await _check_model(turn.policy, model_name, catalog)
            await _check_length(replace(turn, prefetched=Prefetched(catalog)), content)
    except (EngineError, TimeoutError) as error:
        # The message is kept. If it is too long, its reply will say so once the engine is back.
        logger.info("A message was accepted unchecked: %r", error)
        return None
    return None if catalog.outage else catalog


async def _check_model(policy: Policy, name: str | None, catalog: Catalog) -> None:
    if name not in (None, "default"):
        offered = [card.id for card in await routing.offered(policy, catalog)]
        if name not in offered:
            raise InvalidError(f"There is no model called {name!r}, only {', '.join(offered)}.")


async def _check_length(turn: TurnRequest, content: str) -> None:
    model = await readiness.choose(turn)
    # No token is shorter than a byte, so most messages need no counting.
    if content and len((turn.system_text + content).encode()) > model.context_length // 4:
        alone = replace(turn, leaf=None, unsaved=[PromptMessage("user", content)])
        await history.build_prompt(alone.prompt_request(model))
