"""The records of an .xls file, for what xlrd passes over."""

import struct
from collections.abc import Iterator

from retrieval.reading.formats.ole.records import integer

CONTINUE, NAME, NOTE, OBJECT, DRAWING, TEXT = 0x3C, 0x18, 0x1C, 0x5D, 0xEC, 0x1B6
CONDITIONS, CONDITION = 0x1B0, 0x1B1
BOOK, SHEETS = 0x1AE, 0x17
"""The books that formulas refer to, this one among them, and the sheets in those."""

_START, _END = 0x809, 0x0A  # of a sheet, or of a chart within one
_STRINGS, _STRING_CELL = 0xFC, 0xFD
_LINK, _OTHER_NAME = 0x1B8, 0x23
_NOT_FOR_XLRD = {
    NAME,
    NOTE,
    OBJECT,
    DRAWING,
    TEXT,
    _LINK,
    CONDITIONS,
    CONDITION,
    BOOK,
    SHEETS,
    _OTHER_NAME,
}
_HEAD = struct.Struct("<HH")


def records(stream: bytes, place: int) -> Iterator[tuple[int, bytes, int]]:
    """Each one's type, content and depth, up to the end of what starts at `place`."""
    depth = 0
    while place + _HEAD.size <= len(stream):
        kind, size = _HEAD.unpack_from(stream, place)
        place += _HEAD.size + size
        depth += kind == _START
        yield kind, stream[place - size : place], depth
        depth -= kind == _END
        if depth <= 0:
            return


def for_xlrd(stream: bytes) -> bytes:
    """xlrd refuses a whole file for a small flaw in a link, a name or a shape, none of which it
    is asked for, and for a wrong count of strings. Both are common in files that Excel opens.
    """
    mended = bytearray(stream)
    place = strings = 0
    count_at = None
    while place + _HEAD.size <= len(stream):
        kind, size = _HEAD.unpack_from(stream, place)
        if kind == _STRING_CELL:
            strings = max(strings, integer(stream, place + 10) + 1)
        elif kind == _STRINGS:
            count_at = count_at or place + 8
        elif kind in _NOT_FOR_XLRD:
            _HEAD.pack_into(mended, place, 0xFFFF, size)
        place += _HEAD.size + size
    if count_at:
        struct.pack_into("<I", mended, count_at, strings)
    return bytes(mended)


def short(data: bytes, place: int = 0) -> int:
    return integer(data, place, 2)


def characters(data: bytes, place: int, length: int, encoding: str | None = None) -> str:
    """Before Excel 97 they have the book's `encoding`. Since then a byte tells their width."""
    if encoding:
        return data[place : place + length].decode(encoding, "replace")
    is_wide = short(data, place) & 1
    content = data[place + 1 : place + 1 + (length << is_wide)]
    return content.decode("utf-16-le" if is_wide else "latin-1", "replace")
