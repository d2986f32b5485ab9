"""Which models hold memory, and which gives it up for the next."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from inference.options import ModelError

if TYPE_CHECKING:
    from inference.host.guest import Guest

_POLL_SECONDS = 0.1


class Budget:
    def __init__(self, memory_bytes: int, idle_seconds: float) -> None:
        self.memory_bytes = memory_bytes
        self.idle_seconds = idle_seconds
        self._held: dict[Guest, int] = {}

    @property
    def in_use(self) -> int:
        return sum(self._held.values())

    @asynccontextmanager
    async def reserving(self, guest: "Guest", size: int) -> AsyncIterator[None]:
        """Waits for as long as models that are in use hold the memory."""
        while self.in_use + size > self.memory_bytes:
            self.check(size)
            self.make_room(size)
            await asyncio.sleep(_POLL_SECONDS)
        self._held[guest] = size
        try:
            yield
        finally:
            del self._held[guest]

    def check(self, size: int) -> None:
        if size > self.memory_bytes:
            raise ModelError(
                f"It needs about {size / 1e9:.2f} GB, and the budget is "
                f"{self.memory_bytes / 1e9:.2f} GB. Raise the budget, or choose fewer bits or "
                "a shorter context."
            )

    def make_room(self, size: int) -> None:
        """Unload idle models, the longest unused first, but none if all would not be enough."""
        staying = {guest: held for guest, held in self._held.items() if guest.holds_on}
        excess = sum(staying.values()) + size - self.memory_bytes
        idle = sorted((guest for guest in staying if guest.can_go), key=lambda g: g.last_used)
        if sum(staying[guest] for guest in idle) >= excess:
            for guest in idle:
                if excess > 0:
                    excess -= staying[guest]
                    guest.unload()
