"""The app's connection to the engine."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from django.conf import settings

from chatapp.turns.prompt import ModelCard
from inference.client import EngineClient, UnavailableError

R = TypeVar("R")

IDLE_PRIORITY = 100
"""Work at this priority runs only while the engine has no reply to write."""

_UNSTATED_CONTEXT = 4096

_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, EngineClient] = WeakKeyDictionary()


def client() -> EngineClient:
    """The running loop's client, whose connections stay open."""
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        if settings.CONFIG.engine_url is None:
            raise UnavailableError("There is no engine: run `hearth up` or set HEARTH_ENGINE_URL.")
        _clients[loop] = EngineClient(settings.CONFIG.engine_url, settings.CONFIG.engine_key)
    return _clients[loop]


def run(call: Callable[[EngineClient], Awaitable[R]]) -> R:
    """Use the engine from synchronous code, such as a job."""

    async def main() -> R:
        async with client() as connected:
            try:
                return await call(connected)
            finally:
                del _clients[asyncio.get_running_loop()]

    return asyncio.run(main())


async def model_cards(client: EngineClient) -> list[ModelCard]:
    """The models on offer, the default first."""
    cap = settings.CONFIG.context
    cards = []
    for model in await client.models():
        context = model.max_model_len or cap or _UNSTATED_CONTEXT
        cards.append(ModelCard(model.id, min(context, cap or context)))
    if not cards:
        raise UnavailableError("The engine has no model.")
    return cards


async def model_card(client: EngineClient, name: str | None = None) -> ModelCard:
    """The model of that name. A saved choice that has since been removed gets the default."""
    cards = await model_cards(client)
    return next((card for card in cards if card.id == name), cards[0])
