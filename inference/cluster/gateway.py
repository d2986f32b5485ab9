"""The cluster's HTTP routes, which are an engine's."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from inference.cluster.calls import Affinity, ReplicaCall, generation
from inference.cluster.forwarding import WAIT_SECONDS, Forwarding, no_replica
from inference.cluster.ports import keep_to_node_address
from inference.http import access
from inference.http.bodies import MAX_BODY_BYTES_WITH_IMAGES, read_body
from inference.http.errors import ApiError
from inference.server.routes import REFUSALS

# Further models live on one replica. When that changes, the app sees an engine that has restarted.
_HOST = Affinity(home=b"host", pinned=True)
_SUMMED = """
    steps running queued blocks_total blocks_in_use preemptions computed_tokens drafted_tokens
    accepted_tokens restored_tokens encoded_tiles
""".split()


class Gateway:
    def __init__(self, replicas: DeploymentHandle, keys: access.Keys) -> None:
        keep_to_node_address()
        self._replicas = replicas
        self._answers = replicas.options(method_name="answer", stream=True)
        self._keys = keys

    def __serve_build_asgi_app__(self) -> Starlette:
        routes = [
            Route("/v1/chat/completions", self._generate, methods=["POST"]),
            Route("/v1/completions", self._generate, methods=["POST"]),
            Route("/tokenize", self._ask_any, methods=["POST"]),
            Route("/v1/models", self._ask_any),
            Route("/v1/models/{name:path}", self._ask_any),
            Route("/health", self._health),
            Route("/stats", self._stats),
        ]
        if self._keys.admin:
            routes += [
                Route("/host", self._manage, methods=["POST"]),
                Route("/host/{path:path}", self._manage, methods=["POST"]),
                Route("/hosted/{path:path}", self._ask_hosted, methods=["GET", "POST"]),
            ]
        return Starlette(routes=routes, exception_handlers=REFUSALS)

    async def _generate(self, request: Request) -> Response:
        access.admit(request, self._keys.engine)
        call = await asyncio.to_thread(generation, _path(request), await _body(request))
        return Forwarding(self._answers, call)

    async def _ask_any(self, request: Request) -> Response:
        access.admit(request, self._keys.engine)
        return await self._forward(request, Affinity())

    async def _ask_hosted(self, request: Request) -> Response:
        access.admit(request, self._keys.engine)
        return await self._forward(request, _HOST)

    async def _manage(self, request: Request) -> Response:
        assert self._keys.admin
        access.require(request, self._keys.admin, "HEARTH_ENGINE_ADMIN_KEY")
        return await self._forward(request, _HOST, as_admin=True)

    async def _health(self, _: Request) -> Response:
        return Forwarding(self._answers, ReplicaCall("GET", "/health"))

    async def _stats(self, request: Request) -> Response:
        access.admit(request, self._keys.engine)
        answers = []
        with suppress(TimeoutError, RayServeException):
            async with asyncio.timeout(WAIT_SECONDS):
                answers = await self._replicas.broadcast("stats").results_async(
                    return_exceptions=True
                )
        if not (each := [answer for answer in answers if isinstance(answer, dict)]):
            raise no_replica()
        alike = {k: v for k, v in each[0].items() if k not in ("id", "host", "pid")}
        sums = {name: sum(stats[name] for stats in each) for name in _SUMMED}
        return JSONResponse(alike | sums | {"ranks": [], "replicas": each})

    async def _forward(self, request: Request, to: Affinity, *, as_admin: bool = False) -> Response:
        call = ReplicaCall(request.method, _path(request), await _body(request), to, as_admin)
        return Forwarding(self._answers, call)


def _path(request: Request) -> str:
    path: str = request.scope["path"]
    if {".", ".."} & set(path.split("/")):  # httpx would resolve them, into another route
        raise ApiError(404, f"Not Found: {request.method} {path}")
    return quote(path)


async def _body(request: Request) -> bytes:
    return await read_body(request, MAX_BODY_BYTES_WITH_IMAGES)  # the model has its own limit
