"""The streams of a Word 97 file, and the tables in them that its header lists."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate, pairwise

from retrieval.reading.formats.ole.records import integer
from retrieval.reading.formats.ole.storage import Storage
from retrieval.reading.limits import UnreadableError, damaged, locked

_FIRST_VERSION = 106  # all later ones than Word 95's have the same layout
_ENCRYPTED, _SECOND_TABLE = 0x100, 0x200
_ONE_BYTE = 1 << 30
_WINDOWS = {code: bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(128, 160)}


class Table(IntEnum):
    STYLES = 1
    FOOTNOTE_MARKS = 2
    FOOTNOTES = 3
    COMMENT_MARKS = 4
    COMMENTS = 5
    SECTIONS = 6
    MARGINS = 11
    CHARACTER_PAGES = 12
    PARAGRAPH_PAGES = 13
    FONTS = 15
    SETTINGS = 31
    PIECES = 33
    COMMENT_AUTHORS = 36
    ANCHORS = 40
    MARGIN_ANCHORS = 41
    ENDNOTE_MARKS = 46
    ENDNOTES = 47
    DRAWINGS = 50
    TEXT_BOXES = 56
    MARGIN_TEXT_BOXES = 58
    LISTS = 73
    LIST_USES = 74


class Zone(IntEnum):
    """The text is all one string, in this order."""

    BODY = 0
    FOOTNOTES = 1
    MARGINS = 2
    COMMENTS = 4
    ENDNOTES = 5
    TEXT_BOXES = 6
    MARGIN_TEXT_BOXES = 7


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of the text. A fast save appends new ones, and leaves deleted text in the file."""

    start: int
    end: int
    offset: int
    width: int
    change: int
    """To its formatting: one short instruction, or the number of a list of them."""


class File:
    def __init__(self, storage: Storage) -> None:
        self.main = storage.stream("WordDocument")
        flags = integer(self.main, 10, 2)
        if flags & _ENCRYPTED:
            raise locked("Word file")
        if 0 < integer(self.main, 2, 2) < _FIRST_VERSION:
            raise UnreadableError(
                "unsupported", "This file is from Word 95 or earlier. Save it as .docx or PDF."
            )
        self.is_english = integer(self.main, 6, 2) & 0x3FF == 9  # of any country
        self.data = memoryview(storage.stream("Data"))
        self._tables = memoryview(storage.stream("1Table" if flags & _SECOND_TABLE else "0Table"))
        self._starts = [0, *accumulate(struct.unpack_from("<8I", self.main, 76))]
        self.changes: list[bytes] = []
        self._pieces = list(self._read_pieces())
        self._ends = [piece.end for piece in self._pieces]
        if not self._pieces or not self._starts[1] <= self._ends[-1] <= len(self.main):
            raise damaged("Word file")
        self.text = "".join(map(self._units, self._pieces))
        """A character for each UTF-16 code unit, which is what positions count."""

    def zone(self, zone: Zone) -> range:
        return range(self._starts[zone], min(self._starts[zone + 1], len(self.text)))

    def table(self, which: Table, *, with_rest: bool = False) -> memoryview:
        start, size = struct.unpack_from("<II", self.main, 154 + 8 * which)
        return self._tables[start : None if with_rest and size else start + size]

    def entries(self, which: Table, size: int = 0) -> list[tuple[int, int, memoryview]]:
        return _entries(self.table(which), size)

    def stories(self, which: Table, zone: Zone, size: int = 0) -> list[range]:
        """They never overlap, so that no file can multiply its own size."""
        whole, found, reached = self.zone(zone), [], 0
        for start, end, _ in self.entries(which, size):
            found.append(whole[max(start, reached) : end])
            reached = max(reached, end)
        return found

    def piece_at(self, position: int) -> Piece:
        return self._pieces[bisect_right(self._ends, position)]

    def _read_pieces(self) -> Iterator[Piece]:
        table, at = self.table(Table.PIECES), 0
        while integer(table, at, 1) == 1:
            end = at + 3 + integer(table, at + 1, 2)
            self.changes.append(bytes(table[at + 3 : end]))
            at = end
        for start, end, entry in _entries(table[at + 5 : at + 5 + integer(table, at + 1)], 8):
            if end < start:
                raise damaged("Word file")
            offset, change = integer(entry, 2), integer(entry, 6, 2)
            if offset & _ONE_BYTE:
                yield Piece(start, end, (offset ^ _ONE_BYTE) // 2, 1, change)
            else:
                yield Piece(start, end, offset, 2, change)

    def _units(self, piece: Piece) -> str:
        count = piece.end - piece.start
        if piece.width == 2:
            return "".join(map(chr, struct.unpack_from(f"<{count}H", self.main, piece.offset)))
        (stored,) = struct.unpack_from(f"{count}s", self.main, piece.offset)
        return str(stored, "latin-1").translate(_WINDOWS)


def counted_string(data: memoryview, at: int) -> tuple[str, int]:
    """Also gives the position after it."""
    end = at + 2 + 2 * integer(data, at, 2)
    return str(data[at + 2 : end], "utf-16-le", "replace"), end


def _entries(table: memoryview, size: int) -> list[tuple[int, int, memoryview]]:
    """Such a table has positions, and then an entry for each stretch between two of them."""
    if len(table) < 4:
        return []
    count = (len(table) - 4) // (4 + size)
    rest = table[4 * count + 4 :]
    bounds = pairwise(struct.unpack_from(f"<{count + 1}I", table))
    return [(*both, rest[size * n : size * n + size]) for n, both in enumerate(bounds)]
