"""The web process's event loop, as a home for work that outlives the request that began it."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Coroutine
from typing import Any

logger = logging.getLogger(__name__)

_loop: asyncio.AbstractEventLoop | None = None
_tasks: set[asyncio.Task[None]] = set()  # the loop holds only weak references


def attach(loop: asyncio.AbstractEventLoop) -> None:
    global _loop  # noqa: PLW0603
    _loop = loop


def call_soon(callback: Callable[[], object]) -> bool:
    """Run `callback` on the loop, from any thread. False if this is not a web process."""
    if _loop is not None:
        # A fresh context, so that nothing it starts is tied to the calling request's thread.
        _loop.call_soon_threadsafe(callback, context=contextvars.Context())
    return _loop is not None


def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task that nobody awaits. Call it on the loop."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_reap)
    return task


def _reap(task: asyncio.Task[None]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        logger.error("A background task failed.", exc_info=error)
