"""The calls that an engine answers."""

import asyncio
import ipaddress
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from inference.client.errors import (
    BadRequestError,
    EngineError,
    StreamBrokenError,
    UnavailableError,
    error_from,
    error_in,
    incompatible,
    is_error,
)
from inference.client.events import (
    ChatEvent,
    Chunk,
    StreamDecoder,
    Waiting,
    chat_events,
    ending,
    has_news,
)
from inference.client.watchdog import Watchdog
from inference.protocol import (
    EXTENSIONS,
    ChatCompletion,
    ChatRequest,
    CompletionRequest,
    Message,
    ModelCard,
    ReasoningEffort,
    Tokenized,
    TokenizeRequest,
    Tool,
)

_Body = TypeVar("_Body", bound=BaseModel)

READ_TIMEOUT_SECONDS = 120.0
_PROBE_SECONDS = 10.0
_CALL_SECONDS = 60.0  # for what our engine answers without running the model
_AFTER_THE_END_SECONDS = 5.0
_WHOLE_REPLY = 3  # times the read timeout: nothing comes until all of it is written


@dataclass(frozen=True)
class Health:
    ready: bool
    reason: str = ""


class _ModelList(BaseModel):
    data: list[ModelCard]


class EngineClient:
    """Keeps connections open, so it belongs to the event loop that first uses it.

    An `external` server is sent only what OpenAI's specification defines. With `model`, every
    request names that model, whatever its caller calls it. A stream that has no news for
    `read_timeout` seconds is given up.
    """

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        external: bool = False,
        model: str | None = None,
        read_timeout: float | None = None,
    ) -> None:
        self.external = external
        self._key, self._read_timeout = key, read_timeout or READ_TIMEOUT_SECONDS
        self._model = {"model": model} if model else {}
        base = httpx.URL(url.rstrip("/").removesuffix("/v1"))
        connect = partial(
            httpx.AsyncClient,
            base_url=base,
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(None, connect=_PROBE_SECONDS),  # each call bounds its own wait
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16),
            verify=base.scheme == "https",  # loading certificates is slow, and plain HTTP has none
            trust_env=not _is_loopback(base.host),  # a proxy cannot reach our loopback
        )
        # A pool walks all its connections for each request, and streams may hold hundreds.
        self._http, self._streaming = connect(), connect()
        self._counting: asyncio.Task[int | None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if self._counting:
            self._counting.cancel()
        await self._http.aclose()
        await self._streaming.aclose()

    async def health(self) -> Health:
        """Whether a chat would work now, and if not, why. Never raises."""
        try:
            await self._call("/v1/models" if self.external else "/health")
        except EngineError as error:
            return Health(ready=False, reason=str(error))
        return Health(ready=True)

    async def models(self) -> list[ModelCard]:
        return _parse(_ModelList, await self._call("/v1/models")).data

    async def stats(self) -> dict[str, Any]:
        return _parse(_AnyObject, await self._call("/stats")).model_dump()

    async def tokenize(self, request: TokenizeRequest) -> Tokenized:
        """Raises BadRequestError if the server cannot count, whatever an external one's reason."""
        body = self._portable(request.model_dump(exclude_none=True))
        try:
            return _parse(Tokenized, await self._call("/tokenize", body))
        except EngineError as error:
            if isinstance(error, BadRequestError) or not self.external:
                raise
            # A route that hangs is as good as missing, and callers then stop asking for a while.
            status = 404 if isinstance(error.__cause__, TimeoutError) else 400
            raise BadRequestError("This server does not count tokens.", status=status) from error

    async def salt_start(
        self, operator_text: str, tools: Sequence[Tool] = (), model: str = "default"
    ) -> int:
        """`cache_salt_from` for prompts whose system message starts with `operator_text`.

        Pass the request's tools: a template may put them first, and none of them is counted.
        The answer depends only on the arguments and the model, so it can be kept.
        """

        async def probe(ending: str, offered: Sequence[Tool], effort: ReasoningEffort) -> list[int]:
            system = Message(role="system", content=operator_text + ending)
            request = TokenizeRequest(
                model=model,
                messages=[system, Message(role="user", content="?")],
                tools=list(offered) or None,
                reasoning_effort=effort,
            )
            return (await self.tokenize(request)).tokens

        async def shared(effort: ReasoningEffort) -> int:
            one, other = await probe("\n\na", (), effort), await probe(" 1", tools, effort)
            pairs = zip(one, other, strict=False)
            return next((index for index, (a, b) in enumerate(pairs) if a != b), 0)

        # A template may write the effort ahead of the text, and the earliest end is right for all.
        earliest = min(await shared("none"), await shared("medium"))
        return max(earliest - 1, 0)  # the operator's last token may merge with the user's first

    async def chat(self, request: ChatRequest) -> ChatCompletion:
        """A whole reply. Cancelling the call ends the engine's work on it."""
        reply = _parse(ChatCompletion, await self._whole(self._our_own(request)))
        if not reply.choices:
            raise incompatible()
        for choice in reply.choices:
            choice.finish_reason = ending(choice.finish_reason)
            if choice.finish_reason == "content_filter":
                raise BadRequestError("The model's server withheld its answer.")
        return reply

    async def chat_stream(self, request: ChatRequest) -> AsyncGenerator[ChatEvent]:
        """One reply as it is written. Closing the generator ends the engine's work on it."""
        begun = request.messages[-1].text if request.continue_final_message else ""
        async with aclosing(self._stream(self._our_own(request))) as chunks:
            async for event in chat_events(chunks, begun):
                yield event

    async def relay(self, request: ChatRequest | CompletionRequest) -> dict[str, Any]:
        """A whole response as the server wrote it, to pass on."""
        return _parse(_AnyObject, await self._whole(request)).model_dump()

    async def relay_stream(self, request: ChatRequest | CompletionRequest) -> AsyncGenerator[Chunk]:
        """A stream's chunks as the server wrote them, usage included, to pass on."""
        async with aclosing(self._stream(request)) as chunks:
            async for chunk in chunks:
                if not isinstance(chunk, Waiting):
                    yield chunk

    def _our_own(self, request: ChatRequest) -> ChatRequest:
        """An external server may refuse a prediction, or bill for it, so only a relay sends one."""
        return request.model_copy(update={"prediction": None}) if self.external else request

    def _body(self, request: ChatRequest | CompletionRequest) -> dict[str, Any]:
        left_out = {"stream", "stream_options"}
        if self.external:
            if isinstance(request, ChatRequest) and request.continue_final_message:
                message = "This server cannot continue a message."
                raise BadRequestError(message, "continue_final_message")
            left_out |= EXTENSIONS
        return self._portable(request.model_dump(exclude_none=True, exclude=left_out))

    def _portable(self, body: dict[str, Any]) -> dict[str, Any]:
        for message in body.get("messages", ()) if self.external else ():
            message.pop("reasoning_content", None)
            message.pop("chat_date", None)
        return body

    def _request(self, path: str, body: dict[str, Any] | None) -> httpx.Request:
        if body is None:
            return self._http.build_request("GET", path)
        # ASCII JSON can carry a lone surrogate, which the server then refuses by name.
        headers = {"content-type": "application/json"}
        content = json.dumps(body | self._model)
        return self._http.build_request("POST", path, content=content, headers=headers)

    async def _call(self, path: str, body: dict[str, Any] | None = None) -> httpx.Response:
        seconds = _PROBE_SECONDS if body is None or self.external else _CALL_SECONDS
        try:
            async with asyncio.timeout(seconds):
                return await self._send(path, body, is_optional=path != "/v1/models")
        except TimeoutError as error:
            raise self._unreachable(f"it sent nothing for {seconds:.0f} seconds.") from error

    async def _whole(self, request: ChatRequest | CompletionRequest) -> httpx.Response:
        body = self._body(request)
        with Watchdog(_WHOLE_REPLY * self._read_timeout, self._work_done) as watchdog:
            response = await watchdog.wait(self._send(_path(request), body, is_optional=False))
        if is_error(answer := _parse(_AnyObject, response).model_dump()):
            raise error_in(answer, self._key)
        return response

    async def _send(
        self, path: str, body: dict[str, Any] | None, *, is_optional: bool
    ) -> httpx.Response:
        try:
            response = await self._http.send(self._request(path, body))
        except httpx.RequestError as error:
            raise self._unreachable(str(error) or type(error).__name__) from error
        if not response.is_success:
            raise error_from(response, self._key, is_optional=is_optional)
        return response

    async def _stream(
        self, request: ChatRequest | CompletionRequest
    ) -> AsyncGenerator[Chunk | Waiting]:
        """Empty chunks are left out, so the first that comes shows that the model has begun."""
        options = {"include_usage": True} | ({} if self.external else {"include_progress": True})
        body = self._body(request) | {"stream": True, "stream_options": options}
        decoder, told = StreamDecoder(_choices(request), self._key), None
        with Watchdog(self._read_timeout, self._work_done) as watchdog:
            async with aclosing(self._receive(_path(request), body)) as received:
                while not decoder.has_ended and (data := await watchdog.wait(anext(received, b""))):
                    for chunk in decoder.feed(data):
                        if chunk != told if isinstance(chunk, Waiting) else has_news(chunk):
                            watchdog.heard()
                            yield (told := chunk)
                        elif isinstance(chunk, dict) and chunk.get("usage"):
                            yield chunk
                for chunk in decoder.feed(await _rest_of(received)):
                    yield chunk
        decoder.check_complete()

    async def _receive(self, path: str, body: dict[str, Any]) -> AsyncGenerator[bytes]:
        try:
            response = await self._streaming.send(self._request(path, body), stream=True)
        except httpx.RequestError as error:
            raise self._unreachable(str(error) or type(error).__name__) from error
        try:
            if not response.is_success:
                await response.aread()
                raise error_from(response, self._key, is_optional=False)
            async for data in response.aiter_bytes():
                yield data
        except httpx.RequestError as error:
            raise StreamBrokenError("The connection to the model's server broke.") from error
        finally:
            await response.aclose()

    async def _work_done(self) -> int | None:
        """A whole queue falls silent at once, and hundreds of probes would time each other out."""
        if self.external:
            return None
        if self._counting is None or self._counting.done():
            self._counting = asyncio.create_task(self._count_work())
        return await asyncio.shield(self._counting)

    async def _count_work(self) -> int | None:
        try:
            stats = await self.stats()
        except EngineError:  # it is not our engine, or it is stuck
            return None
        return sum(stats.get(name, 0) for name in ("computed_tokens", "encoded_tiles"))

    def _unreachable(self, why: str) -> UnavailableError:
        who = "The model's server" if self.external else "The engine"
        return UnavailableError(f"{who} cannot be reached: {why}")


async def _rest_of(received: AsyncGenerator[bytes]) -> bytes:
    """What follows a reply's end. The reply is whole, however the connection then behaves."""
    rest = b""
    with suppress(TimeoutError, StreamBrokenError):
        async with asyncio.timeout(_AFTER_THE_END_SECONDS):
            async for data in received:
                rest += data
    return rest


class _AnyObject(BaseModel, extra="allow"):
    pass


def _parse(kind: type[_Body], response: httpx.Response) -> _Body:
    try:
        return kind.model_validate_json(response.content)
    except ValidationError as error:
        message = f"The answer from {response.url.path} is not that of an OpenAI-compatible server."
        raise EngineError(message) from error


def _path(request: ChatRequest | CompletionRequest) -> str:
    return "/v1/chat/completions" if isinstance(request, ChatRequest) else "/v1/completions"


def _choices(request: ChatRequest | CompletionRequest) -> int:
    given = request.prompt if isinstance(request, CompletionRequest) else ""
    prompts = 0 if isinstance(given, str) else sum(not isinstance(each, int) for each in given)
    return (request.n or 1) * max(prompts, 1)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
