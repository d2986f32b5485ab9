"""Hints that something of a person's has changed. The database is the truth: any may be lost.

Listeners in this process are called directly. The channel layer, where there is one, carries hints
between processes, on one channel for each process rather than one for each socket.
"""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction
from redis import RedisError

from chatapp.base import background

logger = logging.getLogger(__name__)

_PROCESS = uuid.uuid4().hex
_REJOIN_SECONDS = 60  # groups expire, and are gone if Redis restarts
_LAYER_ERRORS = (RedisError, OSError)


@dataclass(frozen=True)
class Hint:
    kind: Literal[
        "text",
        "waiting",
        "reply",
        "stopped",
        "conversation",
        "conversation_deleted",
        "session",
        "settings",
    ]
    id: str = ""  # of the reply or the conversation
    # A "text" hint carries what was just committed, which saves each listener a query.
    # So does a "waiting" hint: the reason as JSON, or nothing once there is none.
    offset: int = 0
    text: str = ""


Listener = Callable[[Hint], object]
_Errand = Callable[[Any, str], Awaitable[None]]  # takes the layer and this process's channel

_listeners: dict[int, list[Listener]] = {}
_errands: asyncio.Queue[_Errand] = asyncio.Queue(maxsize=10_000)


def publish(user_id: int, hint: Hint) -> None:
    """Send a hint once the current transaction, if any, has committed."""
    publish_all([(user_id, hint)])


def publish_all(hints: Sequence[tuple[int, Hint]]) -> None:
    """Each goes with its person's id. The event loop is woken once."""
    transaction.on_commit(partial(_publish, hints))


@contextmanager
def listen(user_id: int, listener: Listener) -> Iterator[None]:
    """Call `listener` on the event loop with each of a person's hints. It must not block."""
    if user_id not in _listeners:
        _queue(lambda layer, channel: layer.group_add(_group(user_id), channel))
    _listeners.setdefault(user_id, []).append(listener)
    try:
        yield
    finally:
        _listeners[user_id].remove(listener)
        if not _listeners[user_id]:
            del _listeners[user_id]
            _queue(lambda layer, channel: layer.group_discard(_group(user_id), channel))


@contextmanager
def inbox(user_id: int, wanted: Callable[[Hint], bool]) -> Iterator[asyncio.Queue[Hint]]:
    """A queue that receives those of a person's hints that are `wanted`."""
    hints: asyncio.Queue[Hint] = asyncio.Queue()
    with listen(user_id, lambda hint: hints.put_nowait(hint) if wanted(hint) else None):
        yield hints


async def bridge() -> None:
    """Exchange hints with other processes, for as long as this one lives."""
    if (layer := get_channel_layer()) is not None:
        channel = await layer.new_channel()
        await asyncio.gather(_run_errands(layer, channel), _receive(layer, channel), _rejoin())


def _publish(hints: Sequence[tuple[int, Hint]]) -> None:
    def from_the_loop() -> None:
        for user_id, hint in hints:
            _deliver(user_id, hint)
            _queue(partial(_send, user_id, hint))

    if not background.call_soon(from_the_loop) and (layer := get_channel_layer()) is not None:
        try:
            for user_id, hint in hints:
                async_to_sync(_send)(user_id, hint, layer, "")
        except _LAYER_ERRORS as error:
            logger.warning("Open tabs were not told of a change: %s", error)


async def _send(user_id: int, hint: Hint, layer: Any, _channel: str) -> None:
    envelope = {"type": "hint", "from": _PROCESS, "user": user_id, "hint": asdict(hint)}
    await layer.group_send(_group(user_id), envelope)


def _deliver(user_id: int, hint: Hint) -> None:
    for listener in tuple(_listeners.get(user_id, ())):
        listener(hint)


def _queue(errand: _Errand) -> None:
    if settings.CHANNEL_LAYERS and not _errands.full():
        _errands.put_nowait(errand)


async def _run_errands(layer: Any, channel: str) -> None:
    while True:
        errand = await _errands.get()
        try:
            await errand(layer, channel)
        except _LAYER_ERRORS as error:
            logger.debug("A hint was dropped: %s", error)  # the watch reports the outage


async def _receive(layer: Any, channel: str) -> None:
    while True:
        try:
            envelope = await layer.receive(channel)
        except _LAYER_ERRORS as error:
            logger.debug("Other processes' news is late: %s", error)
            await asyncio.sleep(1)
            _join_all()
        else:
            if envelope["from"] != _PROCESS:
                _deliver(envelope["user"], Hint(**envelope["hint"]))


async def _rejoin() -> None:
    while True:
        await asyncio.sleep(_REJOIN_SECONDS)
        _join_all()


def _join_all() -> None:
    async def join(layer: Any, channel: str) -> None:
        for user_id in tuple(_listeners):
            await layer.group_add(_group(user_id), channel)

    _queue(join)


def _group(user_id: int) -> str:
    return f"user.{user_id}"
