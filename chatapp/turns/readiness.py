"""Stage: choose the model, and wait until it can answer."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import TypeVar

from chatapp.catalog import hosting, routing
from chatapp.conversations.values import Waiting
from chatapp.llm.cards import ModelCard
from chatapp.monitoring import failures
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from inference.client import BadRequestError, EngineError, NotReadyError, UnavailableError

logger = logging.getLogger(__name__)

R = TypeVar("R")

# How long one try waits for an engine that does not say that it is loading. Under its supervisor,
# it should be back within seconds.
SILENT_SECONDS = 15.0
_POLL_SECONDS = 0.25
_NO_ANSWER = "Waiting for the engine, which is not answering"


async def choose(turn: TurnRequest) -> ModelCard:
    """A saved choice that has since been removed, or forbidden, gets the default."""
    opening = routing.Opening(turn.user, turn.opening, turn.priority) if turn.opening else None
    model = await routing.resolve(
        turn.policy, turn.settings.model, opening=opening, catalog=turn.prefetched.catalog
    )
    return turn.limits.fit(model).thinking(turn.settings.think)


async def wait_for_model(turn: TurnRequest, buffer: ReplyBuffer) -> ModelCard:
    last_heard = time.monotonic()
    while True:
        try:
            with nullcontext() if buffer.progress.waiting else buffer.if_slow(_NO_ANSWER):
                model = await choose(turn)
        except UnavailableError as error:
            if isinstance(error, NotReadyError):
                last_heard = time.monotonic()
            elif time.monotonic() - last_heard > SILENT_SECONDS:
                raise
            buffer.wait(_reason(error, buffer))
            with buffer.timing("loading"):
                await asyncio.sleep(_POLL_SECONDS)
        else:
            if model.outage and model.instead_of:
                await failures.note(turn.attempt, model.instead_of, model.outage, model.id)
            buffer.remember(model)
            return model


def _reason(error: UnavailableError, buffer: ReplyBuffer) -> Waiting:
    if buffer.progress.failures and buffer.progress.raw:
        return Waiting(reason="recovering")
    detail = str(error).removesuffix(".") if isinstance(error, NotReadyError) else _NO_ANSWER
    return Waiting(reason="recovering" if buffer.progress.failures else "loading", detail=detail)


async def load(model: ModelCard, buffer: ReplyBuffer) -> None:
    """Make it the reply's model, and wait if it is one that loads on demand."""
    buffer.remember(model)
    await hosting.ready(
        model,
        lambda status: buffer.wait(
            Waiting(reason="loading", detail=hosting.progress(status, "the model"))
        ),
    )


class Failover:
    """The reply's model, which changes to its fallback if it fails."""

    def __init__(self, turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> None:
        self.model, self._turn, self._buffer = model, turn, buffer

    async def run(self, stage: Callable[[ModelCard], Awaitable[R]]) -> R:
        """Raises the model's error if it has no fallback, or the request was at fault."""
        while True:
            try:
                return await stage(self.model)
            except EngineError as error:
                failed, fallback = self.model, self.model.fallback
                if fallback is None or isinstance(error, BadRequestError):
                    raise
                logger.warning("%s failed, so its fallback answers: %s", failed.id, error)
                await failures.note(self._turn.attempt, failed.id, error, fallback.id)
            self.model = self._turn.limits.fit(fallback)
            self._buffer.remember(self.model)
            self._buffer.has_asked = False
