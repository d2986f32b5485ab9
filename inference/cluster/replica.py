"""A replica: a Ray actor with an engine as its child.

The engine has a process of its own, as anywhere else. So every flag works, sharding included, and
Ray's threads do not contend with its steps for the GIL.
"""

import asyncio
import logging
import os
import secrets
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

import httpx
from ray import serve

from inference.cluster.calls import ReplicaCall, ResponseHead
from inference.cluster.ports import keep_to_node_address
from inference.host import processes
from inference.host.engine import address_of
from inference.host.relay import PASSED_ON

logger = logging.getLogger("ray.serve")

_STATS_SECONDS = 3


class Replica:
    async def __init__(self, flags: Sequence[str], variables: Mapping[str, str]) -> None:  # type: ignore[misc]
        """Ray awaits this, and sends no request until it is done."""
        keep_to_node_address()
        self._key, self._admin_key = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        keys = {"HEARTH_ENGINE_KEY": self._key, "HEARTH_ENGINE_ADMIN_KEY": self._admin_key}
        command = ["inference.server", *flags, "--host=127.0.0.1", "--port=0", "--exit-with-stdin"]
        self._engine = AsyncExitStack()  # never closed: the engine ends with this process
        output = await self._engine.enter_async_context(
            processes.running(command, {**variables, **keys}, with_errors=True)
        )
        self._http = httpx.AsyncClient(
            base_url=await address_of(output, logger.info),
            timeout=None,  # noqa: S113 (the client that we answer has its own)
            limits=httpx.Limits(max_connections=None),
            verify=False,  # noqa: S501 (plain HTTP on loopback)
            trust_env=False,
        )
        self._watcher = asyncio.create_task(_die_with_engine(output))

    def __del__(self) -> None:
        """Ray calls this once the replica has drained. The engine's end is then no fault."""
        if watcher := getattr(self, "_watcher", None):
            watcher.cancel()

    async def answer(self, call: ReplicaCall) -> AsyncIterator[ResponseHead | bytes | None]:
        yield None  # a sign that a replica has it, since a whole reply's head comes at its end
        key = _bearer(self._admin_key if call.as_admin else self._key)
        try:
            async with self._http.stream(
                call.method, call.path, content=call.body, headers=key
            ) as answer:
                kept = [header for header in answer.headers.raw if header[0].lower() in PASSED_ON]
                yield ResponseHead(answer.status_code, kept)
                async for data in answer.aiter_raw():
                    yield data
        except httpx.RequestError as error:
            # If the engine has died, so will this process. The retry must not find it alive.
            await asyncio.wait([self._watcher], timeout=5)
            raise ConnectionError(f"The engine's answer broke off: {error!r}") from None

    async def stats(self) -> dict[str, Any]:
        answer = await self._http.get("/stats", headers=_bearer(self._key), timeout=_STATS_SECONDS)
        name = serve.get_replica_context().replica_id.unique_id
        place = {"id": name, "host": socket.gethostname(), "pid": os.getpid()}
        return {**place, **answer.raise_for_status().json()}

    async def check_health(self) -> None:
        (await self._http.get("/health")).raise_for_status()


async def _die_with_engine(output: asyncio.StreamReader) -> None:
    """Ray then sends it nothing more, at once rather than after three failed checks."""
    async for line in output:
        logger.warning("%s", line.decode(errors="replace").rstrip())
    logger.error("The engine has ended, and so does its replica.")
    os._exit(1)


def _bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"}
