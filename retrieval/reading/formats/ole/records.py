"""The nested records in which Office keeps drawings, and PowerPoint everything."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

_HEADER = struct.Struct("<HHI")


def integer(data: bytes | memoryview, at: int = 0, size: int = 4, *, signed: bool = False) -> int:
    """Zero beyond the end, since older programs write shorter structures."""
    return int.from_bytes(data[at : at + size], "little", signed=signed)


def wide(data: bytes | memoryview) -> str:
    return str(data, "utf-16-le", "replace").partition("\0")[0]


@dataclass(frozen=True, slots=True)
class Record:
    kind: int
    instance: int
    body: memoryview

    def children(self, *kinds: int) -> Iterator["Record"]:
        return (each for each in records(self.body) if not kinds or each.kind in kinds)

    def descendants(self, *path: int) -> Iterator["Record"]:
        for child in self.children(path[0]):
            yield from child.descendants(*path[1:]) if path[1:] else [child]

    def find(self, *path: int) -> "Record":
        return next(self.descendants(*path), MISSING)


MISSING = Record(0, 0, memoryview(b""))


def records(data: bytes | memoryview, at: int = 0) -> Iterator[Record]:
    view = memoryview(data)
    while at + _HEADER.size <= len(view):
        flags, kind, size = _HEADER.unpack_from(view, at)
        at += _HEADER.size + size
        yield Record(kind, flags >> 4, view[at - size : at])


def record_at(data: bytes | memoryview, at: int) -> Record:
    return next(records(data, at), MISSING)
