"""The app's connections to the engine, and to the servers of added models."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any, Literal, TypeVar, cast
from weakref import WeakKeyDictionary

from django.conf import settings

from chatapp.llm.cards import ModelCard, Server
from inference.client import (
    ChatEvent,
    EngineClient,
    HostClient,
    OverloadedError,
    UnavailableError,
    Waiting,
)
from inference.protocol import NO_THINKING, ChatRequest, Message

R = TypeVar("R")

IDLE_PRIORITY = 100
"""Work at this priority runs only while the engine has no reply to write."""

UNSTATED_CONTEXT = 4096

_GO_ON = "Continue your last message from exactly where it stops. Repeat none of it."

_Peer = tuple[Server, float | None] | Literal["engine", "host"]
_clients: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[_Peer, EngineClient]] = (
    WeakKeyDictionary()
)


def client() -> EngineClient:
    """The running loop's client of the engine, whose connections stay open."""
    return _kept("engine", lambda: EngineClient(_engine_url(), settings.CONFIG.engine_key))


def client_for(model: ModelCard) -> EngineClient:
    if model.server is None and model.read_timeout is None:
        return client()
    at = model.server or Server(_engine_url(), settings.CONFIG.engine_key, "")
    connect = partial(
        EngineClient, external=at.external, model=at.model, read_timeout=model.read_timeout
    )
    return _kept((at, model.read_timeout), lambda: connect(at.url, at.key))


def host() -> HostClient:
    if (key := settings.CONFIG.engine_admin_key) is None:
        raise UnavailableError(
            "To add models to this engine, set HEARTH_ENGINE_ADMIN_KEY for it and for Hearth."
        )
    return cast(HostClient, _kept("host", lambda: HostClient(_engine_url(), key)))


def run(call: Callable[[EngineClient], Awaitable[R]]) -> R:
    """Use the engine from synchronous code, such as a job."""

    async def main() -> R:
        try:
            return await call(client())
        finally:
            for connected in _clients.pop(asyncio.get_running_loop(), {}).values():
                await connected.aclose()

    return asyncio.run(main())


def greedy_request(model: ModelCard, prompt: str | list[Message], **options: Any) -> ChatRequest:
    """For a short task of the app's own, which needs neither sampling nor reasoning."""
    messages = [Message(role="user", content=prompt)] if isinstance(prompt, str) else prompt
    options = {"temperature": 0, "chat_template_kwargs": NO_THINKING, **options}
    return ChatRequest(model=model.id, messages=messages, **options)


async def chat_stream(model: ModelCard, request: ChatRequest) -> AsyncGenerator[ChatEvent]:
    """A reply from any model. Raises OverloadedError if its first token is too late."""
    if model.external and request.continue_final_message:  # which only our engine can do
        messages = [*request.messages, Message(role="user", content=_GO_ON)]
        request = request.model_copy(update={"messages": messages, "continue_final_message": None})
    seconds = model.first_token_timeout
    deadline = asyncio.get_running_loop().time() + seconds if seconds else None
    async with aclosing(client_for(model).chat_stream(request)) as events:
        while deadline is not None:
            try:
                async with asyncio.timeout_at(deadline):
                    event = await anext(events)
            except TimeoutError:
                raise OverloadedError(f"{model.id} is slow to begin.", 1) from None
            if not isinstance(event, Waiting):
                deadline = None
            yield event
        async for event in events:
            yield event


async def model_cards(client: EngineClient) -> list[ModelCard]:
    """The models on offer, the default first."""
    cap = settings.CONFIG.context
    cards = []
    for model in await client.models():
        context = model.max_model_len or cap or UNSTATED_CONTEXT
        cards.append(
            ModelCard(
                model.id,
                min(context, cap or context),
                reads_images=model.reads_images,
                traits=model.traits,
                quick_model=model.quick_model,
            )
        )
    if not cards:
        raise UnavailableError("The engine has no model.")
    return cards


async def model_card(client: EngineClient, name: str | None = None) -> ModelCard:
    """The model of that name. A saved choice that has since been removed gets the default."""
    cards = await model_cards(client)
    return next((card for card in cards if card.id == name), cards[0])


def _kept(peer: _Peer, connect: Callable[[], EngineClient]) -> EngineClient:
    of_loop = _clients.setdefault(asyncio.get_running_loop(), {})
    if peer not in of_loop:
        of_loop[peer] = connect()
    return of_loop[peer]


def _engine_url() -> str:
    if settings.CONFIG.engine_url is None:
        raise UnavailableError("There is no engine: run `hearth up` or set HEARTH_ENGINE_URL.")
    return settings.CONFIG.engine_url
