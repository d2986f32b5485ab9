"""The charts of Microsoft Graph, which old documents and slides embed. Each has its own sheet."""

import struct
from bisect import bisect_right
from collections.abc import Iterator

from retrieval.reading.formats import number_formats
from retrieval.reading.formats.number_formats.codes import BUILT_IN, GENERAL
from retrieval.reading.formats.ole.xls.records import characters, records, short
from retrieval.reading.limits import UnreadableError
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Paragraph, Part, Row, Source
from retrieval.tables.cells import Cell, text_of

_VERSION = b"\x80\x06"
_NUMBER, _LABEL, _DATES_FROM_1904, _SHEET, _FORMAT = 0x3, 0x4, 0x22, 0x85, 0x41E
_CAPTION, _SHOWN_ROWS, _SHOWN_COLUMNS = 0x100D, 0x1053, 0x1054
_MOST_PLACES = 1_000_000


def is_chart(stream: bytes) -> bool:
    return stream[4:6] == _VERSION


def read(source: Source, stream: bytes) -> Iterator[Part]:
    head = [(kind, data) for kind, data, _ in records(stream, 0)]
    formats = BUILT_IN | {
        short(data): characters(data, 4, short(data, 2)) for kind, data in head if kind == _FORMAT
    }
    settings = dict(head)
    from_1904 = bool(short(settings.get(_DATES_FROM_1904, b"")))
    cells: dict[tuple[int, int], str | Cell] = {}
    captions = []
    bounds: dict[int, list[int]] = {}
    for kind, data, _ in records(stream, int.from_bytes(settings[_SHEET][:4], "little")):
        place = short(data), short(data, 2)
        if kind == _NUMBER:
            pattern, value = struct.unpack_from("<Hd", data, 5)
            cells[place] = number_formats.cell(value, formats.get(pattern, GENERAL), from_1904)
        elif kind == _LABEL:
            cells[place] = characters(data, 8, data[7])
        elif kind == _CAPTION:
            captions.append(characters(data, 3, data[2]))
        elif kind in (_SHOWN_ROWS, _SHOWN_COLUMNS):
            bounds[kind] = [short(data, at) for at in range(0, len(data), 2)]
    rows, columns = ({place[axis] for place in cells} for axis in (0, 1))
    shown_rows = _shown(rows, bounds.get(_SHOWN_ROWS))
    shown_columns = _shown(columns, bounds.get(_SHOWN_COLUMNS))
    if len(shown_rows) * len(shown_columns) > _MOST_PLACES:
        raise UnreadableError("too_large", f"This chart has over {_MOST_PLACES:,} values.")
    source.omit(Omitted.HIDDEN_ROW, len(rows) - len(shown_rows))
    source.omit(Omitted.HIDDEN_COLUMN, len(columns) - len(shown_columns))
    labels = set(map(text_of, cells.values()))
    yield Paragraph("\n".join(each for each in dict.fromkeys(captions) if each not in labels))
    for row in shown_rows:
        yield Row([cells.get((row, column), "") for column in shown_columns], is_header=not row)
    yield END_OF_TABLE


def _shown(lines: set[int], bounds: list[int] | None) -> list[int]:
    """The bounds are by turns where lines begin to be in the chart, and where they cease to."""
    return sorted(line for line in lines if not (bounds and line) or bisect_right(bounds, line) % 2)
