"""Which models hold memory, and which gives it up for the next."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

from inference.options import ModelError

_POLL_SECONDS = 0.1


class Evictable(Protocol):
    last_used: float

    @property
    def is_resident(self) -> bool: ...

    @property
    def can_evict(self) -> bool: ...

    def unload(self) -> None: ...


class HostBudget:
    def __init__(self, memory_bytes: int, idle_seconds: float) -> None:
        self.memory_bytes = memory_bytes
        self.idle_seconds = idle_seconds
        self._held: dict[Evictable, int] = {}

    @property
    def in_use(self) -> int:
        return sum(self._held.values())

    @asynccontextmanager
    async def reserving(self, model: Evictable, size: int) -> AsyncIterator[None]:
        """Waits for as long as models that are in use hold the memory."""
        while self.in_use + size > self.memory_bytes:
            self.check(size)
            self.make_room(size)
            await asyncio.sleep(_POLL_SECONDS)
        self._held[model] = size
        try:
            yield
        finally:
            del self._held[model]

    def check(self, size: int) -> None:
        if size > self.memory_bytes:
            raise ModelError(
                f"It needs about {size / 1e9:.2f} GB, and the budget is "
                f"{self.memory_bytes / 1e9:.2f} GB. Raise the budget, or choose fewer bits or "
                "a shorter context."
            )

    def make_room(self, size: int) -> None:
        """Unload idle models, the longest unused first, but none if all would not be enough."""
        staying = {model: held for model, held in self._held.items() if model.is_resident}
        excess = sum(staying.values()) + size - self.memory_bytes
        idle = sorted((model for model in staying if model.can_evict), key=lambda m: m.last_used)
        if sum(staying[model] for model in idle) >= excess:
            for model in idle:
                if excess > 0:
                    excess -= staying[model]
                    model.unload()
