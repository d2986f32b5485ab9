"""A file of packed weights: aligned arrays, then a JSON index, then the index's length.

It is a cache. One that is stale, cut short or damaged is built again.
"""

import fcntl
import json
import logging
import mmap
import os
import struct
import weakref
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.cpu.memory import padded, prefer_huge_pages

logger = logging.getLogger(__name__)

_FOOTER = struct.Struct("<Q")


class Writer:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._checksum = 0
        self._arrays: dict[str, tuple[int, int, str]] = {}

    def add(self, name: str, pieces: Iterable[NDArray[Any]], *, mapped: bool = True) -> None:
        """Store pieces as one flat array. Unless `mapped`, it is read a row at a time."""
        self._write(bytes(padded(self._file.tell()) - self._file.tell()))
        start, dtype = self._file.tell(), ""
        for piece in pieces:
            dtype = piece.dtype.name
            self._write(np.ascontiguousarray(piece).data.cast("B"))
        self._arrays[name] = (start, self._file.tell() - start, dtype if mapped else f"*{dtype}")

    def finish(self, fingerprint: str) -> None:
        index = {"fingerprint": fingerprint, "checksum": self._checksum, "arrays": self._arrays}
        encoded = json.dumps(index).encode()
        self._file.write(encoded + _FOOTER.pack(len(encoded)))
        self._file.flush()
        os.fsync(self._file.fileno())
        if hasattr(os, "posix_fadvise"):  # so that they are read back in as huge pages
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def _write(self, data: bytes | memoryview) -> None:
        self._checksum = zlib.crc32(data, self._checksum)
        self._file.write(data)


class WeightArchive:
    """Raises ValueError if the file is not a whole archive with this fingerprint."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._mapping = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
        prefer_huge_pages(self._mapping)
        try:
            (length,) = _FOOTER.unpack(self._mapping[-_FOOTER.size :])
            data_bytes = len(self._mapping) - _FOOTER.size - length
            index = json.loads(self._mapping[data_bytes : -_FOOTER.size])
            stale, checksum = index["fingerprint"] != fingerprint, index["checksum"]
            self._arrays: dict[str, tuple[int, int, str]] = index["arrays"]
        except (struct.error, ValueError, KeyError, TypeError) as error:
            raise ValueError("its index is damaged") from error
        if stale:
            raise ValueError("the model or the packing has changed")
        if self._checksum(data_bytes) != checksum:
            raise ValueError("its checksum is wrong")
        self.mapped_bytes = sum(size for _, size, kind in self._arrays.values() if kind[0] != "*")

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def array(self, name: str) -> NDArray[Any]:
        start, size, dtype = self._arrays[name]
        return np.frombuffer(memoryview(self._mapping)[start : start + size], dtype)

    def rows(self, name: str, width: int, rows: Sequence[int]) -> NDArray[Any]:
        """Read rows without mapping them, so that a large table takes no resident memory."""
        start, size, dtype = self._arrays[name]
        element = np.dtype(dtype.lstrip("*"))
        step = width * element.itemsize
        if not 0 <= min(rows) <= max(rows) < size // step:
            raise IndexError(f"{name} has only {size // step} rows.")
        data = b"".join([os.pread(self._descriptor, step, start + row * step) for row in rows])
        return np.frombuffer(data, element).reshape(-1, width)

    def _checksum(self, size: int) -> int:
        # Through the mapping, which brings the file in as huge pages; dropped as it goes, so that
        # only what the kernels then read is resident.
        checksum, data = 0, memoryview(self._mapping)[:size]
        stretch = 32 << 20
        for start in range(0, size, stretch):
            checksum = zlib.crc32(data[start : start + stretch], checksum)
            self._mapping.madvise(mmap.MADV_DONTNEED, start, min(stretch, size - start))
        return checksum


def open_or_build(path: Path, fingerprint: str, build: Callable[[Writer], None]) -> WeightArchive:
    """Engines that start together build it once."""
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
            with partial.open("wb") as file:
                writer = Writer(file)
                build(writer)
                writer.finish(fingerprint)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return WeightArchive(path, fingerprint)
