"""All of a model's pools, and what its sequences claim of them."""

from collections.abc import Sequence

from hearth_kernels.ops import Geometry
from inference.cache.kv import KvBlocks, WindowBlocks
from inference.cache.pool import BlockPool
from inference.cache.prefix import Prefixes
from inference.cache.sizes import draft_states
from inference.cache.spill import SpillStore
from inference.cache.state import StateBlocks
from inference.cache.table import BlockTable, Spare
from inference.request import Request


class Cache:
    def __init__(
        self, geometry: Geometry, blocks: Sequence[int], spills: Sequence[SpillStore] = ()
    ) -> None:
        self.pools = [
            BlockPool(count, spills[index] if spills else None)
            for index, count in enumerate(blocks)
        ]
        self._geometry = geometry
        self._windows = [cache.window for cache in geometry.caches]
        self._states = self.pools[-1] if geometry.state else None
        self._unwritten: set[int] = set()

    def table(self, tokens: list[int], request: Request) -> BlockTable:
        prefixes = Prefixes(tokens, request, self._geometry)
        caches = [
            KvBlocks(pool, prefixes) if window is None else WindowBlocks(pool, prefixes, window)
            for pool, window in zip(self.pools, self._windows, strict=False)
        ]
        state = StateBlocks(self._states, prefixes, self._unwritten) if self._states else None
        return BlockTable(prefixes, caches, state)

    def spare(self, tables: Sequence[BlockTable]) -> Spare:
        """What is left when these, which are all that hold blocks, have what they claim.

        A claim on KV is for further blocks, and one on states includes those that are held.
        """
        return [
            (pool.size if pool is self._states else pool.available)
            - sum([table.parts[index].claim() for table in tables])
            for index, pool in enumerate(self.pools)
        ]

    def limit_to_drafts(self, spare: Spare) -> None:
        if self._states:
            spare[-1] = min(spare[-1], draft_states(self._states.size))

    def forget_contents(self) -> None:
        """After a failed step, once every table is released."""
        for pool in self.pools:
            pool.forget_contents()

    def close(self) -> None:
        for pool in self.pools:
            if pool.spill:
                pool.spill.close()
