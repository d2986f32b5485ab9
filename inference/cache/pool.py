"""The blocks of one KV cache: who holds each, and what the free ones still contain."""

from collections import OrderedDict
from collections.abc import Iterable

from inference.cache.spill import SpillStore


class BlockPool:
    """A block is held by some sequences, or blank, or cached: free, yet found by its hash."""

    def __init__(self, size: int, spill: SpillStore | None = None) -> None:
        self.size = size
        self.spill = spill
        self._holders = [0] * size
        # A stack, so that memory which has been touched is used again before any that has not.
        self._blank = list(reversed(range(size)))
        self._cached: OrderedDict[int, None] = OrderedDict()  # least recently used first
        self._block_of: dict[bytes, int] = {}
        self._hash_of: dict[int, bytes] = {}
        self._unspillable: set[int] = set()

    @property
    def available(self) -> int:
        return len(self._blank) + len(self._cached)

    def is_held(self, digest: bytes) -> bool:
        """Whether sharing this content would leave as many blocks available."""
        return digest in self._block_of and self._holders[self._block_of[digest]] > 0

    def share(self, digest: bytes) -> int | None:
        """Hold the block with this content, if there is one."""
        block = self._block_of.get(digest)
        if block is not None:
            self._cached.pop(block, None)
            self._holders[block] += 1
        return block

    def allocate(self) -> int:
        """Hold a block to write in. One must be available."""
        block = self._blank.pop() if self._blank else self._evict()
        self._holders[block] = 1
        return block

    def publish(self, block: int, digest: bytes, *, spillable: bool) -> None:
        """Let others find a full block. It is never written again."""
        if self._block_of.setdefault(digest, block) == block:
            self._hash_of[block] = digest
            if not spillable:
                self._unspillable.add(block)

    def release(self, blocks: Iterable[int]) -> None:
        """They will be evicted in the order given."""
        for block in blocks:
            self._holders[block] -= 1
            if self._holders[block] > 0:
                continue
            if block in self._hash_of:
                self._cached[block] = None
            else:
                self._blank.append(block)

    def forget_contents(self) -> None:
        """After a failed step, when published blocks may not hold what their hashes say."""
        self._blank.extend(self._cached)
        for contents in (self._cached, self._block_of, self._hash_of, self._unspillable):
            contents.clear()

    def _evict(self) -> int:
        block, _ = self._cached.popitem(last=False)
        digest = self._hash_of.pop(block)
        del self._block_of[digest]
        if self.spill is not None and block not in self._unspillable:
            self.spill.save(digest, block)
        self._unspillable.discard(block)
        return block
