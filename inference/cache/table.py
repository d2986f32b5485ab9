"""One sequence's blocks in one pool."""

import hashlib
from array import array

from hearth_kernels.ops import BLOCK_TOKENS
from inference.cache.pool import BlockPool
from inference.request import Request


def blocks_for(tokens: int) -> int:
    return -(-tokens // BLOCK_TOKENS)


class BlockTable:
    """`tokens` is the sequence's own list, which only grows. The first `computed` have their KV."""

    def __init__(self, pool: BlockPool, tokens: list[int], request: Request) -> None:
        self.blocks: list[int] = []
        self.computed = 0
        self._pool, self._tokens, self._request = pool, tokens, request
        self._hashes: list[bytes] = []
        self._published = 0

    def shortfall(self) -> int:
        """How many more blocks it needs for all its tokens."""
        return max(0, blocks_for(len(self._tokens)) - len(self.blocks))

    def held_by_others(self, limit: int) -> int:
        """How many of its first blocks, within `limit` tokens, other sequences hold already."""
        count = 0
        while count < limit // BLOCK_TOKENS and self._pool.is_held(self._hash(count)):
            count += 1
        return count

    def adopt(self, limit: int) -> None:
        """Skip ahead, up to token `limit`, over blocks that someone else has computed."""
        while (index := self.computed // BLOCK_TOKENS) < limit // BLOCK_TOKENS:
            block = self._pool.share(self._hash(index))
            if block is None:
                return
            self._pool.release(self.blocks[index:])  # its own start on that block
            self.blocks[index:] = [block]
            self.computed, self._published = (index + 1) * BLOCK_TOKENS, index + 1

    def restore_block(self, limit: int) -> bool:
        """Skip ahead one block, if the spill store has it."""
        index, spill = self.computed // BLOCK_TOKENS, self._pool.spill
        end = (index + 1) * BLOCK_TOKENS

        def allocate() -> int:
            self.grow(end)
            return self.blocks[index]

        if spill is None or end > limit or not spill.restore(self._hash(index), allocate):
            return False
        self.advance(end)
        return True

    def grow(self, tokens: int) -> None:
        while len(self.blocks) < blocks_for(tokens):
            self.blocks.append(self._pool.allocate())

    def advance(self, computed: int) -> None:
        """These tokens are computed, or will be by the step that is being planned."""
        self.computed = computed
        while self._published < computed // BLOCK_TOKENS:
            block, digest = self.blocks[self._published], self._hash(self._published)
            self._pool.publish(block, digest, spillable=self._request.cache_spill)
            self._published += 1

    def release(self) -> None:
        self._pool.release(reversed(self.blocks))  # a prefix is of use without its tail
        self.blocks, self.computed, self._published = [], 0, 0

    def _hash(self, index: int) -> bytes:
        """Covers everything up to the block's end, images too, and the salt if it applies."""
        while len(self._hashes) <= index:
            end = (len(self._hashes) + 1) * BLOCK_TOKENS
            before = self._hashes[-1] if self._hashes else bytes(32)
            for image in self._request.images:  # every image has the same tokens
                if end - BLOCK_TOKENS <= image.starts[0] < end:
                    before = hashlib.sha256(b"image" + before + image.digest).digest()
            digest = hashlib.sha256(before)
            digest.update(array("I", self._tokens[end - BLOCK_TOKENS : end]))
            if end > self._request.cache_salt_from:
                digest.update(self._request.cache_salt.encode(errors="surrogatepass"))
            self._hashes.append(digest.digest())
        return self._hashes[index]
