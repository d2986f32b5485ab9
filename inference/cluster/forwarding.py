"""Passes a call to a replica and its answer back. If the replica dies, another takes over."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from inference.cluster.calls import ReplicaCall
from inference.cluster.splice import DivergedError, Splice
from inference.http.errors import ApiError

logger = logging.getLogger("ray.serve")

WAIT_SECONDS = 8  # for any replica to take a call; the app gives a probe ten
_ATTEMPTS = 2  # a request that itself kills engines must not go round them all


def no_replica() -> ApiError:
    message = "No replica of the engine is ready."
    return ApiError(503, message, code="not_ready", headers={"retry-after": "1"})


class Forwarding(Response):
    """Ray cancels it when its client leaves."""

    def __init__(self, replicas: DeploymentHandle, call: ReplicaCall) -> None:
        self._replicas = replicas
        self._call = call
        self._splice: Splice | None = None  # once a stream has begun

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for _ in range(_ATTEMPTS):
            try:
                await self._attempt(send)
            except (RayError, ConnectionError) as error:
                logger.warning("A replica was lost with a request: %s", type(error).__name__)
            except DivergedError:
                logger.warning("The second replica did not write the same reply, so it is cut.")
                break
            except (TimeoutError, RayServeException):
                break
            else:
                return
            if self._splice:
                if self._splice.has_ended:
                    break
                self._splice.start_again()
        if self._splice is None:
            raise no_replica()
        # A stream that ends with no finish reason tells its client to continue it.
        await send({"type": "http.response.body", "body": b""})

    async def _attempt(self, send: Send) -> None:
        async with aclosing(self._answer()) as parts:
            head = await anext(parts)
            start = {"type": "http.response.start", "status": head.status, "headers": head.headers}
            body = b""
            if head.is_stream:
                if self._splice is None:
                    self._splice = Splice()
                    await send(start)
                async for data in parts:
                    if news := self._splice.feed(data):
                        await send({"type": "http.response.body", "body": news, "more_body": True})
            elif self._splice is None:
                body = b"".join([data async for data in parts])  # whole, or it could not be retried
                await send(start)
        await send({"type": "http.response.body", "body": body})

    async def _answer(self) -> AsyncGenerator[Any]:
        """A Head, and then bytes."""
        parts = self._replicas.remote(self._call)
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await anext(parts)
            async for part in parts:
                yield part
        except BaseException:
            parts.cancel()
            raise
