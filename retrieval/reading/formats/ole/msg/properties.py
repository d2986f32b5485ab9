"""The properties of an Outlook item, of a recipient or of an attachment, as [MS-OXMSG] has them."""

import io
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

from retrieval.reading.encodings import decode, encoding_of
from retrieval.reading.formats.ole.records import integer, wide
from retrieval.reading.formats.ole.storage import Storage

PROPERTIES = "__properties_version1.0"
OF_FILE, OF_ATTACHED_ITEM, OF_PART = 32, 24, 8
"""How many bytes come before the table of properties."""

_ENTRY = struct.Struct("<2xH4xQ")
_CODE_PAGE, _INTERNET_CODE_PAGE = 0x3FFD, 0x3FDE
_WINDOWS_PAGES = (874, 932, 936, 949, 950, *range(1250, 1259))
_FIRST_NAMED = 0x8000
_EPOCH = datetime(1601, 1, 1, tzinfo=UTC)
_NEVER = (datetime(4500, 1, 1, tzinfo=UTC) - _EPOCH).total_seconds()  # how Outlook says "none"


class Properties:
    def __init__(self, storage: Storage, header: int, parent: "Properties | None" = None) -> None:
        self.storage = storage
        table = storage.stream(PROPERTIES)[header:]
        self._numbers: dict[int, int] = dict(_ENTRY.iter_unpack(table[: len(table) // 16 * 16]))
        self.named: dict[int, int] = parent.named if parent else _named(storage)
        """Each file gives its own numbers to the properties of meetings, tasks and contacts."""
        self._encoding: str | None = (
            parent._encoding if parent and header == OF_PART else self._find_encoding()
        )

    def number(self, key: int) -> int:
        return self._numbers.get(key, 0) & 0xFFFFFFFF

    def binary(self, key: int) -> bytes:
        return self._stream(key, "0102")

    def text(self, key: int) -> str:
        if stored := self._stream(key, "001F"):
            return wide(stored).replace("\r\n", "\n")
        stored = self._stream(key, "001E").rstrip(b"\0")
        return decode(stored, self._encoding) if stored else ""

    def moment(self, key: int) -> str:
        seconds = self._numbers.get(key, 0) // 10_000_000
        return format_datetime(_EPOCH + timedelta(seconds=seconds)) if 0 < seconds < _NEVER else ""

    def parts(self, prefix: str) -> Iterator["Properties"]:
        for name in self.storage:
            if name.startswith(prefix) and (folder := self.storage.folder(name)):
                yield Properties(folder, OF_PART, self)

    def internet_encoding(self) -> str:
        page = self.number(_INTERNET_CODE_PAGE)
        known = {20866: "koi8-r", 50220: "iso-2022-jp", 51932: "euc-jp", 65001: "utf-8"}
        if 28591 <= page <= 28605:
            return f"iso-8859-{page - 28590}"
        return known.get(page, f"cp{page}" if page in _WINDOWS_PAGES else "")

    def _stream(self, key: int, kind: str) -> bytes:
        return self.storage.stream(f"__substg1.0_{key:04X}{kind}")

    def _find_encoding(self) -> str | None:
        """Strings are in a code page of Windows, whatever the message was sent in."""
        pages = self.number(_CODE_PAGE), self.number(_INTERNET_CODE_PAGE)
        if page := next((each for each in pages if each in _WINDOWS_PAGES), None):
            return f"cp{page}"
        strings = (self.storage.stream(name) for name in self.storage if name.endswith("001E"))
        together = b"\n".join(strings).replace(b"\0", b"")
        return None if together.isascii() else encoding_of(io.BytesIO(together))


def _named(storage: Storage) -> dict[int, int]:
    names = storage.folder("__nameid_version1.0")
    entries = names.stream("__substg1.0_00030102") if names else b""
    return {
        integer(entries, at): _FIRST_NAMED + integer(entries, at + 6, 2)
        for at in range(0, len(entries), 8)
        if not integer(entries, at + 4, 2) & 1  # the others are named by a string
    }
