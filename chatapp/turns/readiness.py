"""Stage: choose the model, and wait until it can answer."""

import asyncio
import logging
import time

import httpx

from chatapp.catalog import hosting, routing
from chatapp.conversations.values import Waiting
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from chatapp.turns.prompt import ModelCard
from inference.client import BadRequestError, EngineError, UnavailableError

logger = logging.getLogger(__name__)

# How long one try waits. An engine that says it is loading may be downloading gigabytes; one that
# says nothing should be back, under its supervisor, within seconds.
LOADING_SECONDS = 3600.0
SILENT_SECONDS = 15.0
_POLL_SECONDS = 0.25


async def choose(order: Order) -> ModelCard:
    """A saved choice that has since been removed, or forbidden, gets the default."""
    model = await routing.resolve(order.policy, order.settings.model, opening=order.opening)
    return order.limits.fit(model)


async def wait_for_model(order: Order, draft: Draft) -> ModelCard:
    start = last_heard = time.monotonic()
    while True:
        try:
            model = await choose(order)
        except UnavailableError as error:
            now = time.monotonic()
            if not isinstance(error.__cause__, httpx.RequestError):
                last_heard = now
            if now - last_heard > SILENT_SECONDS or now - start > LOADING_SECONDS:
                raise
            draft.wait(Waiting(reason="recovering" if draft.progress.failures else "loading"))
            with draft.timing("loading"):
                await asyncio.sleep(_POLL_SECONDS)
        else:
            draft.remember(model)
            return model


async def load(model: ModelCard, draft: Draft) -> None:
    """Make it the reply's model, and wait if it is one that loads on demand."""
    draft.remember(model)
    await hosting.ready(model, lambda _: draft.wait(Waiting(reason="loading")))


def fall_back(order: Order, failed: ModelCard, error: EngineError) -> ModelCard:
    """The model that takes over. Raises `error` if there is none, or the request was at fault."""
    if failed.fallback is None or isinstance(error, BadRequestError):
        raise error
    logger.warning("%s failed, so its fallback answers: %s", failed.id, error)
    return order.limits.fit(failed.fallback)
