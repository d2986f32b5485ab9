"""Stage: wait until the engine can answer."""

import asyncio
import time

import httpx

from chatapp.conversations.values import Waiting
from chatapp.errors import ForbiddenError
from chatapp.policies.models import Policy
from chatapp.turns import engine
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from chatapp.turns.prompt import ModelCard
from inference.client import UnavailableError

# How long one try waits. An engine that says it is loading may be downloading gigabytes; one that
# says nothing should be back, under its supervisor, within seconds.
LOADING_SECONDS = 3600.0
SILENT_SECONDS = 15.0
_POLL_SECONDS = 0.25


async def offered(policy: Policy) -> list[ModelCard]:
    """The models that a policy allows, the default first."""
    cards = await engine.model_cards(engine.client())
    if allowed := [card for card in cards if policy.allows_model(card.id)]:
        return allowed
    raise ForbiddenError("Your policy allows none of the models. Ask your admin.")


async def choose(order: Order) -> ModelCard:
    """A saved choice that has since been removed, or forbidden, gets the default."""
    cards = await offered(order.policy)
    return order.limits.fit(next((c for c in cards if c.id == order.settings.model), cards[0]))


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
