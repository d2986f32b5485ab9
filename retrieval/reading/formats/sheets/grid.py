"""A sheet's rows as a person sees them, whatever the format of its file."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from operator import attrgetter

from retrieval.reading import marks
from retrieval.reading.formats.sheets.areas import COLUMNS, ROWS, Area, letters_of
from retrieval.reading.formats.sheets.conditions import Conditions
from retrieval.reading.formats.sheets.margins import NUMBER
from retrieval.reading.formats.sheets.sheet import Cells, Sheet, StoredRow
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Heading, Paragraph, Part, Row, Source
from retrieval.tables.cells import Cell, Merged, text_of

PLACE_COST = 32
"""What a repeated cell counts against the limit on text, besides its characters."""
_CONTEXT = 60
"""The most characters of its cell that a comment repeats."""


def titled(name: str, parts: Iterable[Part]) -> Iterator[Part]:
    """Nothing for an empty sheet."""
    rest = iter(parts)
    if (first := next(rest, None)) is not None:
        yield from chain([Heading(name, 1), first], rest)


def read(
    source: Source, sheet: Sheet, rows: Iterable[StoredRow], shapes: Iterable[Part] = ()
) -> Iterator[Part]:
    """`shapes` is iterated after the rows, when the sheet knows which of them are hidden."""
    grid = _Grid(source, sheet)
    yield from grid.rows(_with_rows_for_tick_boxes(sheet, rows) if sheet.tick_boxes else rows)
    yield from map(Paragraph, grid.notes)
    yield from shapes
    for text in dict.fromkeys(sheet.margins):
        if grid.has_rows or NUMBER not in text:  # programs number the pages of empty sheets too
            yield Paragraph(text)


def _with_rows_for_tick_boxes(sheet: Sheet, rows: Iterable[StoredRow]) -> Iterator[StoredRow]:
    empty = [StoredRow(place, {}) for place in sorted(sheet.tick_boxes)]
    by_place = attrgetter("place")
    return (next(alike) for _, alike in groupby(heapq.merge(rows, empty, key=by_place), by_place))


class _Grid:
    def __init__(self, source: Source, sheet: Sheet) -> None:
        self._source = source
        self._sheet = sheet
        self._covering: list[tuple[Area, str | Cell]] = []
        self.has_rows = False
        self._repeated = 0
        self._left_out_columns: set[int] = set()
        self._headers = {table.area.top for table in sheet.tables if table.has_header}
        self._totals: dict[int, list[Area]] = {}
        for table in sheet.tables:
            if table.has_totals:
                self._totals.setdefault(table.area.bottom, []).append(table.area)
        self._notes: list[tuple[int, int, str]] = []

    @property
    def notes(self) -> list[str]:
        return [text for *_, text in sorted(self._notes, key=lambda note: note[:2])]

    def rows(self, rows: Iterable[StoredRow]) -> Iterator[Row]:
        sheet = self._sheet
        following = 0  # the first place after the last row and the merged cells in it
        conditions = Conditions(self._source, sheet.conditions)
        for place, cells, is_hidden, repeats in rows:
            conditions.apply(place, cells)
            has_its_own = bool(cells) or place in sheet.tick_boxes
            if self._covering or place in sheet.merged:
                self._cover(place, cells)
            for column, boxes in sheet.tick_boxes.pop(place, {}).items():
                cells[column] = _extended(cells.get(column, ""), " ".join(boxes) + " ", "")
            if is_hidden and not any(each.hides(place, cells) for each in sheet.filters):
                self._leave_out(place, repeats, has_its_own)
                continue
            if not (has_its_own and (shown := self._shown(place, cells))):
                continue
            if self.has_rows and self._has_visible_row(following, place):
                yield Row([])
            self.has_rows = True
            yield Row(shown, place in self._headers, place + 1)
            following = max((area.bottom for area, _ in self._covering), default=place) + 1
        for place in list(sheet.comments):
            self._annotate(place, {})
        if self._left_out_columns:
            self._source.omit(Omitted.HIDDEN_COLUMN, len(self._left_out_columns))

    def _leave_out(self, place: int, repeats: int, has_content: bool) -> None:
        hidden = self._sheet.hidden_rows
        if 0 <= place < (end := min(place + repeats, ROWS)):
            hidden.extend(bytes(max(0, end - len(hidden))))
            hidden[place:end] = b"\1" * (end - place)
        if self._sheet.comments.pop(place, None) or has_content:
            self._source.omit(Omitted.HIDDEN_ROW)

    def _has_visible_row(self, start: int, end: int) -> bool:
        hidden = self._sheet.hidden_rows
        return start < end and (end > len(hidden) or hidden.find(0, start, end) >= 0)

    def _cover(self, place: int, cells: Cells) -> None:
        """A merged cell still shows when only some of its rows or columns are hidden."""
        self._covering = [each for each in self._covering if each[0].bottom >= place]
        for area in self._sheet.merged.pop(place, ()):
            if origin := cells.get(area.left):
                self._covering.append((area, origin))
        for area, origin in self._covering if cells else ():
            columns = range(area.left, min(area.right + 1, COLUMNS))
            # Or a few bytes could ask for any number of cells.
            self._repeated += len(columns) * (len(text_of(origin)) + PLACE_COST)
            self._source.limits.check_unpacked(self._repeated)
            whole = origin if isinstance(origin, Cell) else Cell(origin)
            is_first_row = not self._has_visible_row(area.top, place)
            first = origin if is_first_row else replace(whole, merged=Merged.ABOVE)
            beside = replace(whole, merged=Merged.LEFT)
            for column in columns:
                if text_of(cells.pop(column, origin)) != whole.text:
                    self._source.omit(Omitted.HIDDEN_CELL)
                if column not in self._sheet.hidden_columns:
                    cells[column], first = first, beside
            if first is not beside:
                self._left_out_columns.add(area.left)

    def _shown(self, place: int, cells: Cells) -> list[str | Cell]:
        hidden = self._sheet.hidden_columns
        for area in self._totals.get(place, ()):
            for column in cells.keys() & range(area.left, area.right + 1):
                cell = cells[column]
                cells[column] = replace(
                    Cell(cell) if isinstance(cell, str) else cell, is_total=True
                )
        if place in self._sheet.comments:
            self._annotate(place, cells)
        if hidden:
            for column in hidden.intersection(cells):
                self._left_out_columns.add(column)
                del cells[column]
        width = min(max(cells, default=-1) + 1, COLUMNS)
        return [cells.get(column, "") for column in range(width) if column not in hidden]

    def _annotate(self, place: int, cells: Cells) -> None:
        for column, comments in self._sheet.comments.pop(place).items():
            if self._sheet.hides(Area(place, place, column, column)):
                self._source.omit(Omitted.HIDDEN_TEXT, len(comments))
                continue
            address = f"{letters_of(column)}{place + 1}"
            mark = marks.note_mark(f"comment {address}")
            about = text_of(cells.get(column, ""))
            where = f"{address} ({about})" if 0 < len(about) <= _CONTEXT else address
            for author, text in comments:
                by = f", by {author}" if author and not text.startswith(f"{author}:") else ""
                self._notes.append((place, column, f"{mark} On {where}{by}: {text}"))
            if about:
                cells[column] = _extended(cells[column], "", mark)


def _extended(cell: str | Cell, before: str, after: str) -> str | Cell:
    text = (before + text_of(cell) + after).strip()
    return text if isinstance(cell, str) else replace(cell, text=text)
