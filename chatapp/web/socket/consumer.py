"""One tab's socket. Whatever takes time runs in a task of its own, so Stop is always heard."""

import asyncio
import json
import logging
import random
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any
from uuid import UUID

from autobahn.exception import Disconnected
from channels.generic.websocket import AsyncWebsocketConsumer
from pydantic import TypeAdapter, ValidationError

from chatapp.accounts.models import User
from chatapp.base import background, live, outages
from chatapp.base.database import query
from chatapp.base.errors import (
    ConflictError,
    DiskFullError,
    InvalidError,
    NotFoundError,
    RefusalError,
)
from chatapp.conversations import access
from chatapp.turns import actions
from chatapp.web.api import complaints, present, sending
from chatapp.web.socket import events
from chatapp.web.socket.following import follow
from chatapp.web.socket.handshake import Handshake
from chatapp.web.socket.temporary import TemporaryReply

logger = logging.getLogger(__name__)

SIGNED_OUT = 4401
MAX_STREAMS = 64
_RECHECK_SECONDS = 60  # for a sign-out whose hint was lost, and for a session that expires
_NEWS = ("session", "conversation", "conversation_deleted", "settings")
_CLIENT_MESSAGE: TypeAdapter[events.ClientMessage] = TypeAdapter(events.ClientMessage)


class ChatConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None  # hints come through `live`

    def __init__(self) -> None:
        super().__init__()
        self._news: asyncio.Task[None] | None = None
        self._streams: dict[UUID, asyncio.Task[None]] = {}
        self._temporary: dict[UUID, TemporaryReply] = {}

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        self._handshake = Handshake.of(scope)
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._end_tasks()

    async def dispatch(self, message: dict[str, Any]) -> None:
        """As Channels' own, less its trip through the one thread that all sockets share."""
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        ours = self.scope["path"] == f"{self.scope['root_path']}/ws"
        if not (ours and self._handshake.is_from_our_page):
            await self.close()
            return
        await self.accept()  # first, or a browser could not see the code that it is closed with
        async with self._reporting(None):
            if user := await self._signed_in():
                self._news = background.spawn(self._pass_on_news(user))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        async with self._reporting(None):
            await self._take(_load(text_data or bytes_data or ""))

    async def _take(self, fields: object) -> None:
        # The refusal of a malformed message names it too, or its tab would wait for ever.
        async with self._reporting(_chosen_id(fields)):
            request = _parse(fields)
            if isinstance(request, events.Ping):
                await self._emit(events.PongEvent(outages=outages.current()))
            elif user := await self._signed_in():
                new = isinstance(request, events.Send | events.Temporary)
                async with self._reporting(getattr(request, "id" if new else "message_id")):
                    await self._handle(user, request)

    async def _handle(self, user: User, request: events.ClientMessage) -> None:
        match request:
            case events.Watch(message_id=reply_id, offset=offset):
                self._stream(reply_id, follow(user, reply_id, offset))
            case events.Unwatch(message_id=reply_id) if reply_id in self._streams:
                self._streams[reply_id].cancel()
            case events.Stop(message_id=reply_id) if reply_id in self._temporary:
                self._temporary[reply_id].stop()
            case events.Stop(message_id=reply_id):
                await query(actions.stop, user, reply_id)
            case events.Send():
                sent = await sending.send(user, request.conversation_id, request)
                await self._emit(events.SentEvent(**dict(sent)))
                self._stream(sent.reply_id, follow(user, sent.reply_id, 0))
            case events.Temporary(id=reply_id):
                reply = TemporaryReply(user, request)
                self._stream(reply_id, reply.events())
                self._temporary[reply_id] = reply

    def _stream(self, reply_id: UUID, source: AsyncGenerator[events.ServerEvent]) -> None:
        """Pass a reply's events on, in place of any earlier stream of that reply."""

        async def relay() -> None:
            async with self._reporting(reply_id), aclosing(source):
                async for event in source:
                    await self._emit(event)

        def forget(ended: asyncio.Task[None]) -> None:
            if self._streams.get(reply_id) is ended:
                del self._streams[reply_id]
                self._temporary.pop(reply_id, None)

        if earlier := self._streams.get(reply_id):
            earlier.cancel()
        elif len(self._streams) >= MAX_STREAMS:
            raise ConflictError(f"A socket can follow {MAX_STREAMS} replies at a time.")
        self._streams[reply_id] = background.spawn(relay())
        self._streams[reply_id].add_done_callback(forget)

    async def _pass_on_news(self, user: User) -> None:
        with live.inbox(user.pk, lambda hint: hint.kind in _NEWS) as hints:
            clock = asyncio.get_running_loop()
            recheck_at = clock.time()  # at once: a sign-out may have come before the listening
            while True:
                try:
                    async with asyncio.timeout_at(recheck_at):
                        hint = await hints.get()
                except TimeoutError:
                    # Unevenly, or tabs that came back together would all be checked together.
                    pause = random.uniform(0.5, 1) * _RECHECK_SECONDS
                    hint, recheck_at = live.Hint("session"), clock.time() + pause
                async with self._reporting(None):
                    await self._pass_on(user, hint)

    async def _pass_on(self, user: User, hint: live.Hint) -> None:
        if hint.kind == "session":
            await self._signed_in()
        elif hint.kind == "settings":
            await self._emit(events.SettingsEvent())
        elif hint.kind == "conversation_deleted":
            await self._emit(events.ConversationDeletedEvent(conversation_id=UUID(hint.id)))
        elif hint.kind == "conversation":
            with suppress(NotFoundError):  # It has been deleted since.
                found = await query(access.conversation, user, UUID(hint.id))
                summary = present.summary(found)
                await self._emit(
                    events.ConversationEvent(conversation=summary, leaf_id=found.leaf_id)
                )

    async def _signed_in(self) -> User | None:
        """The person, or None after closing the socket."""
        user = await query(self._handshake.user)
        if user is None:
            await self.close(SIGNED_OUT)
            self._end_tasks()
        return user

    def _end_tasks(self) -> None:
        for task in filter(None, [self._news, *self._streams.values()]):
            task.cancel()

    @asynccontextmanager
    async def _reporting(self, message_id: UUID | None) -> AsyncIterator[None]:
        """A refusal becomes an event. Any other error closes the socket, and the tab resumes."""
        try:
            yield
        except RefusalError as refusal:
            await self._refuse(message_id, refusal)
        except Exception as error:
            if isinstance(outage := outages.explain(error), DiskFullError):
                await self._refuse(message_id, outage)
                return
            if outage is None:
                logger.exception("A socket was closed by an error.")
            await self.close(4500)

    async def _refuse(self, message_id: UUID | None, refusal: RefusalError) -> None:
        await self._emit(
            events.ErrorEvent(message_id=message_id, code=refusal.code, message=str(refusal))
        )

    async def _emit(self, event: events.ServerEvent) -> None:
        # Daphne raises between a tab's goodbye and telling us of it. The tasks end just after.
        with suppress(Disconnected):
            await self.send(text_data=event.model_dump_json())


def _load(data: str | bytes) -> object:
    try:
        # The standard parser lets a lone surrogate through, to be replaced rather than refused.
        return json.loads(data)
    except (ValueError, RecursionError):
        raise InvalidError("A socket message must be JSON.") from None


def _chosen_id(fields: object) -> UUID | None:
    try:
        return UUID(str(fields.get("id"))) if isinstance(fields, dict) else None
    except ValueError:
        return None


def _parse(fields: object) -> events.ClientMessage:
    try:
        return _CLIENT_MESSAGE.validate_python(fields)
    except ValidationError as error:
        problems = [problem | {"loc": problem["loc"][1:]} for problem in error.errors()]
        raise complaints.refusal_for(problems) from None
