"""Puts a table's cells in their columns, with the places that their spans cover."""

from dataclasses import dataclass, field

from retrieval.reading.parts import Row
from retrieval.tables.cells import Cell, Merged

_WIDEST_SPAN = 1000  # as in browsers
_FIRST_CREDIT = 2_000_000
_CREDIT_OF_A_CELL = 200
_COST_OF_A_PLACE = 100


@dataclass
class Credit:
    """Characters that a page's spans may yet repeat, so that its text grows only as it does."""

    left: int = _FIRST_CREDIT
    cut_spans: int = 0


@dataclass
class Grid:
    credit: Credit
    is_layout: bool = False
    """It only places things on the page, as in most e-mail."""
    cells: list[str | Cell] = field(default_factory=list)
    all_headers: bool = True
    span: tuple[int, int] | None = None
    """The columns and rows of the open cell."""
    _row: int = 0
    _hanging: dict[int, tuple[str, int]] = field(default_factory=dict)
    """By column: the text of a cell from above, and the first row that it does not cover."""

    def close_cell(self, text: str) -> None:
        assert self.span
        columns, rows = min(max(self.span[0], 1), _WIDEST_SPAN), self.span[1]
        self.span = None
        self.credit.left += _CREDIT_OF_A_CELL + len(text)
        while self._is_covered(len(self.cells)):
            self._cover(self._hanging[len(self.cells)][0], Merged.ABOVE)
        start = len(self.cells)
        self.cells.append(text)
        for _ in range(columns - 1):
            if not self._can_repeat():
                break
            self._cover(text, Merged.LEFT)
        if rows == 0 or rows > 1:  # 0 reaches to the end of its section
            hanging = (text, self._row + (rows or 1 << 30))
            self._hanging |= dict.fromkeys(range(start, len(self.cells)), hanging)

    def close_row(self) -> Row | None:
        row = None
        if self.cells:
            self._hanging = {at: cell for at, cell in self._hanging.items() if cell[1] > self._row}
            for at in range(len(self.cells), max(self._hanging, default=-1) + 1):
                self._cover(self._hanging[at][0] if self._is_covered(at) else "", Merged.ABOVE)
            row = Row(self.cells, self.all_headers)
        self.cells, self.all_headers = [], True
        self._row += 1
        return row

    def close_section(self) -> None:
        self._hanging = {}

    def _is_covered(self, column: int) -> bool:
        return self._hanging.get(column, ("", 0))[1] > self._row and self._can_repeat()

    def _can_repeat(self) -> bool:
        if self.credit.left < 0:
            self.credit.cut_spans += 1
            self.close_section()
        return self.credit.left >= 0

    def _cover(self, text: str, merged: Merged) -> None:
        self.credit.left -= _COST_OF_A_PLACE + len(text)
        self.cells.append(Cell(text, merged=merged) if text else "")
