"""A folder of streams in an OLE file."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

from olefile import ENDOFCHAIN, FATSECT, FREESECT, MAGIC, NOSTREAM, STGTY_STORAGE

Tree = Mapping[str, "bytes | Tree"]

_SECTOR = 4096  # with which the header alone can list the allocation table of 450 MB
_SMALL_SECTOR = 64
_ENTRY = struct.Struct("<64sHBB3I36xIQ")


class Storage(Tree):
    """Names are compared without case, as Windows does."""

    def __init__(self, file: Any, entry: Any) -> None:
        self._file = file
        self._entries = entry.kids_dict

    def __contains__(self, name: object) -> bool:
        return str(name).lower() in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(entry.name for entry in self._entries.values()))

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, name: str) -> "bytes | Storage":
        return self.folder(name) or self.stream(name)

    def stream(self, name: str) -> bytes:
        """Empty if there is none."""
        entry = self._entries.get(name.lower())
        if entry is None or not entry.size:
            return b""
        # `openstream` searches each folder from its start, which is quadratic in a large one.
        content: bytes = self._file._open(entry.isectStart, entry.size).getvalue()
        return content

    def folder(self, name: str) -> "Storage | None":
        entry = self._entries.get(name.lower())
        return Storage(self._file, entry) if entry and entry.entry_type == STGTY_STORAGE else None


class _Sectors:
    def __init__(self, size: int) -> None:
        self._size = size
        self.content = bytearray()
        self.following: list[int] = []

    def add(self, data: bytes | bytearray) -> int:
        if not data:
            return int(ENDOFCHAIN)
        first = len(self.following)
        self.content += data + bytes(-len(data) % self._size)
        self.following += [*range(first + 1, len(self.content) // self._size), ENDOFCHAIN]
        return first

    def table(self) -> bytes:
        unused = [FREESECT] * (-len(self.following) % (_SECTOR // 4))
        return struct.pack(f"<{len(self.following) + len(unused)}I", *self.following, *unused)


def as_file(tree: Tree) -> bytes:
    """An embedded file is only a folder, readers take files, and olefile cannot make one."""
    large, small = _Sectors(_SECTOR), _Sectors(_SMALL_SECTOR)
    entries = [b""]

    def entry(name: str, kind: int, *numbers: int) -> bytes:
        stored = f"{name}\0".encode("utf-16-le")
        return _ENTRY.pack(stored, len(stored), kind, 1, *numbers)

    def add(folder: Tree, names: list[str] | None = None) -> int:
        """A folder's entries form a search tree."""
        if names is None:
            names = sorted(folder, key=lambda name: (len(name), name.upper()))
        if not names:
            return int(NOSTREAM)
        middle = len(names) // 2
        name, sides = names[middle], (add(folder, names[:middle]), add(folder, names[middle + 1 :]))
        if isinstance(item := folder[name], bytes):
            first = (small if len(item) < _SECTOR else large).add(item)
            entries.append(entry(name, 2, *sides, NOSTREAM, first, len(item)))
        else:
            entries.append(entry(name, 1, *sides, add(item), 0, 0))
        return len(entries) - 1

    top = add(tree)
    place = large.add(small.content), len(small.content)
    entries[0] = entry("Root Entry", 5, NOSTREAM, NOSTREAM, top, *place)
    small_table = large.add(small.table()), len(small.table()) // _SECTOR
    directory = large.add(b"".join(entries))
    used = len(large.following)
    tables = range(used, used + used // (_SECTOR // 4 - 1) + 1)
    large.following += [FATSECT] * len(tables)
    header = struct.pack(
        "<8s16x5H6x9I109I",
        *(MAGIC, 0x3E, 4, 0xFFFE, 12, 6),
        *(used - directory, len(tables), directory, 0, _SECTOR, *small_table, ENDOFCHAIN, 0),
        *(*tables, *[FREESECT] * (109 - len(tables))),
    )
    return b"".join([header.ljust(_SECTOR, b"\0"), large.content, large.table()])
