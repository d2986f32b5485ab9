"""The cells of a sheet."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from retrieval.reading.formats.number_formats.moments import days_of
from retrieval.reading.formats.package import Element, is_on
from retrieval.reading.formats.sheets import totals
from retrieval.reading.formats.sheets.areas import column_of
from retrieval.reading.formats.sheets.sheet import Cells, Sheet, StoredRow
from retrieval.reading.formats.sheets.styles import Styles, Text
from retrieval.reading.formats.sheets.workbook import SharedStrings
from retrieval.reading.formats.sheets.xlsx.text import count_unknown, text_of, unescaped
from retrieval.reading.omissions import Omitted
from retrieval.tables.cells import Cell


@dataclass(frozen=True)
class Rows:
    sheet: Sheet
    styles: Styles
    strings: SharedStrings
    has_false_zeros: bool
    _shared_totals: set[str] = field(default_factory=set)
    """The shared formulas that are totals, which only their first cell spells out."""

    def read(self, rows: Iterable[Element]) -> Iterator[StoredRow]:
        place = -1
        for row in rows:
            if not row.getparent().tag.endswith("sheetData"):  # that of a control's anchor
                continue
            place = int(row.get("r") or place + 2) - 1
            is_flat = float(row.get("ht") or 1) == 0 and is_on(row, "customHeight")
            yield StoredRow(place, self._cells(row, place), is_flat or is_on(row, "hidden"))

    def _cells(self, row: Element, place: int) -> Cells:
        cells: Cells = {}
        column = -1
        tag = row.tag.removesuffix("row") + "c"
        for element in row:
            if element.tag != tag:
                count_unknown(element, self.styles.source)
                continue
            reference = element.get("r")
            column = column_of(reference.rstrip("$0123456789")) if reference else column + 1
            if len(element) and (cell := self._cell(element, len(tag) - 1, place, column)):
                cells[column] = cell
        return cells

    def _cell(self, element: Element, namespace: int, row: int, column: int) -> str | Cell:
        source, kind = self.styles.source, element.get("t", "n")
        stored, formula = "", None
        value: Text | float | bool = ""
        for child in element:
            name = str(child.tag)[namespace:]
            if name == "v":
                stored = child.text or ""
            elif name == "is":
                value = text_of(child, source)
            elif name == "f":
                formula = child
            else:
                count_unknown(child, source)
        is_total = False
        if formula is not None:
            is_total = self._is_total(formula, row, column)
            is_false = self.has_false_zeros and stored == "0" and kind == "n"
            if is_false or not (stored or value or kind == "str"):
                # A program that is not a spreadsheet saves formulas without their results.
                source.omit(Omitted.FORMULA)
                value, stored = f"={formula.text}" if formula.text else "", ""
        if kind == "e" and element.get("vm"):  # a picture in the cell, or a linked record
            source.omit(Omitted.PICTURE)
            return ""
        if stored and not value:
            value = self._value(stored, kind)
        return self.styles.cell(value, int(element.get("s") or 0), is_total)

    def _value(self, stored: str, kind: str) -> Text | float | bool:
        if kind == "s":
            return self.strings[int(stored)]
        if kind == "b":
            return stored not in ("0", "false")
        try:
            if kind == "d":
                return days_of(datetime.fromisoformat(stored), self.styles.from_1904)
            return float(stored) if kind == "n" else unescaped(stored)
        except ValueError:  # a time alone, or text that its writer did not mark as such
            return stored

    def _is_total(self, formula: Element, row: int, column: int) -> bool:
        shared = formula.get("si")
        if not formula.text:
            return shared in self._shared_totals
        is_total = totals.is_total(formula.text, row, column, self.sheet.tables)
        if is_total and shared:
            self._shared_totals.add(shared)
        return is_total
