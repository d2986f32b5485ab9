"""Formatting is a list of instructions. Here those of styles, pages and pieces are applied."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

from retrieval.reading.formats.ole.doc.file import File, Piece, Table, counted_string
from retrieval.reading.formats.ole.records import integer


class Code(IntEnum):
    DELETED = 0x0800
    IS_FORM = 0x0806
    IS_OBJECT = 0x080A
    JOINS_HEADING = 0x0818
    STRUCK = 0x0837
    HIDDEN = 0x083C
    IS_SPECIAL = 0x0855
    SCRIPT = 0x2A48
    DOUBLY_STRUCK = 0x2A53
    RISE = 0x4845
    CHARACTER_STYLE = 0x4A30
    ASCII_FONT = 0x4A4F
    OTHER_FONT = 0x4A51
    LOCATION = 0x6A03
    SYMBOL = 0x6A09

    IN_TABLE = 0x2416
    ENDS_ROW = 0x2417
    ENDS_INNER_CELL = 0x244B
    ENDS_INNER_ROW = 0x244C
    LIST_LEVEL = 0x260A
    OUTLINE_LEVEL = 0x2640
    DROP_CAP = 0x442C
    PARAGRAPH_STYLE = 0x4600
    LIST = 0x460B
    MORE_OF_TABLE = 0x646B
    STORED_APART = 0x6646
    TABLE_DEPTH = 0x6649
    TABS = 0xC615

    IS_HEADER_ROW = 0x3404
    CELLS = 0xD608
    MERGED_DOWN = 0xD62B

    HAS_TITLE_PAGE = 0x300A
    FOOTNOTES_RESTART = 0x303C
    ENDNOTES_RESTART = 0x303E
    FIRST_FOOTNOTE = 0x503F
    FOOTNOTE_STYLE = 0x5040
    FIRST_ENDNOTE = 0x5041
    ENDNOTE_STYLE = 0x5042


Settings = dict[int, int]

_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)  # of an operand, by the top three bits of its code
_KNOWN = frozenset(Code)
_TOGGLES = (Code.DELETED, Code.STRUCK, Code.DOUBLY_STRUCK, Code.HIDDEN)
_AS_STYLE, _AGAINST_STYLE = 0x80, 0x81
_SHORT_CODES = {
    0x0C: Code.LIST_LEVEL, 0x18: Code.IN_TABLE, 0x19: Code.ENDS_ROW, 0x41: Code.DELETED,
    0x47: Code.IS_FORM, 0x4B: Code.IS_OBJECT, 0x57: Code.STRUCK, 0x5C: Code.HIDDEN,
    0x68: Code.SCRIPT, 0x73: Code.DOUBLY_STRUCK, 0x75: Code.IS_SPECIAL, 0x78: Code.OUTLINE_LEVEL,
}  # fmt: skip
_PAGE = 512
_HEADINGS, _TITLE = range(1, 10), 62
_DEEPEST_STYLE = 30


def instructions(listed: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + 2 < len(listed):
        code = listed[at] | listed[at + 1] << 8
        at += 2
        if code == Code.CELLS:
            at, size = at + 2, max(integer(listed, at, 2) - 1, 0)
        elif code == Code.TABS and listed[at] == 255:
            removed = 1 + 4 * integer(listed, at + 1, 1)
            at, size = at + 1, removed + 1 + 3 * integer(listed, at + 1 + removed, 1)
        elif not (size := _SIZES[code >> 13]):
            at, size = at + 1, listed[at]
        if code in _KNOWN:
            yield code, listed[at : at + size]
        at += size


def applied(listed: bytes, before: Settings) -> Settings:
    after = dict(before)
    for code, operand in instructions(listed):
        value = integer(operand, signed=code == Code.RISE)
        if code in _TOGGLES and value in (_AS_STYLE, _AGAINST_STYLE):
            value = bool(before.get(code)) ^ (value == _AGAINST_STYLE)
        after[code] = value
    return after


@dataclass(frozen=True, slots=True)
class _Style:
    kind: int = 0
    """Which of Word's own styles it is, whatever its name."""
    base: int = -1
    paragraph: bytes = b""
    character: bytes = b""


class Formatting:
    def __init__(self, file: File) -> None:
        self._file = file
        self._styles = dict(_styles(file.table(Table.STYLES)))
        self._characters = _Pages(file, Table.CHARACTER_PAGES)
        self._paragraphs = _Pages(file, Table.PARAGRAPH_PAGES)
        self.of_paragraph = lru_cache(1024)(self._of_paragraph)
        self.of_run = lru_cache(1024)(self._of_run)

    def paragraph_ending_at(self, position: int) -> bytes:
        """Its instructions, beginning with the one for its style."""
        piece = self._file.piece_at(position)
        own, _ = self._paragraphs.at(piece.offset + piece.width * (position - piece.start))
        listed = struct.pack("<HH", Code.PARAGRAPH_STYLE, integer(own, 0, 2)) + own[2:]
        for code in (Code.STORED_APART, Code.MORE_OF_TABLE):
            if (at := self.of_paragraph(listed).get(code)) is not None:
                data = self._file.data
                listed += data[at + 2 : at + 2 + integer(data, at, 2)]
        return listed + self._change(piece)

    def runs(self, start: int, end: int, style: int) -> Iterator[tuple[int, int, Settings]]:
        while start < end:
            piece = self._file.piece_at(start)
            offset = piece.offset + piece.width * (start - piece.start)
            own, last = self._characters.at(offset)
            stop = min(end, piece.end, start + max((last - offset) // piece.width, 1))
            yield start, stop, self.of_run(own + self._change(piece), style)
            start = stop

    def _of_paragraph(self, listed: bytes) -> Settings:
        settings: Settings = {}
        for style in self._lineage(applied(listed, {})[Code.PARAGRAPH_STYLE]):
            settings = applied(style.paragraph, settings)
            if style.kind in (*_HEADINGS, _TITLE):
                settings[Code.OUTLINE_LEVEL] = -1 if style.kind == _TITLE else style.kind - 1
        return applied(listed, settings)

    def _of_run(self, listed: bytes, paragraph_style: int) -> Settings:
        own_style = applied(listed, {}).get(Code.CHARACTER_STYLE, -1)
        settings: Settings = {}
        for style in (*self._lineage(paragraph_style), *self._lineage(own_style)):
            settings = applied(style.character, settings)
        return applied(listed, settings)

    def _lineage(self, number: int) -> list[_Style]:
        """The most general comes first."""
        numbers: list[int] = []
        while number in self._styles and number not in numbers and len(numbers) < _DEEPEST_STYLE:
            numbers.append(number)
            number = self._styles[number].base
        return [self._styles[each] for each in reversed(numbers)]

    def _change(self, piece: Piece) -> bytes:
        number, is_list = divmod(piece.change, 2)
        if is_list:
            return b"".join(self._file.changes[number : number + 1])
        code = _SHORT_CODES.get(number & 0x7F)
        return struct.pack("<HB", code, number >> 7) if code else b""


class _Pages:
    """They give the instructions for each stretch of bytes in the main stream."""

    def __init__(self, file: File, which: Table) -> None:
        stretches = []
        for number in {integer(entry) & 0x3FFFFF for _, _, entry in file.entries(which, 4)}:
            page = file.main[_PAGE * number : _PAGE * (number + 1)]
            count = page[_PAGE - 1]
            for index, bounds in enumerate(pairwise(struct.unpack_from(f"<{count + 1}I", page))):
                stretches.append((*bounds, _listed(page, 4 * count + 4, index, which)))
        self._stretches = sorted(stretches)
        self._ends = [end for _, end, _ in self._stretches]
        self._size = len(file.main)

    def at(self, offset: int) -> tuple[bytes, int]:
        """Also says where they cease to hold."""
        index = bisect_right(self._ends, offset)
        if index == len(self._ends):
            return b"", self._size
        start, end, listed = self._stretches[index]
        return (listed, end) if start <= offset else (b"", start)


def _listed(page: bytes, pointers: int, index: int, which: Table) -> bytes:
    is_paragraph = which is Table.PARAGRAPH_PAGES
    if not (at := 2 * page[pointers + index * (13 if is_paragraph else 1)]):
        return b""
    if not is_paragraph:
        return page[at + 1 : at + 1 + page[at]]
    return (
        page[at + 1 : at + 2 * page[at]] if page[at] else page[at + 2 : at + 2 + 2 * page[at + 1]]
    )


def _styles(sheet: memoryview) -> Iterator[tuple[int, _Style]]:
    at = 2 + integer(sheet, 0, 2)
    for number in range(integer(sheet, 2, 2)):
        entry = sheet[at + 2 : at + 2 + integer(sheet, at, 2)]
        at += 2 + len(entry)
        base, kind = divmod(integer(entry, 2, 2), 16)
        if kind not in (1, 2):  # of paragraphs, and of characters
            continue
        place, lists = counted_string(entry, integer(sheet, 4, 2))[1] + 2, []
        for _ in range(3 - kind):
            size = integer(entry, place, 2)
            lists.append(bytes(entry[place + 2 : place + 2 + size]))
            place += 2 + size + size % 2
        paragraph = lists[0][2:] if kind == 1 else b""
        yield number, _Style(integer(entry, 0, 2) & 0xFFF, base, paragraph, lists[-1])
