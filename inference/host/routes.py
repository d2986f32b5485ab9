"""Internal: /host manages models and takes the admin key; /hosted/ID is each one's engine."""

import asyncio
from functools import cache

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from inference import hardware
from inference.catalog.entries import entry_named
from inference.catalog.machine import Machine
from inference.catalog.offers import offers
from inference.host.budget import HostBudget
from inference.host.engine import HostedEngine
from inference.host.relay import Relay
from inference.http.access import require
from inference.http.bodies import MAX_BODY_BYTES_WITH_IMAGES, parse_body, read_body
from inference.http.errors import ApiError
from inference.options import EngineOptions
from inference.protocol import HostPlan, HostStatus

_RELAYED = {"health", "stats", "tokenize", "v1/chat/completions", "v1/completions", "v1/models"}


class Host:
    """Hosted models take after the threads and the quantization of `options`, if they are set."""

    def __init__(self, key: str, admin_key: str, options: EngineOptions) -> None:
        self._key, self._admin_key = key, admin_key
        threads = options.threads
        self._flags = ["--spill-mb=512", *([f"--threads={threads}"] if threads else [])]
        self._quantization = options.quantization
        self._machine = cache(lambda: Machine.here(options))
        self._default_memory = hardware.usable_memory() // 2
        self._budget = HostBudget(self._default_memory, HostPlan(models=[]).idle_seconds)
        self._engines: dict[str, HostedEngine] = {}
        self._http = httpx.AsyncClient(
            timeout=None,  # noqa: S113 (the client that we answer has its own)
            limits=httpx.Limits(max_connections=None),
            verify=False,  # noqa: S501 (plain HTTP on loopback, and certificates are slow to load)
            trust_env=False,
        )

    def routes(self) -> list[Route]:
        return [
            Route("/host", self._declare, methods=["POST"]),
            Route("/host/catalog", self._catalog, methods=["POST"]),
            Route("/host/{id}/load", self._load, methods=["POST"]),
            Route("/host/{id}/unload", self._unload, methods=["POST"]),
            Route("/hosted/{id}/{path:path}", self._relay, methods=["GET", "POST"]),
        ]

    async def _declare(self, request: Request) -> Response:
        require(request, self._admin_key, "HEARTH_ENGINE_ADMIN_KEY")
        plan = parse_body(HostPlan, await read_body(request))
        wanted = {
            model.id: model.model_copy(
                update={"quantization": model.quantization or self._bits_for(model.source)}
            )
            for model in plan.models
        }
        for model_id, engine in list(self._engines.items()):
            if wanted.get(model_id) != engine.model:
                self._engines.pop(model_id).unload()
        for model_id in wanted.keys() - self._engines.keys():
            self._engines[model_id] = HostedEngine(wanted[model_id], self._budget, self._flags)
        self._budget.memory_bytes = plan.memory_bytes or self._default_memory
        self._budget.idle_seconds = plan.idle_seconds
        self._budget.make_room(0)
        status = HostStatus(
            models={model_id: engine.status for model_id, engine in self._engines.items()},
            memory_bytes=self._budget.memory_bytes,
            memory_in_use=self._budget.in_use,
        )
        return JSONResponse(status.model_dump())

    def _bits_for(self, source: str) -> str | None:
        entry = entry_named(source)
        return self._quantization or (entry.cpu_quantization if entry else None)

    async def _catalog(self, request: Request) -> Response:
        require(request, self._admin_key, "HEARTH_ENGINE_ADMIN_KEY")
        listed = await asyncio.to_thread(lambda: offers(self._machine(), self._quantization))
        return JSONResponse(listed.model_dump())

    async def _load(self, request: Request) -> Response:
        engine = self._managed(request)
        engine.load()
        return JSONResponse(engine.status.model_dump())

    async def _unload(self, request: Request) -> Response:
        engine = self._managed(request)
        engine.unload()
        return JSONResponse(engine.status.model_dump())

    async def _relay(self, request: Request) -> Response:
        require(request, self._key, "HEARTH_ENGINE_KEY")
        if (path := request.path_params["path"]) not in _RELAYED:
            raise ApiError(404, f"Not Found: {request.method} {request.url.path}")
        body = await read_body(request, MAX_BODY_BYTES_WITH_IMAGES)  # the model has its own limit
        if (engine := self._engines.get(request.path_params["id"])) is None:
            # Not a 404, which would tell the client that this server lacks the route.
            raise ApiError(503, "The engine has not been told of this model.", code="not_ready")
        return Relay(self._http, engine, path, body)

    def _managed(self, request: Request) -> HostedEngine:
        require(request, self._admin_key, "HEARTH_ENGINE_ADMIN_KEY")
        if (engine := self._engines.get(request.path_params["id"])) is None:
            raise ApiError(404, "There is no such model.", code="model_not_found")
        return engine
