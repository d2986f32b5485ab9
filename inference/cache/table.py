"""One sequence's blocks in all of a model's pools, which move as one."""

from collections.abc import Sequence

from hearth_kernels.ops import BLOCK_TOKENS, StateUse
from inference.cache.kv import KvBlocks, WindowBlocks
from inference.cache.prefix import Prefixes
from inference.cache.sizes import blocks_for
from inference.cache.state import StateBlocks

Spare = list[int]
"""For each pool, the blocks that nobody claims. Whoever takes some counts them off."""


class BlockTable:
    """The first `computed` of the sequence's tokens have their KV and state.

    For each step: `extend`, perhaps `draft`, run the span, then `settle`.
    """

    def __init__(
        self, prefixes: Prefixes, caches: Sequence[KvBlocks], state: StateBlocks | None
    ) -> None:
        self.computed = 0
        self.restoring = False  # it has adopted blocks that are still in the spill store
        self.blocks = [cache.blocks for cache in caches]
        # One for each pool.
        self.parts: list[KvBlocks | StateBlocks] = [*caches, state] if state else [*caches]
        self._prefixes, self._caches, self._state = prefixes, caches, state
        self._windows = [cache for cache in caches if isinstance(cache, WindowBlocks)]
        self._full = [cache for cache in caches if cache not in self._windows]
        self._drafted = 0
        self._length = self._published = 0  # in blocks

    @property
    def is_ready(self) -> bool:
        """Whether the step that is being planned can extend it."""
        return not self.restoring and (self._state is None or self._state.is_written)

    @property
    def is_long(self) -> bool:
        return self._prefixes.is_long

    def restart_if_outgrown(self) -> None:
        """Between steps. Once a sequence is long, LongRoPE gives every token of it other KV."""
        if self._prefixes.is_outgrown:
            self.release()
            self._prefixes.become_long()

    def fits(self, limit: int, spare: Spare) -> bool:
        """Whether a table that holds nothing could claim its blocks, once it has adopted."""
        pools = list(zip(self.parts, spare, strict=True))
        if all(part.claim() <= left for part, left in pools):
            return True
        # The queue's head asks at every step, and this is far quicker than finding its hit.
        most = limit // BLOCK_TOKENS
        if any(part.claim_from(most) > left for part, left in pools if part in self._full):
            return False
        stop = self.hit(limit) // BLOCK_TOKENS
        return all(part.claim_from(stop) <= left for part, left in pools)

    def hit(self, limit: int) -> int:
        """The furthest token up to `limit` that every pool lets it skip to, or `computed`."""
        return max(self.computed, self._resumable(self._reach(limit)) * BLOCK_TOKENS)

    def adopt(self, limit: int, spare: Spare) -> None:
        """Skip ahead, up to token `limit`, over what someone else has computed."""
        start = self.computed // BLOCK_TOKENS
        if self.restoring or (reach := self._reach(limit)) == start:
            return
        stop = self._resumable(reach)
        if stop < reach and self._full:  # two prompts part here, so a third may
            self._prefixes.add_resume_point(reach * BLOCK_TOKENS)
        if stop > start and self._leave_shared_windows(spare):
            for part in self.parts:
                part.adopt(start, stop)
            self.computed, self._length, self._published = stop * BLOCK_TOKENS, stop, stop
            self.restoring = any(part.missing for part in self.parts)

    def restore(self, most_bytes: float) -> int | None:
        """Fetch adopted blocks, at least one. Returns their bytes, or None if one is gone."""
        fetched = 0
        for part in self.parts:
            while part.missing:
                if fetched and fetched >= most_bytes:
                    return fetched
                if part.pool.spill is None or not part.restore():
                    return None
                fetched += part.pool.spill.block_bytes
        self.restoring = False
        return fetched

    def extend(self, end: int, spare: Spare) -> int:
        """Count known tokens up to `end` as computed, or fewer. Returns where they stop."""
        if state := self._state:
            claimed = state.claim()
            end = state.extend(self.computed, end, spare[-1])
            spare[-1] -= state.claim() - claimed
        if end > self._length * BLOCK_TOKENS:
            self._grow(blocks_for(end))
        self.computed = end
        if end // BLOCK_TOKENS > self._published:
            self._publish()
        return end

    def draft(self, count: int, spare: Spare) -> int:
        """Make room for up to `count` tokens that may be rejected. Returns for how many."""
        start, pools = self.computed + self._drafted, range(len(self._caches))
        count = self._prefixes.draft_room(start, count)
        for pool in pools:
            count = min(count, (self._length + spare[pool]) * BLOCK_TOKENS - start)
        if self._state:
            count = min(count, spare[-1])
            spare[-1] -= count
            self._state.draft(start, start + count)
        if (more := blocks_for(start + count) - self._length) > 0:
            self._grow(self._length + more)
            for pool in pools:
                spare[pool] -= more
        self._drafted += count
        return count

    def state_use(self, start: int) -> StateUse | None:
        return self._state.use(start) if self._state else None

    def settle(self, accepted: int = 0) -> None:
        """The step has run, and so many of the drafted tokens are now the sequence's."""
        self.computed, self._drafted = self.computed + accepted, 0
        if self.computed // BLOCK_TOKENS > self._published:
            self._publish()
        for window in self._windows:
            window.slide(self._published)
        if self._state:
            self._state.settle(self.computed)

    def release(self) -> None:
        for part in self.parts:
            part.release()
        self.computed = self._drafted = self._length = self._published = 0
        self.restoring = False

    def _reach(self, limit: int) -> int:
        """The block index up to which the full pools have everything."""
        start = self.computed // BLOCK_TOKENS
        stop = max(start, limit // BLOCK_TOKENS)
        for part in self._full:
            stop = part.hit(start, stop)
        return stop

    def _resumable(self, stop: int) -> int:
        """The last block index up to `stop` that also has its windows and its state."""
        start, tried = self.computed // BLOCK_TOKENS, None
        while stop != tried:
            tried = stop
            stop = max(start, self._prefixes.boundary(stop * BLOCK_TOKENS) // BLOCK_TOKENS)
            for window in self._windows:
                stop = window.hit(start, stop)
            if self._state:
                stop = self._state.hit(start, stop)
        return stop

    def _leave_shared_windows(self, spare: Spare) -> bool:
        """Skipping does not free the blocks that others still hold, so it takes spare ones."""
        costs = {self.parts.index(window): window.shared() for window in self._windows}
        if any(cost > spare[pool] for pool, cost in costs.items()):
            return False
        for pool, cost in costs.items():
            spare[pool] -= cost
        return True

    def _grow(self, length: int) -> None:
        self._length = length
        for cache in self._caches:
            cache.grow(length)

    def _publish(self) -> None:
        start, self._published = self._published, self.computed // BLOCK_TOKENS
        for part in self.parts:
            part.publish(start, self._published)
