"""Server-sent events, from a source that runs for as long as its client stays."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

from django.http import StreamingHttpResponse

from chatapp import background
from chatapp.v1.chunks import Json
from chatapp.v1.failures import explain

# ASCII, because many clients split a stream at Unicode line breaks too.
_to_json = json.JSONEncoder(separators=(",", ":")).encode


async def respond(chunks: AsyncGenerator[Json]) -> StreamingHttpResponse:
    """Waits for the first chunk, so that an error before it is raised and gets its own status."""
    events = _Events(chunks)
    await events.started()
    headers = {"X-Accel-Buffering": "no"}
    return StreamingHttpResponse(events, "text/event-stream; charset=utf-8", headers=headers)


class _Events:
    """The source has a task of its own, since Django may drop an iterator without closing it."""

    def __init__(self, chunks: AsyncGenerator[Json]) -> None:
        self._unsent: list[str] = []
        self._news = asyncio.Event()
        self._refusal: Exception | None = None
        self._task = background.spawn(self._read(chunks))
        self._task.add_done_callback(lambda _: self._news.set())

    async def started(self) -> None:
        await self._wait()
        if self._refusal:
            raise self._refusal

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        await self._wait()
        if not self._unsent:
            raise StopAsyncIteration
        text, self._unsent = "".join(self._unsent), []
        return text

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

    async def _read(self, chunks: AsyncGenerator[Json]) -> None:
        has_begun = False
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    has_begun = True
                    self._send(_to_json(chunk))
        except Exception as error:  # noqa: BLE001 (the client is told either way)
            if has_begun:
                self._send(_to_json(explain(error).body))
            else:
                self._refusal = error
        else:
            self._send("[DONE]")

    def _send(self, data: str) -> None:
        self._unsent.append(f"data: {data}\n\n")
        self._news.set()
