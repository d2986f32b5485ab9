"""A streamed response, from a source that runs for as long as its client stays."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

from django.http import StreamingHttpResponse

from chatapp.base import background
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.failures import explain

# ASCII, because many clients split a stream at Unicode line breaks too.
_to_json = json.JSONEncoder(separators=(",", ":")).encode


async def respond(chunks: AsyncGenerator[Json]) -> StreamingHttpResponse:
    """As server-sent events, of which the last tells of any error after the first."""
    return await stream(_events(chunks), "text/event-stream; charset=utf-8")


async def stream(pieces: AsyncGenerator[bytes], content_type: str) -> StreamingHttpResponse:
    """Waits for the first piece, so that an error before it is raised and gets its own status.

    A later one breaks the connection, so that part of a body is not taken for the whole.
    """
    body = _Body(pieces)
    await body.started()
    return StreamingHttpResponse(body, content_type, headers={"X-Accel-Buffering": "no"})


async def _events(chunks: AsyncGenerator[Json]) -> AsyncGenerator[bytes]:
    has_begun, last = False, "[DONE]"
    try:
        async with aclosing(chunks):
            async for chunk in chunks:
                has_begun = True
                yield f"data: {_to_json(chunk)}\n\n".encode()
    except Exception as error:
        if not has_begun:
            raise
        last = _to_json(explain(error).body)
    yield f"data: {last}\n\n".encode()


class _Body:
    """The source has a task of its own, since Django may drop an iterator without closing it."""

    def __init__(self, pieces: AsyncGenerator[bytes]) -> None:
        self._unsent: list[bytes] = []
        self._news = asyncio.Event()
        self._failure: Exception | None = None
        self._task = background.spawn(self._read(pieces))
        self._task.add_done_callback(lambda _: self._news.set())

    async def started(self) -> None:
        await self._wait()
        if self._failure and not self._unsent:
            raise self._failure

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        await self._wait()
        if not self._unsent:
            raise self._failure or StopAsyncIteration
        data, self._unsent = b"".join(self._unsent), []
        return data

    def close(self) -> None:
        """Django calls this from another thread."""
        self._task.get_loop().call_soon_threadsafe(self._end)

    def _end(self) -> None:
        if not self._task.cancelling():  # a second time would interrupt its accounting
            self._task.cancel()

    async def _wait(self) -> None:
        try:
            while not (self._unsent or self._task.done()):
                self._news.clear()
                await self._news.wait()
        except asyncio.CancelledError:  # the client has left
            self._end()
            raise

    async def _read(self, pieces: AsyncGenerator[bytes]) -> None:
        try:
            async with aclosing(pieces):
                async for piece in pieces:
                    self._unsent.append(piece)
                    self._news.set()
        except Exception as error:  # noqa: BLE001 (raised again, after what came before it)
            self._failure = error
