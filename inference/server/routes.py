"""The engine's HTTP routes."""

import asyncio
import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from inference.http import access
from inference.http.bodies import MAX_BODY_BYTES, MAX_BODY_BYTES_WITH_IMAGES, parse_body, read_body
from inference.http.errors import ApiError
from inference.protocol import Body, ChatRequest, CompletionRequest, TokenizeRequest
from inference.server.generation import Generation
from inference.server.model import ServedModel

_Result = TypeVar("_Result")


class Routes:
    """Answers 503 until `model` is set."""

    def __init__(self, key: str | None) -> None:
        self.model: ServedModel | None = None
        self._reason = "Starting."
        self._key = key
        self._workers = ThreadPoolExecutor(4, "prepare")

    def wait_for(self, reason: str) -> None:
        """Say why there is no model yet."""
        self._reason = reason

    def application(self) -> Starlette:
        routes = [
            Route("/v1/chat/completions", self._chat, methods=["POST"]),
            Route("/v1/completions", self._complete, methods=["POST"]),
            Route("/tokenize", self._tokenize, methods=["POST"]),
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._card),
            Route("/health", self._health),
            Route("/stats", self._stats),
        ]
        return Starlette(routes=routes, exception_handlers=REFUSALS)

    async def _chat(self, request: Request) -> Response:
        model = self._admit(request)
        return Generation(model.engine, await self._prepare(request, ChatRequest, model.plan_chat))

    async def _complete(self, request: Request) -> Response:
        model = self._admit(request)
        plan = await self._prepare(request, CompletionRequest, model.plan_completion)
        return Generation(model.engine, plan)

    async def _tokenize(self, request: Request) -> Response:
        result = await self._prepare(request, TokenizeRequest, self._admit(request).tokenize)
        return Response(result.model_dump_json(), media_type="application/json")

    async def _models(self, request: Request) -> Response:
        return JSONResponse({"object": "list", "data": [self._admit(request).card()]})

    async def _card(self, request: Request) -> Response:
        return JSONResponse(self._admit(request).card(request.path_params["name"]))

    async def _health(self, _: Request) -> Response:
        self._ready_model()
        return JSONResponse({"status": "ok"})

    async def _stats(self, request: Request) -> Response:
        return JSONResponse(dataclasses.asdict(self._admit(request).engine.stats()))

    def _admit(self, request: Request) -> ServedModel:
        access.admit(request, self._key)
        return self._ready_model()

    def _ready_model(self) -> ServedModel:
        if self.model is None:
            raise ApiError(503, self._reason, code="not_ready", headers={"retry-after": "1"})
        return self.model

    async def _prepare(
        self, request: Request, kind: type[Body], work: Callable[[Body], _Result]
    ) -> _Result:
        """Parse the body and work on it in another thread, while this one serves the streams."""
        sees = self._ready_model().reads_images
        body = await read_body(request, MAX_BODY_BYTES_WITH_IMAGES if sees else MAX_BODY_BYTES)
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._workers, lambda: work(parse_body(kind, body)))


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"{error.detail}: {request.method} {request.url.path}"
        error = ApiError(error.status_code, message, headers=error.headers)
    elif isinstance(error, ClientDisconnect):
        error = ApiError(400, "The request's body was cut off.")
    elif not isinstance(error, ApiError):
        error = ApiError(500, "The engine failed. Its log has the cause.")
    return error.response()


REFUSALS = dict.fromkeys((ApiError, HTTPException, ClientDisconnect, Exception), _refuse)
