"""A file of packed weights: aligned arrays and tables, then a JSON index, then the index's length.

It is a cache. One that is stale, cut short or damaged is built again. Arrays are mapped, and are
checked when the file is opened. A table may be larger than all of them and is read by rows, so
each row has a checksum of its own.
"""

import fcntl
import json
import logging
import mmap
import os
import struct
import weakref
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.cpu.memory import padded, prefer_huge_pages

logger = logging.getLogger(__name__)

_FOOTER = struct.Struct("<QI")  # the index's length and checksum
_ROW_CHECKSUM = 4  # bytes
_STRETCH = 32 << 20
_PAGE_WORDS = 512

Entries = dict[str, tuple[int, int, str]]  # the start, the size in bytes and the type


class Writer:
    """What is added under a name that it already has is left out, though still gone through."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._arrays: Entries = {}
        self._tables: Entries = {}

    def add(self, name: str, pieces: Iterable[NDArray[Any]]) -> None:
        """Store pieces as one flat array."""
        self._add(self._arrays, name, ((piece, piece.dtype.name) for piece in pieces))

    def add_table(self, name: str, pieces: Iterable[NDArray[Any]]) -> None:
        """Store pieces of [rows, width] one below the other."""

        def with_checksums(piece: NDArray[Any]) -> NDArray[np.uint8]:
            rows = np.ascontiguousarray(piece).view(np.uint8)
            checksums = np.array([zlib.crc32(row) for row in rows], "<u4")
            return np.hstack([rows, checksums[:, None].view(np.uint8)])

        self._add(self._tables, name, ((with_checksums(each), each.dtype.name) for each in pieces))

    def finish(self, fingerprint: str) -> None:
        self._file.flush()
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as mapping:
            checksum = _checksum(mapping, self._tables, len(mapping))
        index = {"arrays": self._arrays, "tables": self._tables}
        encoded = json.dumps({"fingerprint": fingerprint, "checksum": checksum} | index).encode()
        self._file.write(encoded + _FOOTER.pack(len(encoded), zlib.crc32(encoded)))
        self._file.flush()
        os.fsync(self._file.fileno())
        if hasattr(os, "posix_fadvise"):  # so that they are read back in as huge pages
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _add(self, entries: Entries, name: str, pieces: Iterable[tuple[NDArray[Any], str]]) -> None:
        if name in entries:
            deque(pieces, maxlen=0)
            return
        start, dtypes = self._file.tell(), set()
        for piece, dtype in pieces:
            dtypes.add(dtype)
            self._file.write(np.ascontiguousarray(piece).data.cast("B"))
        if len(dtypes) != 1:
            raise ValueError(f"The parts of {name} are not of one type.")
        end = self._file.tell()
        entries[name] = (start, end - start, dtypes.pop())
        self._file.write(bytes(padded(end) - end))


class WeightArchive:
    """Raises ValueError if the file is not a whole archive with this fingerprint."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self._path, self._descriptor = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._mapping = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
        prefer_huge_pages(self._mapping)
        index, data_bytes = self._read_index()
        if index["fingerprint"] != fingerprint:
            raise ValueError("the model or the packing has changed")
        self._arrays: Entries = index["arrays"]
        self._tables: Entries = index["tables"]
        if _checksum(self._mapping, self._tables, data_bytes) != index["checksum"]:
            raise ValueError("its checksum is wrong")
        self.mapped_bytes = sum(size for _, size, _ in self._arrays.values())

    def array(self, name: str) -> NDArray[Any]:
        start, size, dtype = self._arrays[name]
        return np.frombuffer(memoryview(self._mapping)[start : start + size], dtype)

    def rows(self, name: str, width: int, rows: Sequence[int]) -> NDArray[Any]:
        """Read rows without mapping them, so that a large table takes no resident memory."""
        start, size, dtype = self._tables[name]
        step = width * np.dtype(dtype).itemsize + _ROW_CHECKSUM
        if not 0 <= min(rows) <= max(rows) < size // step:
            raise IndexError(f"{name} has only {size // step} rows.")
        found = [
            self._checked(os.pread(self._descriptor, step, start + row * step)) for row in rows
        ]
        return np.frombuffer(b"".join(found), dtype).reshape(-1, width)

    def _checked(self, row: bytes) -> bytes:
        values = row[:-_ROW_CHECKSUM]
        if zlib.crc32(values).to_bytes(_ROW_CHECKSUM, "little") != row[-_ROW_CHECKSUM:]:
            self._path.unlink(missing_ok=True)
            raise OSError(f"{self._path} is damaged. Restart the engine, and it is packed again.")
        return values

    def _read_index(self) -> tuple[dict[str, Any], int]:
        """With where it starts."""
        end = len(self._mapping) - _FOOTER.size
        length, checksum = _FOOTER.unpack(self._mapping[end:]) if end > 0 else (0, 0)
        if not 0 < length <= end or zlib.crc32(self._mapping[end - length : end]) != checksum:
            raise ValueError("its index is damaged, or is that of an earlier version")
        return json.loads(self._mapping[end - length : end]), end - length


def _checksum(mapping: mmap.mmap, tables: Entries, size: int) -> int:
    """Of all but the tables: a CRC of each page's sum, which is as quick as memory is.

    It reads through the mapping, which brings the file in as huge pages, and drops them as it goes,
    so that only what the kernels then read is resident.
    """
    gaps = sorted((start, padded(start + length)) for start, length, _ in tables.values())
    checksum, begin = 0, 0
    for end, resume in [*gaps, (size, size)]:
        for start in range(begin, end, _STRETCH):
            stop = min(start + _STRETCH, end)
            words = np.frombuffer(mapping, np.uint64, (stop - start) // 8, start)
            sums = np.add.reduceat(words, np.arange(0, len(words), _PAGE_WORDS))
            checksum = zlib.crc32(sums.data, checksum)
            page = start // mmap.PAGESIZE * mmap.PAGESIZE
            mapping.madvise(mmap.MADV_DONTNEED, page, stop - page)
        begin = resume
    return checksum


@contextmanager
def writing(path: Path, fingerprint: str) -> Iterator[Writer]:
    with path.open("w+b") as file:
        yield (writer := Writer(file))
        writer.finish(fingerprint)


def open_or_build(path: Path, fingerprint: str, build: Callable[[Path], None]) -> WeightArchive:
    """`build` writes an archive to the path it is given. Engines that start together build once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if path.exists():
            try:
                return WeightArchive(path, fingerprint)
            except ValueError as reason:
                logger.info("Not using %s: %s.", path, reason)
        partial = path.with_name(f"{path.name}.partial")
        try:
            build(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return WeightArchive(path, fingerprint)
