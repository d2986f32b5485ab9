"""Where a pool's evicted blocks go: a bounded store that is slower than the pool, and far larger.

Blocks are sealed with AES-GCM under a key that exists only in this process. The tag is the
checksum, and it covers the block's salted hash, so a block cannot come back as another.
"""

import io
import itertools
import logging
import tempfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Protocol

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

logger = logging.getLogger(__name__)

_TAG_BYTES = 16


class Blocks(Protocol):
    block_bytes: tuple[int, ...]

    def read_block(self, pool: int, block: int) -> memoryview: ...

    def write_block(self, pool: int, block: int, data: memoryview) -> None: ...


def on_disk(folder: Path) -> IO[bytes]:
    """A file without a name, which goes when the process does."""
    folder.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=folder, buffering=0)


def in_memory() -> IO[bytes]:
    return io.BytesIO()


class SpillStore:
    def __init__(self, blocks: Blocks, pool: int, file: IO[bytes], size: int) -> None:
        self.block_bytes, self.restored_blocks = blocks.block_bytes[pool], 0
        self._blocks, self._pool, self._file = blocks, pool, file
        self._cipher = AESGCM(AESGCM.generate_key(128))
        self._nonces = (count.to_bytes(12) for count in itertools.count())
        # Unlike a bytearray, these take no memory until they are used.
        self._plain = np.empty(self.block_bytes, np.uint8).data
        self._sealed = np.empty(self.block_bytes + _TAG_BYTES, np.uint8).data
        slot_bytes = -(-len(self._sealed) // 4096) * 4096
        self._free = [slot * slot_bytes for slot in reversed(range(size // slot_bytes))]
        # Hash to offset and nonce, least recently used first.
        self._entries: OrderedDict[bytes, tuple[int, bytes]] = OrderedDict()

    def __contains__(self, digest: bytes) -> bool:
        return digest in self._entries

    def save(self, digest: bytes, block: int) -> None:
        if digest in self._entries:
            self._entries.move_to_end(digest)
            return
        if not (self._free or self._entries):
            return
        offset = self._free.pop() if self._free else self._entries.popitem(last=False)[1][0]
        nonce = next(self._nonces)
        plain = self._blocks.read_block(self._pool, block)
        self._cipher.encrypt_into(nonce, plain, digest, self._sealed)
        try:
            self._file.seek(offset)
            if self._file.write(self._sealed) != len(self._sealed):
                raise OSError("the disk is full")
        except OSError as error:
            logger.warning("The spill store stays at %d blocks: %s", len(self._entries), error)
            self._free.clear()
        else:
            self._entries[digest] = (offset, nonce)

    def restore(self, digest: bytes, allocate: Callable[[], int]) -> int | None:
        """Move content, if it is here and undamaged, into the block that `allocate` gives.

        Its slot is free by then, so the block that makes way for it overwrites that slot, which
        is several times faster than growing the file.
        """
        if digest not in self._entries:
            return None
        offset, nonce = self._entries.pop(digest)
        self._free.append(offset)
        try:
            self._file.seek(offset)
            self._file.readinto(self._sealed)  # type: ignore[attr-defined]
            self._cipher.decrypt_into(nonce, self._sealed, digest, self._plain)
        except (InvalidTag, OSError) as error:
            logger.warning("A spilled block is damaged and will be recomputed: %r", error)
            return None
        self._blocks.write_block(self._pool, block := allocate(), self._plain)
        self.restored_blocks += 1
        return block

    def close(self) -> None:
        self._file.close()
