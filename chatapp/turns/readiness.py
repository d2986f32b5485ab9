"""Stage: choose the model, and wait until it can answer."""

import asyncio
import logging
import time
from contextlib import nullcontext

from chatapp.catalog import hosting, routing
from chatapp.conversations.values import Waiting
from chatapp.llm.cards import ModelCard
from chatapp.monitoring import failures
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from inference.client import BadRequestError, EngineError, NotReadyError, UnavailableError

logger = logging.getLogger(__name__)

# How long one try waits for an engine that does not say that it is loading. Under its supervisor,
# it should be back within seconds.
SILENT_SECONDS = 15.0
_POLL_SECONDS = 0.25
_NO_ANSWER = "Waiting for the engine, which is not answering"


async def choose(order: Order) -> ModelCard:
    """A saved choice that has since been removed, or forbidden, gets the default."""
    model = await routing.resolve(order.policy, order.settings.model, opening=order.opening)
    return order.limits.fit(model)


async def wait_for_model(order: Order, draft: Draft) -> ModelCard:
    last_heard = time.monotonic()
    while True:
        try:
            with nullcontext() if draft.progress.waiting else draft.if_slow(_NO_ANSWER):
                model = await choose(order)
        except UnavailableError as error:
            if isinstance(error, NotReadyError):
                last_heard = time.monotonic()
            elif time.monotonic() - last_heard > SILENT_SECONDS:
                raise
            draft.wait(_reason(error, draft))
            with draft.timing("loading"):
                await asyncio.sleep(_POLL_SECONDS)
        else:
            if model.outage and model.instead_of:
                await failures.note(order.attempt, model.instead_of, model.outage, model.id)
            draft.remember(model)
            return model


def _reason(error: UnavailableError, draft: Draft) -> Waiting:
    if draft.progress.failures and draft.progress.raw:
        return Waiting(reason="recovering")
    detail = str(error).removesuffix(".") if isinstance(error, NotReadyError) else _NO_ANSWER
    return Waiting(reason="recovering" if draft.progress.failures else "loading", detail=detail)


async def load(model: ModelCard, draft: Draft) -> None:
    """Make it the reply's model, and wait if it is one that loads on demand."""
    draft.remember(model)
    await hosting.ready(model, lambda _: draft.wait(Waiting(reason="loading")))


async def fall_back(order: Order, failed: ModelCard, error: EngineError, draft: Draft) -> ModelCard:
    """The model that takes over. Raises `error` if there is none, or the request was at fault."""
    if failed.fallback is None or isinstance(error, BadRequestError):
        raise error
    logger.warning("%s failed, so its fallback answers: %s", failed.id, error)
    await failures.note(order.attempt, failed.id, error, failed.fallback.id)
    draft.remember(model := order.limits.fit(failed.fallback))
    draft.has_asked = False
    return model
