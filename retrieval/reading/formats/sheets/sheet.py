"""What the reader of each format finds in a sheet. `grid` makes parts of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from retrieval.reading.formats.sheets.areas import COLUMNS, Area
from retrieval.reading.formats.sheets.conditions import Condition
from retrieval.reading.formats.sheets.filters import Filter
from retrieval.tables.cells import Cell

Cells = dict[int, str | Cell]
"""Those that are not empty, by their column."""


class StoredRow(NamedTuple):
    place: int
    cells: Cells
    is_hidden: bool = False
    repeats: int = 1
    """More than 1 only if it is empty."""


@dataclass(frozen=True)
class DefinedTable:
    area: Area
    has_header: bool
    has_totals: bool
    name: str = ""
    columns: tuple[str, ...] = ()


class Comment(NamedTuple):
    author: str
    text: str


@dataclass
class Sheet:
    """What concerns a row must be here by the time that the row is handed over."""

    hidden_columns: set[int] = field(default_factory=set)
    merged: dict[int, list[Area]] = field(default_factory=dict)
    """By their first row."""
    filters: list[Filter] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    tables: list[DefinedTable] = field(default_factory=list)
    comments: dict[int, dict[int, list[Comment]]] = field(default_factory=dict)
    """By row and column."""
    tick_boxes: dict[int, dict[int, list[str]]] = field(default_factory=dict)
    """With their labels, by the row and column that they float over."""
    margins: list[str] = field(default_factory=list)
    """The headers and footers of its printed pages."""
    hidden_rows: bytearray = field(default_factory=bytearray)
    """1 for each row that was left out. `grid` fills it."""

    def hide_columns(self, first: int, last: int) -> None:
        self.hidden_columns.update(range(max(first, 0), min(last + 1, COLUMNS)))

    def merge(self, area: Area) -> None:
        self.merged.setdefault(area.top, []).append(area)

    def add_comment(self, row: int, column: int, comment: Comment) -> None:
        if text := comment.text.strip():
            there = self.comments.setdefault(row, {}).setdefault(column, [])
            there.append(Comment(comment.author.strip(), text))

    def add_prompt(self, row: int, column: int, title: str | None, text: str | None) -> None:
        """It shows while one of its cells is selected, and authors use it as they do a comment."""
        self.add_comment(row, column, Comment("", ": ".join(filter(None, (title, text)))))

    def add_tick_box(self, row: int, column: int, text: str) -> None:
        self.tick_boxes.setdefault(row, {}).setdefault(column, []).append(text.strip())

    def hides(self, area: Area) -> bool:
        """Whether a shape over this area has shrunk to nothing with its rows or columns."""
        rows = self.hidden_rows[area.top : area.bottom + 1]
        columns = range(area.left, min(area.right + 1, COLUMNS))
        return (len(rows) > area.bottom - area.top and 0 not in rows) or (
            self.hidden_columns.issuperset(columns) if columns else False
        )
