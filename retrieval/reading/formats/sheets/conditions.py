"""Conditional formats that hide a value, strike it out or give it a unit.

A file does not store whether a rule holds. One that compares a cell with a constant is tested
here, and any other is counted wherever it could change what a cell means.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from retrieval.reading import marks
from retrieval.reading.formats import number_formats
from retrieval.reading.formats.number_formats.codes import COMPARISONS
from retrieval.reading.formats.sheets.areas import Area, column_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source
from retrieval.tables.cells import Cell, text_of

_MOST_AT_ONCE = 100  # areas in one row
_SCALES = {"%": 100, "h": 24}
_TEST = re.compile(
    r"(?:(?P<held_column>\$?)(?P<column>[A-Z]{1,3})(?P<held_row>\$?)(?P<row>\d{1,7}))?\s*"
    r'(?P<sign>[<>]=?|<>|=)\s*(?:"(?P<text>[^"]*)"|(?P<number>-?\d+(?:\.\d+)?))'
)
_Cells = dict[int, str | Cell]


@dataclass(frozen=True, eq=False)
class Condition:
    areas: Sequence[Area]
    test: str
    """Such as `$A2="EUR"`, or `>100` for the cell itself. Empty if it is not known."""
    pattern: str = ""
    is_struck: bool = False
    origin: tuple[int, int] = (0, 0)
    """The row and column of the cell for which the test is written."""


class Conditions:
    def __init__(self, source: Source, conditions: Sequence[Condition]) -> None:
        """The one that takes precedence comes first."""
        self._source = source
        telling = [each for each in conditions if each.pattern or each.is_struck]
        self._tests = {each: _TEST.fullmatch(each.test.strip()) for each in telling}
        placed = [(rank, area, each) for rank, each in enumerate(telling) for area in each.areas]
        self._waiting = deque(sorted(placed, key=lambda each: each[1].top))
        self._active: list[tuple[int, Area, Condition]] = []
        self._counted: set[Condition] = set()
        self._held_rows: dict[int, _Cells | None] = {
            int(test["row"]) - 1: None for test in self._tests.values() if test and test["held_row"]
        }

    def apply(self, row: int, cells: _Cells) -> None:
        """Rows come in their order."""
        if not (self._waiting or self._active):
            return
        stored = dict(cells)
        if row in self._held_rows:
            self._held_rows[row] = stored
        formatted: set[int] = set()
        struck: set[int] = set()
        for area, condition in self._over(row):
            for column in (each for each in stored if area.left <= each <= area.right):
                holds = self._holds(condition, row, column, stored)
                if holds is None and _would_matter(condition, stored[column]):
                    self._count(condition)
                if holds and condition.pattern and column not in formatted:
                    formatted.add(column)
                    cells[column] = _formatted(stored[column], condition.pattern)
                if holds and condition.is_struck:
                    struck.add(column)
        for column in formatted | struck:
            if not (text := text_of(cell := cells[column])).strip():
                self._source.omit(Omitted.HIDDEN_CELL, _value(stored[column]) != 0)
                del cells[column]
            elif column in struck:
                text = marks.struck(text.replace("~~", ""))
                cells[column] = text if isinstance(cell, str) else replace(cell, text=text)

    def _over(self, row: int) -> Iterator[tuple[Area, Condition]]:
        active = [each for each in self._active if each[1].bottom >= row]
        while self._waiting and self._waiting[0][1].top <= row:
            if (following := self._waiting.popleft())[1].bottom >= row:
                active.append(following)
        active.sort(key=lambda each: each[0])
        for *_, condition in active[_MOST_AT_ONCE:]:
            self._count(condition)
        self._active = active[:_MOST_AT_ONCE]
        return (each[1:] for each in self._active)

    def _count(self, condition: Condition) -> None:
        self._source.omit(Omitted.CONDITIONAL_FORMAT, condition not in self._counted)
        self._counted.add(condition)

    def _holds(self, condition: Condition, row: int, column: int, own: _Cells) -> bool | None:
        if not (test := self._tests[condition]):
            return None
        cells: _Cells | None = own
        if test["column"]:
            top, left = condition.origin
            column = column_of(test["column"]) + (0 if test["held_column"] else column - left)
            tested = int(test["row"]) - 1 + (0 if test["held_row"] else row - top)
            cells = own if tested == row else self._held_rows.get(tested)
        if cells is None or (value := _value(cells.get(column, ""))) is None:
            return None
        if test["number"]:
            is_number = not (isinstance(value, str) and value)
            compare = COMPARISONS[test["sign"]]
            return compare(float(value or 0), float(test["number"])) if is_number else None
        is_same = value.casefold() == test["text"].casefold() if isinstance(value, str) else False
        return {"=": is_same, "<>": not is_same}.get(test["sign"])


def _value(cell: str | Cell) -> float | str | None:
    """None for a date."""
    if isinstance(cell, Cell) and cell.moment:
        return None
    if isinstance(cell, Cell) and cell.number:
        return float(cell.number) / _SCALES.get(cell.unit, 1)
    return text_of(cell).replace("~~", "")


def _formatted(cell: str | Cell, pattern: str) -> str | Cell:
    if (value := _value(cell)) is None:  # a date is written one way, whatever its format
        return cell if number_formats.cell(1, pattern).text else ""
    if isinstance(value, str):
        return cell if number_formats.text(value, pattern).strip() else ""
    assert isinstance(cell, Cell)
    shown = number_formats.cell(value, pattern)
    text = marks.struck(shown.text) if cell.text.startswith("~~") else shown.text
    return replace(shown, text=text, is_total=cell.is_total)


def _would_matter(condition: Condition, cell: str | Cell) -> bool:
    if condition.is_struck or not text_of(other := _formatted(cell, condition.pattern)):
        return True
    return isinstance(other, Cell) and isinstance(cell, Cell) and other.unit != cell.unit
