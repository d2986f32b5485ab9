"""Excel 2003's XML, which many programs export with the suffix .xls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from retrieval.reading.formats.package import Element, Package, name_of
from retrieval.reading.formats.sheets import grid, margins
from retrieval.reading.formats.sheets.areas import COLUMNS, ROWS, Area
from retrieval.reading.formats.sheets.filters import Criterion, Filter
from retrieval.reading.formats.sheets.sheet import Cells, Comment, Sheet, StoredRow
from retrieval.reading.formats.sheets.spreadsheetml.cells import CellReader, area_at, setting
from retrieval.reading.formats.sheets.xlsx.text import count_unknown
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Part

_SIGNS = {
    "Equals": "=", "DoesNotEqual": "<>", "GreaterThan": ">", "GreaterThanOrEqual": ">=",
    "LessThan": "<", "LessThanOrEqual": "<=",
}  # fmt: skip


def read(package: Package, part: str) -> Iterator[Part]:
    source = package.source
    reader = CellReader(source)
    sheets: dict[str, Sheet] = defaultdict(Sheet)
    hidden = set()
    # Whether a sheet is hidden or filtered is said after its rows, so that takes a pass of its own.
    settings = ("Style", "Date1904", "Row", "Visible", "Header", "Footer", "AutoFilter")
    for element in package.stream(part, *settings, span=(0, 0)):
        match name := name_of(element):
            case "Style":
                reader.add_style(element)
            case "Date1904":
                reader.from_1904 = True
            case "Visible" if "Hidden" in (element.text or ""):
                hidden.add(_sheet_name(element))
            case "Header" | "Footer":
                found = margins.from_codes(name, setting(element, "Data"))
                sheets[_sheet_name(element)].margins += found
            case "AutoFilter":
                sheets[_sheet_name(element)].filters.append(_filter(element))
    if hidden:
        source.omit(Omitted.HIDDEN_SHEET, len(hidden))
    for name, lines in groupby(package.stream(part, "Column", "Row", span=(0, 1)), _sheet_name):
        if name not in hidden:
            rows = _Table(sheets[name], reader).rows(lines)
            yield from grid.titled(name, grid.read(source, sheets[name], rows))


class _Table:
    def __init__(self, sheet: Sheet, reader: CellReader) -> None:
        self._sheet, self._reader = sheet, reader
        self._column_styles: dict[int, str] = {}

    def rows(self, lines: Iterable[Element]) -> Iterator[StoredRow]:
        following = {"Column": 0, "Row": 0}
        for line in lines:
            if name_of(line.getparent()) != "Table":
                continue
            name = name_of(line)
            place = _place(line, following[name])
            following[name] = end = place + 1 + int(setting(line, "Span") or 0)
            size = setting(line, "Height") or setting(line, "Width") or 1
            is_hidden = setting(line, "Hidden") == "1" or float(size) == 0
            if name == "Row":
                cells = self._cells(line, place)
                yield StoredRow(place, cells, is_hidden, 1 if cells else min(end - place, ROWS))
                continue
            columns = range(place, min(end, COLUMNS))
            self._column_styles |= dict.fromkeys(columns, setting(line, "StyleID"))
            if is_hidden:
                self._sheet.hide_columns(place, end - 1)

    def _cells(self, row: Element, place: int) -> Cells:
        cells: Cells = {}
        following, row_style = 0, setting(row, "StyleID")
        for element in row:
            if name_of(element) != "Cell":
                count_unknown(element, self._reader.source)
                continue
            column = _place(element, following)
            across, down = (int(setting(element, f"Merge{s}") or 0) for s in ("Across", "Down"))
            following = column + across + 1
            if across or down:
                self._sheet.merge(Area(place, place + down, column, column + across))
            style = setting(element, "StyleID") or row_style or self._column_styles.get(column)
            style = style or setting(row.getparent(), "StyleID")
            if cell := self._reader.read(element, style, place, column):
                cells[column] = cell
            for note in element.iterfind("{*}Comment"):
                comment = Comment(setting(note, "Author"), self._reader.text(note))
                self._sheet.add_comment(place, column, comment)
        return cells


def _sheet_name(element: Element) -> str:
    return setting(next(element.iterancestors("{*}Worksheet"), element), "Name")


def _place(element: Element, following: int) -> int:
    return max(int(setting(element, "Index") or 0) - 1, following)


def _filter(element: Element) -> Filter:
    area, criteria, place = area_at(setting(element, "Range")), {}, -1
    for column in element.iterfind("{*}AutoFilterColumn"):
        place = _place(column, place + 1)
        if setting(column, "Type") not in ("", "All"):
            comparisons = [
                (_SIGNS[setting(each, "Operator")], setting(each, "Value"))
                for each in column.iter("{*}AutoFilterCondition")
            ]
            needs_all = column.find("{*}AutoFilterAnd") is not None
            criteria[area.left + place] = Criterion(set(), comparisons, needs_all)
    return Filter(area, criteria)
