"""Passes a request to a hosted model's process, and its answer back, while the client stays."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext

import httpx
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from inference.host.engine import HostedEngine
from inference.http.errors import ApiError
from inference.options import ModelError

PASSED_ON = (b"cache-control", b"content-type", b"retry-after", b"x-accel-buffering")
_ONLY_LOOKING = ("health", "stats")  # these neither load a model nor keep it loaded


class Relay(Response):
    def __init__(
        self, http: httpx.AsyncClient, engine: HostedEngine, path: str, body: bytes
    ) -> None:
        self._http = http
        self._engine = engine
        self._path = path
        self._body = body
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        forwarding = asyncio.create_task(self._forward(scope["method"], send))
        leaving = asyncio.create_task(_until_gone(receive))
        try:
            await asyncio.wait([forwarding, leaving], return_when=asyncio.FIRST_COMPLETED)
            if forwarding.done():
                forwarding.result()
        finally:
            forwarding.cancel()
            leaving.cancel()

    async def _forward(self, method: str, send: Send) -> None:
        try:
            async with self._model():
                await self._pass_on(method, send)
        except (ModelError, httpx.RequestError) as error:
            if not self._has_begun:
                message = str(error) if isinstance(error, ModelError) else "The model has stopped."
                raise ApiError(503, message, None, "not_ready", {"retry-after": "1"}) from error
        # A stream that ends with no finish reason tells its client to try again.
        await send({"type": "http.response.body", "body": b""})

    def _model(self) -> AbstractAsyncContextManager[None]:
        if self._path not in _ONLY_LOOKING:
            return self._engine.in_use()
        if self._engine.status.state != "ready":
            raise ModelError("The model is not loaded.")
        return nullcontext()

    async def _pass_on(self, method: str, send: Send) -> None:
        url = f"{self._engine.url}/{self._path}"
        key = {"authorization": f"Bearer {self._engine.key}"}
        async with self._http.stream(method, url, content=self._body, headers=key) as answer:
            kept = [header for header in answer.headers.raw if header[0].lower() in PASSED_ON]
            self._has_begun = True
            await send(
                {"type": "http.response.start", "status": answer.status_code, "headers": kept}
            )
            async for data in answer.aiter_raw():
                await send({"type": "http.response.body", "body": data, "more_body": True})


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
