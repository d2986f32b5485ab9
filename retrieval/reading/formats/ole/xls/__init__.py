"""Excel's workbooks from before 2007. xlrd reads their cells, a sheet at a time."""

import io
import struct
from collections.abc import Iterator
from typing import Any

import xlrd

from retrieval.reading.formats.number_formats.codes import BUILT_IN, GENERAL
from retrieval.reading.formats.ole.storage import Storage
from retrieval.reading.formats.ole.xls.floating import Floating
from retrieval.reading.formats.ole.xls.layout import Layout
from retrieval.reading.formats.ole.xls.records import NAME, characters, for_xlrd, records, short
from retrieval.reading.formats.sheets import grid
from retrieval.reading.formats.sheets.areas import Area
from retrieval.reading.formats.sheets.sheet import Cells, StoredRow
from retrieval.reading.formats.sheets.styles import (
    ERRORS,
    PLAIN,
    Font,
    Style,
    Styles,
    font,
    with_runs,
)
from retrieval.reading.limits import locked
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part, Source

_PASSWORD, _TAB, _FORMAT = 0x2F, 0x85, 0x41E
_WORKSHEET, _CHART, _MACROS = 0, 2, 6
_EXCEL_97 = 80
_FILTER_NAME = 0x0D


def read(source: Source, root: Storage) -> Iterator[Part]:
    stream = root.stream("Workbook") or root.stream("Book")
    head: dict[int, list[bytes]] = {_PASSWORD: [], _TAB: [], _FORMAT: [], NAME: []}
    for kind, data, _ in records(stream, 0):
        if kind in head:
            head[kind].append(data)
    if head[_PASSWORD]:
        raise locked("Excel file")
    with xlrd.open_workbook(
        file_contents=for_xlrd(stream),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        logfile=io.StringIO(),
    ) as book:
        yield from _Book(source, root, stream, book, head).read(head[_TAB])


class _Book:
    def __init__(
        self, source: Source, root: Storage, stream: bytes, book: Any, head: dict[int, list[bytes]]
    ) -> None:
        self._source = source
        self._root = root
        self._stream = stream
        self._book = book
        self._encoding = book.encoding if book.biff_version < _EXCEL_97 else None
        self._fonts = {
            index: font(each.name, each.escapement, bool(each.struck_out))
            for index, each in enumerate(book.font_list)
            if index != 4  # which the format skips
        }
        self._filtered = dict(self._filtered_areas(head[NAME]))
        declared = set(map(short, head[_FORMAT]))
        patterns = BUILT_IN | {
            key: each.format_str for key, each in book.format_map.items() if key in declared
        }
        styles = [
            Style(patterns.get(style.format_key) or GENERAL, self._font(style.font_index))
            for style in book.xf_list
        ]
        self._styles = Styles(source, styles, bool(book.datemode))

    def read(self, tabs: list[bytes]) -> Iterator[Part]:
        """xlrd lists only the worksheets among them."""
        worksheets = iter(range(self._book.nsheets))
        for number, tab in enumerate(tabs):
            start, visibility, kind, length = struct.unpack_from("<IBBB", tab)
            index = next(worksheets) if kind == _WORKSHEET else None
            self._source.report(number / len(tabs))
            if visibility & 3 and kind != _MACROS:
                self._source.omit(Omitted.HIDDEN_SHEET)
            elif kind in (_WORKSHEET, _CHART):
                name = characters(tab, 7, length, self._encoding)
                yield from grid.titled(name, self._sheet(start, number, index))
            else:
                self._source.omit(Omitted.OBJECT)

    def _font(self, index: int) -> Font:
        return self._fonts.get(index, PLAIN)

    def _sheet(self, start: int, number: int, index: int | None) -> Iterator[Part]:
        floating = Floating(self._source, self._font, is_old=bool(self._encoding))
        layout = Layout(self._source, floating, self._encoding)
        layout.read(self._stream, start, self._filtered.get(number))
        sheet = layout.sheet
        shapes = floating.parts(sheet, self._embedded)
        if index is None:
            self._source.omit(Omitted.CHART)
            yield from map(Paragraph, dict.fromkeys(layout.chart_texts))
            yield from grid.read(self._source, sheet, (), shapes)
            return
        stored = self._book.sheet_by_index(index)
        for column, about in stored.colinfo_map.items():
            if about.hidden or not about.width:
                sheet.hide_columns(column, column)
        for top, bottom, left, right in stored.merged_cells:
            sheet.merge(Area(top, bottom - 1, left, right - 1))
        yield from grid.read(self._source, sheet, self._rows(stored, layout), shapes)
        self._book.unload_sheet(index)

    def _filtered_areas(self, names: list[bytes]) -> Iterator[tuple[int, Area]]:
        """Each is a built-in name, whose formula follows its one character and ends in the area."""
        start, area = (15, struct.Struct("<HHBB")) if self._encoding else (16, struct.Struct("<4H"))
        for name in names:
            tokens = name[start : start + short(name, 4)]
            if name[0] & 0x20 and name[start - 1] == _FILTER_NAME and len(tokens) > area.size:
                top, bottom, left, right = area.unpack(tokens[-area.size :])
                yield short(name, 8) - 1, Area(top, bottom, left & 0xFF, right & 0xFF)

    def _embedded(self, folder: str) -> Iterator[Part]:
        self._source.omit(Omitted.OBJECT)
        yield from ()

    def _rows(self, stored: Any, layout: Layout) -> Iterator[StoredRow]:
        for place in range(max(stored.nrows, max(stored.rowinfo_map, default=0) + 1)):
            about = stored.rowinfo_map.get(place)
            is_hidden = about and (about.hidden or (about.height_mismatch and not about.height))
            cells = self._cells(stored, place, layout) if place < stored.nrows else {}
            yield StoredRow(place, cells, bool(is_hidden))

    def _cells(self, stored: Any, row: int, layout: Layout) -> Cells:
        cells: Cells = {}
        kinds, values = stored.row_types(row), stored.row_values(row)
        for column, (kind, content) in enumerate(zip(kinds, values, strict=True)):
            value = content
            if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                continue
            if kind == xlrd.XL_CELL_BOOLEAN:
                value = bool(content)
            elif kind == xlrd.XL_CELL_ERROR:
                value = ERRORS.get(content, "#N/A")
            elif runs := stored.rich_text_runlist_map.get((row, column)):
                value = with_runs(content, [(at, self._font(index)) for at, index in runs])
            style = stored.cell_xf_index(row, column)
            if cell := self._styles.cell(value, style, (row, column) in layout.totals):
                cells[column] = cell
        return cells
