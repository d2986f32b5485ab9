"""Finds a table's header among its first rows, and counts the rest as they pass."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from retrieval.reading.blocks import Block, Kind, join_cells
from retrieval.reading.sums import YEAR, Sums

NOTE_OPENING = "The table has "

_SAMPLE = 30
_LONGEST_FOOTNOTE = 5  # rows
_NAMED_COLUMNS = 60
_LONGEST_UNIT = 8  # characters
_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?\d[\d.,' ]*[%$€£)]?")
_TOTAL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計):?", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class _Row:
    cells: list[str]  # the last one is not empty
    is_header: bool
    after_gap: bool
    page: int | None

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def has_figures(self) -> bool:
        return any(_NUMBER.fullmatch(cell) and not YEAR.fullmatch(cell) for cell in self.cells)

    @property
    def may_head_years(self) -> bool:
        """Whether it may begin another table, whose columns are named by years."""
        return self.after_gap and not self.has_figures and any(map(YEAR.fullmatch, self.cells))


class Table:
    def __init__(self, heading: str) -> None:
        self._heading = heading
        self._sample: list[_Row] | None = []
        self._gap = False
        self._margin = 0  # empty columns at the left
        self._columns: list[str] = []
        self._header = ""
        self._repeat: list[str] = []  # the header's row as it was written
        self._footnotes: list[_Row] = []
        self._rows = 0
        self._ends_in_total = False
        self._sums = Sums([])
        self._width = 0
        self._page: int | None = None

    def add(self, cells: list[str], is_header: bool, page: int | None) -> Iterator[Block]:
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            row = _Row(cells, is_header, self._gap, page)
            if self._sample is None:
                yield from self._take(row)
            else:
                self._sample.append(row)
                if len(self._sample) == _SAMPLE:
                    yield from self._begin(self._sample)
        self._gap = not cells

    def finish(self) -> Iterator[Block]:
        if self._sample:
            yield from self._begin(self._sample)
        if self._rows:
            for note in (self._note(), *self._sums.sentences_by_group()):
                yield Block(Kind.TABLE, note, self._page, self._heading)
        yield from map(self._prose, self._footnotes)

    def _begin(self, sample: Sequence[_Row]) -> Iterator[Block]:
        self._sample = None
        start = _first_of_table(sample)
        yield from map(self._prose, sample[:start])
        first, *rest = rows = sample[start:]
        if not rest:
            yield self._prose(first)
            return
        self._margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in rows)
        self._page = first.page
        if first.is_header or not first.has_figures:
            self._columns = first.cells[self._margin :]
            if _begins_with_units(rest, self._margin):
                named = zip_longest(self._columns, rest.pop(0).cells[self._margin :], fillvalue="")
                self._columns = [f"{name} ({unit})" if unit else name for name, unit in named]
            self._header = join_cells(self._columns)
            self._repeat = first.cells[self._margin :]
            self._width = len(self._columns)
            self._sums = Sums(self._columns)
        else:
            rest = list(rows)
        for row in rest:
            yield from self._take(row)

    def _take(self, row: _Row) -> Iterator[Block]:
        """A lone cell after a gap waits: if no fuller row follows, it is a note under the table."""
        lone = self._rows and self._width > 1 and len(row.cells) <= self._margin + 1
        if lone and (row.after_gap or self._footnotes) and len(self._footnotes) < _LONGEST_FOOTNOTE:
            self._footnotes.append(row)
            return
        rows, self._footnotes = [*self._footnotes, row], []
        for each in rows:
            cells = [*filter(None, each.cells[: self._margin]), *each.cells[self._margin :]]
            # A printed table repeats its header on each page.
            if self._rows and cells == self._repeat:
                continue
            self._rows += 1
            self._ends_in_total = bool(_TOTAL.fullmatch(next(filter(None, cells))))
            self._width = max(self._width, len(cells))
            if any(each.cells[: self._margin]) or each.may_head_years:
                self._sums.give_up()
            self._sums.add(cells)
            yield Block(Kind.ROW, join_cells(cells), each.page, self._heading, self._header)

    def _prose(self, row: _Row) -> Block:
        return Block(Kind.PARAGRAPH, " | ".join(filter(None, row.cells)), row.page, self._heading)

    def _note(self) -> str:
        has_total = self._ends_in_total and self._rows > 1
        rows = _several(self._rows - has_total, "row") + (", besides its total," * has_total)
        note = f"{NOTE_OPENING}{rows} and {_several(self._width, 'column')}"
        names = [name for name in self._columns if name]
        if len(names) > _NAMED_COLUMNS:
            names[_NAMED_COLUMNS:] = ["and more"]
        size = f"{note}: {', '.join(names)}." if names else f"{note}."
        return " ".join([size, *self._sums.sentences()])


def _first_of_table(rows: Sequence[_Row]) -> int:
    """Passes over a title, and lines such as "Exported: | 3 May", which are narrower."""
    widths = Counter(len(row.cells) for row in rows if row.filled > 1)
    if not widths:
        titled = [i for i, row in enumerate(rows[:4]) if row.after_gap and i]
        return titled[0] if len(titled) == 1 and len(rows) > titled[0] + 1 else 0
    usual = max(widths, key=lambda width: (widths[width], width))
    first = next(
        i
        for i, row in enumerate(rows)
        if row.filled > 1 and (row.is_header or len(row.cells) >= usual)
    )
    # A header may leave its last columns unnamed.
    if first and rows[first].has_figures and not rows[first].is_header:
        above = rows[first - 1]
        if above.filled > 1 and not above.has_figures:
            return first - 1
    return first


def _begins_with_units(rows: Sequence[_Row], margin: int) -> bool:
    """Unlike the rows below it, it has no name, and it has only signs such as "kg" over figures."""
    first, *below = rows
    if not below or first.cells[margin] or first.has_figures:
        return False
    pairs = zip_longest(first.cells, below[0].cells, fillvalue="")
    return all(row.cells[margin] for row in below) and all(
        len(unit) <= _LONGEST_UNIT and _NUMBER.fullmatch(figure) for unit, figure in pairs if unit
    )


def _several(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
