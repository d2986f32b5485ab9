"""`/ws?voice=dictate`, `converse` or `read`: a socket for as long as that one thing lasts."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

from autobahn.exception import Disconnected
from channels.generic.websocket import AsyncWebsocketConsumer
from django.http import QueryDict
from pydantic import TypeAdapter, ValidationError

from chatapp.accounts.models import User
from chatapp.base import background, live
from chatapp.base.database import query
from chatapp.base.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    RefusalError,
    UnauthenticatedError,
)
from chatapp.catalog import judges
from chatapp.policies.models import Policy
from chatapp.speech import events, runtime
from chatapp.speech.listening import Listening
from chatapp.speech.reading import ReadAloud
from chatapp.speech.tally import SpeechUsage, admit
from chatapp.web.socket.handshake import Handshake
from multimodal.speech.model_process import ModelProcess

logger = logging.getLogger(__name__)

MAX_SOCKETS = 4  # of one person
_MAX_UNREAD = 32 << 20  # bytes; Daphne cannot make a sender wait
_RECHECK_SECONDS = 30
_PROGRESS_SECONDS = 0.25
_MESSAGE: TypeAdapter[events.VoiceMessage] = TypeAdapter(events.VoiceMessage)

_open: Counter[int] = Counter()  # by user


def is_for_voice(scope: dict[str, Any]) -> bool:
    """The query tells, not the path, so a proxy that passes on /ws needs no further rule."""
    return scope["type"] == "websocket" and "voice" in QueryDict(scope["query_string"])


class VoiceConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None

    async def __call__(self, scope: dict[str, Any], receive: Callable[..., Any], send: Any) -> None:
        self._handshake, self._query = Handshake.of(scope), QueryDict(scope["query_string"])
        self._unread: asyncio.Queue[str | bytes] = asyncio.Queue()
        self._unread_size = 0
        self._work: asyncio.Task[None] | None = None
        try:
            await super().__call__(scope, receive, send)
        finally:
            if self._work:
                self._work.cancel()

    async def dispatch(self, message: dict[str, Any]) -> None:
        """As Channels' own, less its trip through the one thread that all sockets share."""
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        if not self._handshake.is_from_our_page:
            await self.close()
            return
        await self.accept()
        self._work = background.spawn(self._serve())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        data = text_data or bytes_data or b""
        self._unread_size += len(data)
        if self._unread_size > _MAX_UNREAD:
            await self._end(events.VoiceFailure(message="Sound came faster than it can be heard."))
        elif data:
            self._unread.put_nowait(data)

    async def _serve(self) -> None:
        try:
            user, policy = await query(self._admit)
            self._tally = SpeechUsage(user)
            try:
                with _counted(user), runtime.refusing():
                    await _until_one_ends(self._while_admitted(user), self._do(user, policy))
            finally:
                await self._tally.settle()
        except RefusalError as refusal:
            await self._end(events.VoiceFailure(message=str(refusal)))
        except Exception:
            logger.exception("A voice socket was closed by an error.")
            await self._end(events.VoiceFailure(message="Voice met an error. Try again."))
        else:
            await self._end(events.VoiceSignal(type="done"))

    def _admit(self) -> tuple[User, Policy]:
        if (user := self._handshake.user()) is None:
            raise UnauthenticatedError("You have been signed out.")
        if user.key_id:
            raise ForbiddenError("This socket is for the web app. Programs use /v1/audio.")
        return user, admit(user)

    async def _while_admitted(self, user: User) -> None:
        with live.inbox(user.pk, lambda hint: hint.kind == "session") as hints:
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(hints.get(), _RECHECK_SECONDS)
                await self._tally.settle()
                await query(self._admit)

    async def _do(self, user: User, policy: Policy) -> None:
        voice = runtime.speaker(self._query.get("speaker", ""))
        match self._query["voice"]:
            case "dictate":
                await self._listen([], hands_free=False)
            case "converse":
                await self._listen([voice], hands_free=True)
            case "read":
                second = judges.second_opinion(user, policy)
                reading = ReadAloud(policy, voice, self._tally, second)
                await _until_one_ends(self._take_text(reading), self._speak(reading, voice))
            case _:
                raise InvalidError("A voice socket can dictate, converse or read.")

    async def _listen(self, voices: list[ModelProcess], *, hands_free: bool) -> None:
        model = runtime.transcriber()
        listening = Listening(model, self._emit, self._tally, hands_free=hands_free)

        async def take_sound() -> None:
            while isinstance(message := await self._next(), bytes):
                await listening.hear(message)
            listening.finish()
            await self._ignore_the_rest()

        async def transcribe() -> None:
            await self._load(model, *voices)
            await listening.transcribe()

        await _until_one_ends(take_sound(), transcribe())

    async def _take_text(self, reading: ReadAloud) -> None:
        while isinstance(message := await self._next(), events.VoiceText):
            reading.add(message.text)
        reading.finish()
        await self._ignore_the_rest()

    async def _speak(self, reading: ReadAloud, voice: ModelProcess) -> None:
        await self._load(voice)
        async with aclosing(reading.sound()) as pieces:
            async for piece in pieces:
                with suppress(Disconnected):
                    await self.send(bytes_data=piece)

    async def _load(self, *models: ModelProcess) -> None:
        waiting = [model for model in models if not model.is_loaded]
        loading = asyncio.gather(*(asyncio.wrap_future(model.load()) for model in waiting))
        try:
            while not loading.done():
                shares = [model.downloaded for model in waiting if model.downloaded is not None]
                await self._emit(events.VoiceLoading(downloaded=min(shares, default=None)))
                await asyncio.wait([loading], timeout=_PROGRESS_SECONDS)
            await loading
        finally:
            loading.cancel()
        await self._emit(events.VoiceSignal(type="ready"))

    async def _next(self) -> bytes | events.VoiceMessage:
        data = await self._unread.get()
        self._unread_size -= len(data)
        try:
            return data if isinstance(data, bytes) else _MESSAGE.validate_json(data)
        except ValidationError:
            raise InvalidError("A voice socket takes sound, text and an end.") from None

    async def _ignore_the_rest(self) -> None:
        while True:
            await self._next()

    async def _emit(self, event: events.VoiceEvent) -> None:
        with suppress(Disconnected):
            await self.send(text_data=event.model_dump_json())

    async def _end(self, last: events.VoiceEvent) -> None:
        await self._emit(last)
        await self.close()


@contextmanager
def _counted(user: User) -> Iterator[None]:
    if _open[user.pk] >= MAX_SOCKETS:
        raise ConflictError("Voice is in use in too many of your tabs. End it in one of them.")
    _open[user.pk] += 1
    try:
        yield
    finally:
        _open[user.pk] -= 1


async def _until_one_ends(*work: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
