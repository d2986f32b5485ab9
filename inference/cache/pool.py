"""The blocks of one pool: who holds each, and what the free ones still contain."""

from collections import OrderedDict
from collections.abc import Iterable

from inference.cache.spill import SpillStore


class BlockPool:
    """A block is held by some sequences, or blank, or cached: free, yet found by its hash.

    Expendable contents are those that no chat is expected to resume from. They are evicted first
    and never spilled, so that one long prompt does not flush everybody else's.
    """

    def __init__(self, size: int, spill: SpillStore | None = None) -> None:
        self.size = size
        self.spill = spill
        self._holders = [0] * size
        # A stack, so that memory which has been touched is used again before any that has not.
        self._blank = list(reversed(range(size)))
        self._cached: OrderedDict[int, None] = OrderedDict()  # least recently used first
        self._cached_expendable: OrderedDict[int, None] = OrderedDict()
        self._block_of: dict[bytes, int] = {}
        self._hash_of: dict[int, bytes] = {}  # held blocks may be copies of one another
        self._unspillable: set[int] = set()
        self._expendable: set[int] = set()

    def __contains__(self, digest: bytes) -> bool:
        """Whether the content can be shared or restored."""
        return digest in self._block_of or (self.spill is not None and digest in self.spill)

    @property
    def available(self) -> int:
        return len(self._blank) + len(self._cached) + len(self._cached_expendable)

    def is_held(self, digest: bytes) -> bool:
        """Whether sharing this content would leave as many blocks available."""
        return digest in self._block_of and self._holders[self._block_of[digest]] > 0

    def is_shared(self, block: int) -> bool:
        return self._holders[block] > 1

    def share(self, digest: bytes) -> int | None:
        """Hold the block with this content, if there is one."""
        block = self._block_of.get(digest)
        if block is not None:
            self._queue(block).pop(block, None)
            self._holders[block] += 1
        return block

    def restore(self, digest: bytes, *, spillable: bool) -> int | None:
        """Like `share`, but also from the spill store. A block must be available."""
        block = self.share(digest)
        if block is None and self.spill is not None:
            block = self.spill.restore(digest, self.allocate)
            if block is not None:
                self.publish(block, digest, spillable=spillable)
        return block

    def allocate(self) -> int:
        """Hold a block to write in. One must be available."""
        block = self._blank.pop() if self._blank else self._evict()
        self._holders[block] = 1
        return block

    def publish(
        self, block: int, digest: bytes, *, spillable: bool, expendable: bool = False
    ) -> None:
        """Let others find a held block. It is never written again."""
        self._block_of.setdefault(digest, block)
        self._hash_of[block] = digest
        if not spillable:
            self._unspillable.add(block)
        if expendable:
            self._expendable.add(block)

    def keep(self, block: int) -> None:
        """A held block's content is not expendable after all."""
        self._expendable.discard(block)

    def release(self, blocks: Iterable[int]) -> None:
        """They will be evicted in the order given."""
        for block in blocks:
            self._holders[block] -= 1
            if self._holders[block] > 0:
                continue
            digest = self._hash_of.get(block)
            found = None if digest is None else self._block_of.setdefault(digest, block)
            if found == block:
                self._queue(block)[block] = None
                continue
            if found is not None and block not in self._expendable:  # using a copy is using it
                self._queue(found).pop(found, None)
                self.keep(found)
                if not self._holders[found]:
                    self._cached[found] = None
            self._forget(block)
            self._blank.append(block)

    def discard(self, block: int) -> None:
        """Release a block that is too large to cache, if its content is expendable."""
        if self._holders[block] == 1 and block in self._expendable:
            self._forget(block)
        self.release([block])

    def forget_contents(self) -> None:
        """After a failed step, when published blocks may not hold what their hashes say.

        Nobody holds one by then, though the failure may have kept one from being released.
        """
        self._holders, self._blank = [0] * self.size, list(reversed(range(self.size)))
        for contents in (self._cached, self._cached_expendable, self._block_of, self._hash_of):
            contents.clear()
        self._unspillable.clear()
        self._expendable.clear()

    def _queue(self, block: int) -> OrderedDict[int, None]:
        return self._cached_expendable if block in self._expendable else self._cached

    def _evict(self) -> int:
        block, _ = (self._cached_expendable or self._cached).popitem(last=False)
        if self.spill and block not in self._unspillable and block not in self._expendable:
            self.spill.save(self._hash_of[block], block)
        self._forget(block)
        return block

    def _forget(self, block: int) -> None:
        digest = self._hash_of.pop(block, None)
        if digest is not None and self._block_of.get(digest) == block:
            del self._block_of[digest]
        self._unspillable.discard(block)
        self._expendable.discard(block)
