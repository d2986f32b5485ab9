"""One sequence's blocks in a pool of recurrent states.

A state at a block boundary is a snapshot: it is published under that block's hash, and the
sequence goes on in another block. Between steps a sequence holds its latest snapshot and its
present state. When it moves on, only a resume point's snapshot stays in the cache; when it stops,
the latest does too.
"""

import bisect

from hearth_kernels.ops import BLOCK_TOKENS, StateUse
from inference.cache.pool import BlockPool
from inference.cache.prefix import Prefixes

_HELD_BETWEEN_STEPS = 2


class StateBlocks:
    def __init__(self, pool: BlockPool, prefixes: Prefixes, unwritten: set[int]) -> None:
        """`unwritten` is the whole pool's snapshots that the step being planned will save."""
        self.pool, self._prefixes, self._unwritten = pool, prefixes, unwritten
        self.blocks: dict[int, int] = {}  # by how many tokens they have seen, in rising order
        self.missing: list[int] = []  # the position of an adopted snapshot in the spill store
        self._saving: list[int] = []  # its own part of `unwritten`

    @property
    def is_written(self) -> bool:
        """A span cannot start from a snapshot that its own batch saves."""
        return self._unwritten.isdisjoint(self.blocks.values())

    def claim(self) -> int:
        """The most that it holds without spare blocks. Sharing is brief, and does not count."""
        return max(len(self.blocks), _HELD_BETWEEN_STEPS)

    def claim_from(self, stop: int) -> int:
        return _HELD_BETWEEN_STEPS

    def hit(self, start: int, stop: int) -> int:
        """The furthest block index up to `stop` that has a snapshot, or else `start`."""
        while stop > start and self._prefixes.digest(stop - 1) not in self.pool:
            stop -= 1
        return stop

    def adopt(self, start: int, stop: int) -> None:
        block = self.pool.share(self._prefixes.digest(stop - 1))
        self._discard(list(self.blocks))
        if block is None:
            self.missing.append(stop * BLOCK_TOKENS)
        else:
            self.blocks[stop * BLOCK_TOKENS] = block

    def restore(self) -> bool:
        """Fetch the missing snapshot. False if it is gone."""
        block = self.pool.restore(
            self._digest(self.missing[-1]), spillable=self._prefixes.spillable
        )
        if block is not None:
            self.blocks[self.missing.pop()] = block
        return block is not None

    def extend(self, start: int, end: int, spare: int) -> int:
        """Plan the saves of known tokens. Returns `end`, or a resume point if blocks are short."""
        present = self.blocks.pop(start) if start % BLOCK_TOKENS else None
        most = _HELD_BETWEEN_STEPS + spare - len(self.blocks)
        points = self._prefixes.resume_points
        saves = points[bisect.bisect(points, start) : bisect.bisect_left(points, end)]
        latest = end - end % BLOCK_TOKENS
        if start < latest < end and latest not in saves and len(saves) + 2 <= most:
            saves.append(latest)
        saves = [*saves, end][:most]
        for position in saves:
            self.blocks[position] = self.pool.allocate() if present is None else present
            present = None
        return saves[-1]

    def draft(self, start: int, end: int) -> None:
        """A state after each token, since any may be the last that is accepted."""
        for position in range(start + 1, end + 1):
            self.blocks[position] = self.pool.allocate()

    def use(self, start: int) -> StateUse:
        """For a span from `start` to the last token planned."""
        saves = [(at - start, block) for at, block in self.blocks.items() if at > start]
        return StateUse(self.blocks.get(start, saves[0][1]) if start else None, saves)

    def publish(self, start: int, stop: int) -> None:
        prefixes = self._prefixes
        for position, block in self.blocks.items():
            if position % BLOCK_TOKENS == 0 and start < position // BLOCK_TOKENS <= stop:
                self.pool.publish(
                    block,
                    self._digest(position),
                    spillable=prefixes.spillable,
                    expendable=position not in prefixes.resume_points,
                )
                self._saving.append(block)
                self._unwritten.add(block)

    def settle(self, computed: int) -> None:
        """The step has run. Roll back to the state after `computed` tokens."""
        self._unwritten.difference_update(self._saving)
        self._saving.clear()
        snapshots = [at for at in self.blocks if at % BLOCK_TOKENS == 0 and at <= computed]
        self._discard([at for at in self.blocks if at != computed and at not in snapshots[-1:]])

    def release(self) -> None:
        for position, block in self.blocks.items():
            if position % BLOCK_TOKENS == 0:  # the next turn resumes here
                self.pool.keep(block)
        self.settle(0)
        self.missing.clear()

    def _discard(self, positions: list[int]) -> None:
        for position in positions:
            block = self.blocks.pop(position)
            if position in self._prefixes.resume_points:  # it may be another's expendable one
                self.pool.keep(block)
            self.pool.discard(block)

    def _digest(self, position: int) -> bytes:
        return self._prefixes.digest(position // BLOCK_TOKENS - 1)
