"""The records that each part of an .xlsb file is a row of."""

import struct
from collections.abc import Iterator, Sequence

from retrieval.reading.formats.package import Package
from retrieval.reading.formats.sheets.areas import Area
from retrieval.reading.formats.sheets.styles import PLAIN, Font, Text, with_runs
from retrieval.reading.formats.sheets.workbook import Span

_CHUNK = 1 << 20
_LONGEST_HEAD = 6
_NO_STRING = 0xFFFFFFFF


def records(package: Package, part: str, span: Span = (0, 0)) -> Iterator[tuple[int, bytes]]:
    """Each one's type and content. Type and size come first, at seven bits to a byte."""
    with package.open(part) as file:
        data, place = b"", 0
        while True:
            if len(data) - place < _LONGEST_HEAD:
                share = file.tell() / max(package.size(part), 1)
                package.source.report(span[0] + (span[1] - span[0]) * share)
                data, place = data[place:] + file.read(_CHUNK), 0
                if not data:
                    return
            kind, size = data[place], data[place + 1]
            if kind | size < 0x80:
                place += 2
            else:
                kind, place = _number(data, place)
                size, place = _number(data, place)
            if place + size > len(data):
                data, place = data[place:] + file.read(place + size - len(data)), 0
                if size > len(data):
                    raise EOFError("A record is cut short.")
            yield kind, data[place : place + size]
            place += size


def integer(data: bytes, place: int = 0) -> int:
    return int.from_bytes(data[place : place + 4], "little")


def area(data: bytes, place: int = 0) -> Area:
    return Area(*struct.unpack_from("<4I", data, place))


def string(data: bytes, place: int = 0) -> tuple[str, int]:
    """With the place after it."""
    length = integer(data, place)
    end = place + 4 + (0 if length == _NO_STRING else 2 * length)
    return data[place + 4 : end].decode("utf-16-le", "replace"), end


def rich_string(data: bytes, fonts: Sequence[Font]) -> Text:
    text, end = string(data, 1)
    if not data[0] & 1:
        return text
    runs = struct.iter_unpack("<HH", data[end + 4 : end + 4 + 4 * integer(data, end)])
    return with_runs(text, [(at, fonts[font] if font < len(fonts) else PLAIN) for at, font in runs])


def _number(data: bytes, place: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data[place : place + 4]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, place + count + 1
    raise EOFError("A record's head has no end.")
