"""Excel's workbooks from before 2007. xlrd reads their cells, a sheet at a time."""

import io
import struct
from collections.abc import Iterator
from typing import Any

import xlrd

from retrieval.reading.formats.drawings.objects import read_object
from retrieval.reading.formats.drawings.series import Points
from retrieval.reading.formats.number_formats.codes import BUILT_IN, GENERAL
from retrieval.reading.formats.ole.protection import unprotected
from retrieval.reading.formats.ole.storage import Storage, as_file
from retrieval.reading.formats.ole.xls.floating import Floating
from retrieval.reading.formats.ole.xls.layout import Layout
from retrieval.reading.formats.ole.xls.records import (
    BOOK,
    NAME,
    SHEETS,
    characters,
    for_xlrd,
    records,
    short,
)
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
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Part, Source
from retrieval.tables.cells import Cell

_PASSWORD, _TAB, _FORMAT, _LINKED_COPY = 0x2F, 0x85, 0x41E, 0x59
_WORKSHEET, _CHART, _MACROS = 0, 2, 6
_EXCEL_97 = 80
_THIS_BOOK = b"\x01\x04"
_FILTER_NAME = 0x0D


def read(source: Source, root: Storage) -> Iterator[Part]:
    stream = root.stream("Workbook") or root.stream("Book")
    head: dict[int, list[bytes]] = {
        kind: [] for kind in (_PASSWORD, _TAB, _FORMAT, _LINKED_COPY, NAME, BOOK, SHEETS)
    }
    for kind, data, _ in records(stream, 0):
        if kind in head:
            head[kind].append(data)
    if head[_PASSWORD]:
        with unprotected(source, "Excel file") as plain:
            yield from source.read_attachment(plain)
        return
    for copy in head[_LINKED_COPY]:
        if short(copy):  # how many runs of cells it has
            source.omit(Omitted.HIDDEN_COPY)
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
        numbers = (number for number, tab in enumerate(head[_TAB]) if tab[5] == _WORKSHEET)
        self._worksheets = {number: index for index, number in enumerate(numbers)}
        """xlrd's index of each tab that is one."""
        own = {number for number, data in enumerate(head[BOOK]) if data[2:] == _THIS_BOOK}
        listed = b"".join(head[SHEETS])[2:]
        self._referred = {
            place // 6: self._worksheets.get(short(listed, place + 2))
            for place in range(0, len(listed), 6)
            if short(listed, place) in own
        }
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
        for number, tab in enumerate(tabs):
            start, visibility, kind, length = struct.unpack_from("<IBBB", tab)
            self._source.report(number / len(tabs))
            if visibility & 3 and kind != _MACROS:
                self._source.omit(Omitted.HIDDEN_SHEET)
            elif kind in (_WORKSHEET, _CHART):
                name = characters(tab, 7, length, self._encoding)
                yield from grid.titled(name, self._sheet(start, number))
            else:
                self._source.omit(Omitted.OBJECT)

    def _font(self, index: int) -> Font:
        return self._fonts.get(index, PLAIN)

    def _sheet(self, start: int, number: int) -> Iterator[Part]:
        floating = Floating(self._source, self._font, is_old=bool(self._encoding))
        layout = Layout(self._source, floating, self._encoding)
        layout.read(self._stream, start, self._filtered.get(number))
        sheet = layout.sheet
        shapes = floating.parts(sheet, self._plotted, self._embedded)
        if (index := self._worksheets.get(number)) is None:
            yield from layout.chart.parts(self._source, self._plotted) if layout.chart else ()
            yield from grid.read(self._source, sheet, (), shapes)
            return
        stored = self._book.sheet_by_index(index)
        for row, column in layout.without_results:
            self._source.omit(Omitted.FORMULA)
            stored.put_cell(row, column, xlrd.XL_CELL_BLANK, "", 0)
        for column, about in stored.colinfo_map.items():
            if _is_hidden_column(about):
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

    def _embedded(self, name: str) -> Iterator[Part]:
        if folder := self._root.folder(name):
            yield from read_object(self._source, io.BytesIO(as_file(folder)), "object")
        else:  # a control, or a link to another file
            self._source.omit(Omitted.OBJECT)

    def _plotted(self, reference: int, area: Area) -> list[Points]:
        if (index := self._referred.get(reference)) is None:
            return []
        stored = self._book.sheet_by_index(index)
        is_wide = area.right - area.left > area.bottom - area.top
        lines: dict[int, Points] = {}
        for row in range(area.top, min(area.bottom + 1, stored.nrows)):
            if _is_hidden_row(stored.rowinfo_map.get(row)):
                continue
            for column in range(area.left, min(area.right + 1, stored.row_len(row))):
                is_hidden = _is_hidden_column(stored.colinfo_map.get(column))
                if not is_hidden and (cell := self._cell(stored, row, column)):
                    line, point = (row, column - area.left) if is_wide else (column, row - area.top)
                    lines.setdefault(line, {})[point] = cell
        return [lines[line] for line in sorted(lines)]

    def _rows(self, stored: Any, layout: Layout) -> Iterator[StoredRow]:
        for row in range(max(stored.nrows, max(stored.rowinfo_map, default=0) + 1)):
            cells: Cells = {
                column: cell
                for column in range(stored.row_len(row) if row < stored.nrows else 0)
                if (cell := self._cell(stored, row, column, (row, column) in layout.totals))
            }
            yield StoredRow(row, cells, _is_hidden_row(stored.rowinfo_map.get(row)))

    def _cell(self, stored: Any, row: int, column: int, is_total: bool = False) -> str | Cell:
        kind, value = stored.cell_type(row, column), stored.cell_value(row, column)
        if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
            return ""
        if kind == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif kind == xlrd.XL_CELL_ERROR:
            value = ERRORS.get(value, "#N/A")
        elif runs := stored.rich_text_runlist_map.get((row, column)):
            value = with_runs(value, [(at, self._font(index)) for at, index in runs])
        return self._styles.cell(value, stored.cell_xf_index(row, column), is_total)


def _is_hidden_row(about: Any) -> bool:
    return bool(about and (about.hidden or (about.height_mismatch and not about.height)))


def _is_hidden_column(about: Any) -> bool:
    return bool(about and (about.hidden or not about.width))
