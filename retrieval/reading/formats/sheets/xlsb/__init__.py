"""Excel's binary workbooks. The libraries that read them give neither formats nor hidden rows."""

import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from xlrd.sheet import unpack_RK

from retrieval.reading.formats.number_formats.codes import BUILT_IN, GENERAL
from retrieval.reading.formats.package import Package
from retrieval.reading.formats.sheets import floating, formula_tokens, grid
from retrieval.reading.formats.sheets.sheet import StoredRow
from retrieval.reading.formats.sheets.styles import ERRORS, PLAIN, Font, Style, Styles, Text, font
from retrieval.reading.formats.sheets.workbook import SharedStrings, Span, Tab, read_sheets
from retrieval.reading.formats.sheets.xlsb.layout import FORMULA_START, NUMBER_FORMULA, Layout
from retrieval.reading.formats.sheets.xlsb.records import integer, records, rich_string, string
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Part

_ROW, _BLANK, _SHORT_NUMBER, _ERROR, _TRUTH, _NUMBER, _STRING, _SHARED_STRING = range(8)
_STRING_FORMULA, _TRUTH_FORMULA, _ERROR_FORMULA, _RICH_STRING = 8, 10, 11, 62
_NEXT_CELLS = range(12, 19)
"""The same as 1 to 7, for a cell that has no column because it follows the last."""
_STRING_ITEM, _FONT, _FORMAT, _STYLE, _PROPERTIES, _TAB, _CELL_STYLES = (
    19,
    43,
    44,
    47,
    153,
    156,
    617,
)
_LINKED_SHEET, _LINKED_ROW = 363, 366
_CHANGE, _CHANGED_STRIKE, _CHANGED_PATTERN = 507, 29, 38


def read(package: Package, main: str) -> Iterator[Part]:
    tabs, from_1904 = [], False
    for kind, data in records(package, main):
        if kind == _PROPERTIES:
            from_1904 = bool(data[0] & 1)
        elif kind == _TAB:
            link, end = string(data, 8)
            tabs.append(Tab(string(data, end)[0], link, is_hidden=integer(data) > 0))
    for part in package.linked(main, "externalLink"):
        for kinds in pairwise(kind for kind, _ in records(package, part)):
            if kinds == (_LINKED_SHEET, _LINKED_ROW):
                package.source.omit(Omitted.HIDDEN_COPY)
    fonts, styles, changes = _styles(package, main)
    texts = (
        rich_string(data, fonts)
        for part in package.linked(main, "sharedStrings")
        for kind, data in records(package, part)
        if kind == _STRING_ITEM
    )
    with tempfile.TemporaryFile() as file:
        strings = SharedStrings(texts, file)
        book = _Book(package, fonts, changes, Styles(package.source, styles, from_1904), strings)
        yield from read_sheets(package, main, tabs, book.sheet)


def _styles(package: Package, main: str) -> tuple[list[Font], list[Style], list[Style]]:
    """The fonts, the styles of cells, and what conditional formats apply."""
    changes: list[Style] = []
    patterns = dict(BUILT_IN)
    fonts: list[Font] = []
    styles: list[Style] = []
    for part in package.linked(main, "styles"):
        for kind, data in records(package, part):
            if kind == _FORMAT:
                patterns[int.from_bytes(data[:2], "little")] = string(data, 2)[0]
            elif kind == _FONT:
                fonts.append(font(string(data, 21)[0], data[6], bool(data[2] & 0x08)))
            elif kind == _CELL_STYLES:  # those before it were the named styles
                styles.clear()
            elif kind == _CHANGE:
                changes.append(_change(data))
            elif kind == _STYLE:
                pattern, own = struct.unpack_from("<HH", data, 2)
                styles.append(
                    Style(patterns.get(pattern, GENERAL), fonts[own] if own < len(fonts) else PLAIN)
                )
    return fonts, styles, changes


def _change(data: bytes) -> Style:
    properties, place = {}, 6
    while place + 4 <= len(data):
        kind, size = struct.unpack_from("<HH", data, place)
        properties[kind] = data[place + 4 : place + size]
        place += max(size, 4)
    pattern = properties.get(_CHANGED_PATTERN, b"")[2:].decode("utf-16-le", "replace")
    return Style(pattern, Font(is_struck=any(properties.get(_CHANGED_STRIKE, b""))))


@dataclass(frozen=True)
class _Book:
    package: Package
    fonts: list[Font]
    changes: list[Style]
    styles: Styles
    strings: SharedStrings

    def sheet(self, part: str, span: Span) -> Iterator[Part]:
        layout = Layout(self.package, part, self.fonts, self.changes)
        shapes = floating.read(self.package, part, layout.sheet)
        return grid.read(self.package.source, layout.sheet, self._rows(part, span, layout), shapes)

    def _rows(self, part: str, span: Span, layout: Layout) -> Iterator[StoredRow]:
        row, column = None, -1
        for kind, data in records(self.package, part, span):
            if kind == _ROW:
                if row:
                    yield row
                place, _, height, flags = struct.unpack_from("<IIHH", data)
                is_hidden = bool(flags & 0x1000 or (flags & 0x2000 and not height))
                row, column = StoredRow(place, {}, is_hidden), -1
            elif row and (kind < _NEXT_CELLS.stop or kind == _RICH_STRING):
                if kind in _NEXT_CELLS:
                    column, rest = column + 1, data
                    value = self._value(kind - _NEXT_CELLS.start + _BLANK, rest[4:])
                else:
                    column, rest = integer(data), data[4:]
                    value = self._value(kind, rest[4:])
                is_total = kind == NUMBER_FORMULA and _is_total(data, layout, row.place, column)
                if cell := self.styles.cell(value, integer(rest) & 0xFFFFFF, is_total):
                    row.cells[column] = cell
        if row:
            yield row

    def _value(self, kind: int, data: bytes) -> Text | float | bool:
        if kind == _SHARED_STRING:
            return self.strings[integer(data)]
        if kind == _SHORT_NUMBER:
            return float(unpack_RK(data[:4]))
        if kind in (_NUMBER, NUMBER_FORMULA):
            return float(struct.unpack_from("<d", data)[0])
        if kind in (_STRING, _STRING_FORMULA):
            return string(data)[0]
        if kind in (_TRUTH, _TRUTH_FORMULA):
            return bool(data[0])
        if kind in (_ERROR, _ERROR_FORMULA):
            return ERRORS.get(data[0], "#N/A")
        return rich_string(data, self.fonts) if kind == _RICH_STRING else ""


def _is_total(data: bytes, layout: Layout, row: int, column: int) -> bool:
    formula = data[FORMULA_START:]
    tokens = layout.shared_formulas.get(formula) or formula[4 : 4 + integer(formula)]
    return formula_tokens.XLSB.is_total(tokens, row, column)
