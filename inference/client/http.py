"""The calls that an engine answers."""

import ipaddress
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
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
)
from inference.client.events import ChatEvent, Chunk, StreamDecoder, Waiting, chat_events
from inference.protocol import (
    EXTENSIONS,
    ChatCompletion,
    ChatRequest,
    CompletionRequest,
    Message,
    ModelCard,
    Tokenized,
    TokenizeRequest,
    Tool,
)

_Body = TypeVar("_Body", bound=BaseModel)

_PROBE_SECONDS = 10.0
_SILENCE_SECONDS = 900.0  # a long queue and a long prompt both come before the first word


@dataclass(frozen=True)
class Health:
    ready: bool
    reason: str = ""


class _ModelList(BaseModel):
    data: list[ModelCard]


class EngineClient:
    """Keeps connections open, so it belongs to the event loop that first uses it.

    A `foreign` server is sent only what OpenAI's specification defines. With `model`, every
    request names that model, whatever its caller calls it.
    """

    def __init__(
        self, url: str, key: str | None = None, *, foreign: bool = False, model: str | None = None
    ) -> None:
        self.foreign = foreign
        self._model = {"model": model} if model else {}
        base = httpx.URL(url.rstrip("/").removesuffix("/v1"))
        connect = partial(
            httpx.AsyncClient,
            base_url=base,
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(_SILENCE_SECONDS, connect=_PROBE_SECONDS),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16),
            verify=base.scheme == "https",  # loading certificates is slow, and plain HTTP has none
            trust_env=not _is_loopback(base.host),  # a proxy cannot reach our loopback
        )
        # A pool walks all its connections for each request, and streams may hold hundreds.
        self._http, self._streaming = connect(), connect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()
        await self._streaming.aclose()

    async def health(self) -> Health:
        """Whether a chat would work now, and if not, why. Never raises."""
        try:
            await self._call("/v1/models" if self.foreign else "/health")
        except EngineError as error:
            return Health(ready=False, reason=str(error))
        return Health(ready=True)

    async def models(self) -> list[ModelCard]:
        return _parse(_ModelList, await self._call("/v1/models")).data

    async def stats(self) -> dict[str, Any]:
        return _parse(_AnyObject, await self._call("/stats")).model_dump()

    async def tokenize(self, request: TokenizeRequest) -> Tokenized:
        body = request.model_dump(exclude_none=True)
        return _parse(Tokenized, await self._call("/tokenize", body))

    async def salt_start(
        self, operator_text: str, tools: Sequence[Tool] = (), model: str = "default"
    ) -> int:
        """`cache_salt_from` for prompts whose system message starts with `operator_text`.

        Pass the request's tools: a template may put them first, and none of them is counted.
        The answer depends only on the arguments and the model, so it can be kept.
        """

        async def probe(ending: str, offered: Sequence[Tool]) -> list[int]:
            system = Message(role="system", content=operator_text + ending)
            messages = [system, Message(role="user", content="?")]
            request = TokenizeRequest(model=model, messages=messages, tools=list(offered) or None)
            return (await self.tokenize(request)).tokens

        pairs = zip(await probe("\n\na", ()), await probe(" 1", tools), strict=False)
        shared = next((index for index, (a, b) in enumerate(pairs) if a != b), 0)
        return max(shared - 1, 0)  # the operator's last token may merge with the user's first

    async def chat(self, request: ChatRequest) -> ChatCompletion:
        """A whole reply. Cancelling the call ends the engine's work on it."""
        return _parse(ChatCompletion, await self._call(_path(request), self._body(request)))

    async def chat_stream(self, request: ChatRequest) -> AsyncGenerator[ChatEvent]:
        """One reply as it is written. Closing the generator ends the engine's work on it."""
        options = {"include_usage": True} | ({} if self.foreign else {"include_progress": True})
        body = self._body(request) | {"stream": True, "stream_options": options}
        begun = request.messages[-1].text if request.continue_final_message else ""
        async with aclosing(self._stream(_path(request), body)) as chunks:
            async for event in chat_events(chunks, begun):
                yield event

    async def relay(self, request: ChatRequest | CompletionRequest) -> dict[str, Any]:
        """A whole response as the server wrote it, to pass on."""
        response = await self._call(_path(request), self._body(request))
        return _parse(_AnyObject, response).model_dump()

    async def relay_stream(self, request: ChatRequest | CompletionRequest) -> AsyncGenerator[Chunk]:
        """A stream's chunks as the server wrote them, usage included, to pass on."""
        body = self._body(request) | {"stream": True, "stream_options": {"include_usage": True}}
        async with aclosing(self._stream(_path(request), body)) as chunks:
            async for chunk in chunks:
                if not isinstance(chunk, Waiting):
                    yield chunk

    def _body(self, request: ChatRequest | CompletionRequest) -> dict[str, Any]:
        left_out = {"stream", "stream_options"}
        if self.foreign:
            if isinstance(request, ChatRequest) and request.continue_final_message:
                message = "This server cannot continue a message."
                raise BadRequestError(message, "continue_final_message")
            left_out |= EXTENSIONS
        return request.model_dump(exclude_none=True, exclude=left_out)

    def _request(self, path: str, body: dict[str, Any] | None) -> httpx.Request:
        if body is None:
            return self._http.build_request("GET", path, timeout=_PROBE_SECONDS)
        # ASCII JSON can carry a lone surrogate, which the server then refuses by name.
        headers = {"content-type": "application/json"}
        content = json.dumps(body | self._model)
        return self._http.build_request("POST", path, content=content, headers=headers)

    async def _call(self, path: str, body: dict[str, Any] | None = None) -> httpx.Response:
        try:
            response = await self._http.send(self._request(path, body))
        except httpx.RequestError as error:
            raise _unreachable(error) from error
        if not response.is_success:
            raise error_from(response)
        return response

    async def _stream(self, path: str, body: dict[str, Any]) -> AsyncGenerator[Chunk | Waiting]:
        try:
            response = await self._streaming.send(self._request(path, body), stream=True)
        except httpx.RequestError as error:
            raise _unreachable(error) from error
        decoder = StreamDecoder()
        try:
            if not response.is_success:
                await response.aread()
                raise error_from(response)
            async for data in response.aiter_bytes():
                for chunk in decoder.feed(data):
                    yield chunk
        except httpx.RequestError as error:
            raise StreamBrokenError("The connection to the engine broke mid-reply.") from error
        finally:
            await response.aclose()
        decoder.check_complete()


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


def _unreachable(error: httpx.RequestError) -> UnavailableError:
    return UnavailableError(f"The engine cannot be reached: {str(error) or type(error).__name__}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
