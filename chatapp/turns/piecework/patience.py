"""Parts go behind other replies, but a busy engine must not starve them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from chatapp.plans.slots import LAST_PRIORITY

R = TypeVar("R")

SECONDS = 120.0

Heard = Callable[[], None]
"""To be called whenever the engine has got further with a request."""


class Patience:
    """Once none of a reply's parts has moved for a while, they take turns at its own priority."""

    def __init__(self, priority: int) -> None:
        self._priority = priority
        self._behind: set[asyncio.Timeout] = set()
        self._ahead = asyncio.Lock()

    async def run(self, ask: Callable[[int, Heard], Awaitable[R]]) -> R:
        """`ask` takes a priority. It may be cancelled, and called once more."""
        wait = asyncio.timeout(SECONDS)
        try:
            async with wait:
                self._behind.add(wait)
                return await ask(LAST_PRIORITY, self._renew)
        except TimeoutError:
            if not wait.expired():
                raise
        finally:
            self._behind.discard(wait)
        async with self._ahead:
            return await ask(self._priority, lambda: None)

    def _renew(self) -> None:
        for wait in self._behind:
            if not wait.expired():
                wait.reschedule(asyncio.get_running_loop().time() + SECONDS)
