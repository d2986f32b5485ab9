"""A chart's titles and series. It keeps its own values only if its cells are not in the file."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from retrieval.reading.formats import number_formats
from retrieval.reading.formats.drawings.charts import tables
from retrieval.reading.formats.drawings.series import Points, Series
from retrieval.reading.formats.number_formats.codes import GENERAL
from retrieval.reading.formats.ole.xls.records import characters, short
from retrieval.reading.formats.sheets.areas import Area
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part, Source
from retrieval.tables.cells import text_of

_SERIES, _CAPTION, _WORDS, _ROLE, _REFERENCE = 0x1003, 0x1025, 0x100D, 0x1027, 0x1051
_SCATTER, _DERIVED, _CACHE = 0x101B, 0x104A, 0x1065
CACHED = _NUMBER, _LABEL = 0x203, 0x204
_NAME, _VALUES, _CATEGORIES, _SIZES = range(4)
_ROLES = {1: "Chart: ", 2: "Value axis: ", 3: "Category axis: "}
_CELL, _RANGE = 0x1A, 0x1B  # tokens, without their class

ReadCells = Callable[[int, Area], list[Points]]
"""Takes a reference's number for its sheet. Gives each column, or each row of a wide area."""


@dataclass
class _Item:
    """A series or a caption."""

    is_series: bool = False
    role: str = ""
    words: str = ""
    references: dict[int, bytes] = field(default_factory=dict)
    cached: dict[int, Points] = field(default_factory=dict)


class Chart:
    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding
        self._items = [_Item()]
        self._across = "Category"
        self._series_by_number: list[_Item] = []
        self._cache = _VALUES

    def add(self, kind: int, data: bytes) -> None:
        last = self._items[-1]
        if kind in (_SERIES, _CAPTION):
            self._items.append(_Item(is_series=kind == _SERIES))
            self._series_by_number += self._items[-1:] * (kind == _SERIES)
        elif kind == _WORDS:
            last.words = characters(data, 3, data[2], self._encoding)
        elif kind == _ROLE:
            last.role = _ROLES.get(short(data), "")
        elif kind == _REFERENCE and not self._encoding:
            last.references[data[0]] = data[8 : 8 + short(data, 6)]
        elif kind == _DERIVED:  # a trend line, or error bars
            last.is_series = False
        elif kind == _SCATTER:
            self._across = "X"
        elif kind == _CACHE:
            self._cache = short(data)
        elif kind in CACHED and short(data, 2) < len(self._series_by_number):
            points = self._series_by_number[short(data, 2)].cached.setdefault(self._cache, {})
            points[short(data)] = (
                number_formats.cell(struct.unpack_from("<d", data, 6)[0], GENERAL)
                if kind == _NUMBER
                else characters(data, 8, short(data, 6), self._encoding)
            )

    def parts(self, source: Source, read_cells: ReadCells) -> Iterator[Part]:
        captions = (
            each.role + each.words for each in self._items if each.words and not each.is_series
        )
        yield from map(Paragraph, dict.fromkeys(captions))
        series = [self._series(each, read_cells) for each in self._items if each.is_series]
        if not series or not all(each.is_cached for each in series):
            source.omit(Omitted.CHART)
        yield from tables([each for each in series if each.is_cached])

    def _series(self, item: _Item, read_cells: ReadCells) -> Series:
        found = {key: _cells(tokens, read_cells) for key, tokens in item.references.items()}
        found |= {key: [points] for key, points in item.cached.items() if not found.get(key)}
        named = (text_of(cell) for line in found.get(_NAME, ()) for cell in line.values())
        name = item.words or " ".join(named) or "Value"
        columns = [(name, (found.get(_VALUES) or [{}])[0])]
        columns += [(f"{name} (size)", line) for line in found.get(_SIZES, ())]
        return Series(self._across, found.get(_CATEGORIES, ()), columns, bool(found.get(_VALUES)))


def _cells(tokens: bytes, read_cells: ReadCells) -> list[Points]:
    """Nothing for a name, a list of constants, or several areas."""
    if len(tokens) == 7 and tokens[0] & 0x1F == _CELL:
        sheet, top, left = struct.unpack("<3H", tokens[1:])
        return read_cells(sheet, Area(top, top, left & 0xFF, left & 0xFF))
    if len(tokens) == 11 and tokens[0] & 0x1F == _RANGE:
        sheet, top, bottom, left, right = struct.unpack("<5H", tokens[1:])
        return read_cells(sheet, Area(top, bottom, left & 0xFF, right & 0xFF))
    return []
