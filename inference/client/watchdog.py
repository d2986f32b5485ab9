"""Ends the wait for a server that has stopped making progress."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Self, TypeVar

from inference.client.errors import StalledError

R = TypeVar("R")

_LONGEST_SECONDS = 1800.0  # behind other people's requests


class Watchdog:
    """Silence lasts from a `wait` until `heard`, so bytes that carry no news do not end it.

    `work_done` gives a count that grows while the server works, or None if it has none. Our engine
    is silent towards a request that waits its turn, and that is no stall.
    """

    def __init__(self, seconds: float, work_done: Callable[[], Awaitable[int | None]]) -> None:
        self._seconds, self._work_done = seconds, work_done
        self._silent_since: float | None = None
        self._timeout: asyncio.Timeout | None = None
        self._verdict = ""

    def __enter__(self) -> Self:
        self._task = asyncio.create_task(self._watch())
        return self

    def __exit__(self, *_: object) -> None:
        self._task.cancel()

    def heard(self) -> None:
        self._silent_since = None

    async def wait(self, answer: Awaitable[R]) -> R:
        """Raises StalledError."""
        self._silent_since = self._silent_since or time.monotonic()
        try:
            async with asyncio.timeout(0 if self._verdict else None) as self._timeout:
                return await answer
        except TimeoutError:
            raise StalledError(self._verdict) from None
        finally:
            self._timeout = None

    async def _watch(self) -> None:
        half = self._seconds / 2
        while not self._verdict:
            if (silence := self._silence()) < half:
                await asyncio.sleep(half - silence)
                continue
            since, before = self._silent_since, await self._work_done()
            await asyncio.sleep(half)
            if self._silent_since != since:
                continue
            is_working = await self._work_done() not in (None, before)
            if self._silent_since == since and not is_working:
                self._verdict = (
                    f"The model's server sent nothing for {self._seconds:.0f} seconds. "
                    "If it is only slow, an admin can allow it longer."
                )
            elif self._silence() > _LONGEST_SECONDS:
                self._verdict = "The model has been busy with other requests for half an hour."
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

    def _silence(self) -> float:
        return time.monotonic() - self._silent_since if self._silent_since else 0
