"""Where replies wait, in order, while a model's own queue is full."""

import asyncio
import bisect
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from inference.client import StalledError

STUCK_SECONDS = 300.0
_SPACING_SECONDS = 0.02  # between two that leave, so that a refusal stops all but a few
_TELL_EVERY_SECONDS = 1.0

Ticket = tuple[int, float]
"""A request's priority, and when it was first made."""


@dataclass
class AdmissionQueue:
    """Only the first in it asks again, or hundreds would, and the luckiest would get in."""

    inside: dict[Ticket, int] = field(default_factory=dict)  # positions in the model's own queue
    _outside: list[Ticket] = field(default_factory=list)
    _opens_at: float = 0
    _refused_priority: int = 0
    _moved_at: float = 0

    def admitted(self) -> None:
        self._moved_at = time.monotonic()

    def refused(self, ticket: Ticket, seconds: float) -> None:
        self._refused_priority, self._opens_at = ticket[0], time.monotonic() + seconds

    async def wait(self, ticket: Ticket, tell: Callable[[int], None]) -> None:
        """Returns when it is this request's time to ask. Meanwhile `tell` gets its position.

        Raises StalledError once the model has let nobody in for too long.
        """
        self._check_moving(ticket)
        is_open = not self._outside and self._opens_at <= time.monotonic()
        if is_open or ticket[0] < self._refused_priority:  # the engine keeps room for the urgent
            return
        bisect.insort(self._outside, ticket)
        try:
            while True:
                ahead = bisect.bisect_left(self._outside, ticket)
                closed = max(self._opens_at - time.monotonic(), 0)
                if not (ahead or closed):
                    break
                self._check_moving(ticket)
                tell(max(self.inside.values(), default=0) + ahead + 1)
                await asyncio.sleep(min(closed + ahead * _SPACING_SECONDS, _TELL_EVERY_SECONDS))
        finally:
            self._outside.remove(ticket)
        if self._outside:
            self._opens_at = time.monotonic() + _SPACING_SECONDS

    def _check_moving(self, ticket: Ticket) -> None:
        if time.monotonic() - max(self._moved_at, ticket[1]) > STUCK_SECONDS:
            raise StalledError("The model's queue has been full for five minutes. Try again later.")


@cache
def of(model: str) -> AdmissionQueue:
    """This process's line for a model."""
    return AdmissionQueue()
