"""A folder of streams in an OLE file."""

from collections.abc import Iterator
from typing import Any


class Storage:
    """Names are compared without case, as Windows does."""

    def __init__(self, file: Any, entry: Any) -> None:
        self._file = file
        self._entries = entry.kids_dict

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries

    def __iter__(self) -> Iterator[str]:
        return (entry.name for entry in self._entries.values())

    def stream(self, name: str) -> bytes:
        """Empty if there is none."""
        entry = self._entries.get(name.lower())
        if entry is None or not entry.size:
            return b""
        # `openstream` searches each folder from its start, which is quadratic in a large one.
        content: bytes = self._file._open(entry.isectStart, entry.size).getvalue()
        return content

    def folder(self, name: str) -> "Storage":
        return Storage(self._file, self._entries[name.lower()])
