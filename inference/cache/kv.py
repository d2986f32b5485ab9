"""One sequence's blocks in a pool of keys and values. Indices count blocks from its start."""

import bisect

from hearth_kernels.ops import BLOCK_TOKENS, RELEASED
from inference.cache.pool import BlockPool
from inference.cache.prefix import Prefixes
from inference.cache.sizes import blocks_for, window_blocks


class KvBlocks:
    """For layers that see the whole sequence."""

    def __init__(self, pool: BlockPool, prefixes: Prefixes) -> None:
        self.pool, self._prefixes = pool, prefixes
        self.blocks: list[int] = []
        self.missing: list[int] = []  # adopted and still in the spill store, the first last

    def claim(self) -> int:
        """How many more blocks it needs for all its tokens."""
        needed = blocks_for(len(self._prefixes.tokens))
        return max(0, needed - len(self.blocks)) + len(self.missing)

    def claim_from(self, stop: int) -> int:
        """How many available blocks it would use in all, if it began by adopting up to `stop`."""
        shared = 0
        while shared < stop and self.pool.is_held(self._prefixes.digest(shared)):
            shared += 1
        return blocks_for(len(self._prefixes.tokens)) - shared

    def hit(self, start: int, stop: int) -> int:
        """The furthest index up to `stop` that this pool lets it skip to from `start`."""
        while start < stop and self._prefixes.digest(start) in self.pool:
            start += 1
        return start

    def adopt(self, start: int, stop: int) -> None:
        self.pool.release(self.blocks[start:])  # its own start on that block
        del self.blocks[start:]
        self._share(stop)

    def restore(self) -> bool:
        """Fetch one of the missing blocks. False if it is gone."""
        index, prefixes = self.missing[-1], self._prefixes
        block = self.pool.restore(prefixes.digest(index), spillable=prefixes.spillable)
        if block is not None:
            self.blocks[self.missing.pop()] = block
        return block is not None

    def grow(self, count: int) -> None:
        while len(self.blocks) < count:
            self.blocks.append(self.pool.allocate())

    def publish(self, start: int, stop: int, *, expendable: bool = False) -> None:
        for index in range(start, stop):
            digest, spillable = self._prefixes.digest(index), self._prefixes.spillable
            self.pool.publish(
                self.blocks[index], digest, spillable=spillable, expendable=expendable
            )

    def release(self) -> None:
        # A prefix is of use without its tail.
        self.pool.release(block for block in reversed(self.blocks) if block != RELEASED)
        self.blocks.clear()
        self.missing.clear()

    def _share(self, stop: int) -> None:
        for index in range(len(self.blocks), stop):
            block = self.pool.share(self._prefixes.digest(index))
            self.blocks.append(RELEASED if block is None else block)
            if block is None:
                self.missing.append(index)
        self.missing.reverse()


class WindowBlocks(KvBlocks):
    """Holds only the window before its last block boundary, and what follows.

    Of the blocks that it leaves behind, all are expendable but the window before a resume point.
    """

    def __init__(self, pool: BlockPool, prefixes: Prefixes, window: int) -> None:
        super().__init__(pool, prefixes)
        self._behind, self._most = blocks_for(window - 1), window_blocks(window)
        self._first = 0  # those before it are released

    def claim(self) -> int:
        held = len(self.blocks) - self._first - len(self.missing)
        return max(0, self._needed(self._first) - held)

    def claim_from(self, stop: int) -> int:
        first = max(0, stop - self._behind)
        digests = map(self._prefixes.digest, range(first, stop))
        return self._needed(first) - sum(map(self.pool.is_held, digests))

    def shared(self) -> int:
        """How many of its blocks it would have to replace without freeing them."""
        return sum(map(self.pool.is_shared, self.blocks[self._first :]))

    def hit(self, start: int, stop: int) -> int:
        index = stop
        while index > max(start, stop - self._behind):
            index -= 1
            if self._prefixes.digest(index) not in self.pool:
                stop = index
        return stop

    def adopt(self, start: int, stop: int) -> None:
        self.pool.release(self.blocks[start:])
        del self.blocks[start:]
        self.slide(stop)
        self.blocks += [RELEASED] * (self._first - start)
        self._share(stop)

    def publish(self, start: int, stop: int, *, expendable: bool = True) -> None:
        super().publish(start, stop, expendable=expendable)

    def slide(self, boundary: int) -> None:
        """Release what no token from this index on can see."""
        first, points = max(self._first, boundary - self._behind), self._prefixes.resume_points
        for index in range(self._first, min(first, len(self.blocks))):
            block, self.blocks[index] = self.blocks[index], RELEASED
            ahead = bisect.bisect(points, index * BLOCK_TOKENS)
            if ahead < len(points) and points[ahead] // BLOCK_TOKENS - self._behind <= index:
                self.pool.keep(block)
            self.pool.release([block])
        self._first = first

    def release(self) -> None:
        for block in self.blocks[self._first :]:  # the next turn resumes here
            self.pool.keep(block)
        super().release()
        self._first = 0

    def _needed(self, first: int) -> int:
        return min(blocks_for(len(self._prefixes.tokens)) - first, self._most)
