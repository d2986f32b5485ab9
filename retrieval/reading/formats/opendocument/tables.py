"""The tables of texts and slides, whose cells may span, repeat or be hidden."""

from collections.abc import Callable, Iterator
from itertools import repeat

from retrieval.reading.formats.nesting import flattened
from retrieval.reading.formats.opendocument.document import Document
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Part, Row
from retrieval.tables.cells import Cell, Merged, text_of

_WIDEST = 1024
_MOST_REPEATS = 1000
_GROUPS = ("rows", "row-group", "columns", "column-group")


Within = Callable[[Element], Iterator[Part]]


def rows(document: Document, table: Element, within: Within) -> Iterator[Part]:
    grid = _Grid(document, within)
    waiting = None  # a row is read once it is known whether another follows
    yield END_OF_TABLE
    for element in _flat(document, table):
        if name_of(element) == "table-column":
            grid.add_column(element)
        elif name_of(element) == "table-row":
            if waiting is not None:
                yield from grid.add_row(*waiting, is_last=False)
            waiting = element, name_of(element.getparent()) == "table-header-rows"
        elif name_of(element) not in ("title", "desc") and any(map(str.strip, element.itertext())):
            document.source.omit(Omitted.UNKNOWN)
    if waiting is not None:
        yield from grid.add_row(*waiting, is_last=True)
    if grid.hidden_with_text:
        document.source.omit(Omitted.HIDDEN_COLUMN, len(grid.hidden_with_text))
    yield END_OF_TABLE


def _flat(document: Document, holder: Element) -> Iterator[Element]:
    for child in document.children(holder):
        if name_of(child).endswith(_GROUPS):
            yield from _flat(document, child)
        else:
            yield child


class _Grid:
    def __init__(self, document: Document, within: Within) -> None:
        self._source = document.source
        self._within = within
        self._hidden: list[bool] = []
        self.hidden_with_text: set[int] = set()
        self._number = 0
        self._spans: dict[int, tuple[str, int, int]] = {}
        """For a column, the text that covers it, and the first and last rows of that."""

    def add_column(self, column: Element) -> None:
        times = min(_count(column, "columns-repeated"), _WIDEST - len(self._hidden))
        self._hidden += [attribute(column, "visibility") == "collapse"] * times

    def add_row(self, row: Element, is_header: bool, is_last: bool) -> Iterator[Part]:
        self._number += 1
        if attribute(row, "visibility") == "collapse":
            if any(map(str.strip, row.itertext())):
                self._source.omit(Omitted.HIDDEN_ROW)
            return
        # One cell, or the only row, is a frame that lays out the tables within it.
        own = row.findall("{*}table-cell")
        is_frame = len(own) == 1 or (self._number == 1 and is_last)
        if is_frame and row.find("*/{*}table") is not None and not any(self._hidden):
            yield END_OF_TABLE
            for cell in own:
                yield from self._within(cell)
                yield END_OF_TABLE
            return
        cells: list[str | Cell] = []
        for cell in row.iterchildren("{*}table-cell", "{*}covered-table-cell"):
            self._add_cell(cell, cells)
        shown = [cell for column, cell in enumerate(cells) if not self._is_hidden(column)]
        times = _count(row, "rows-repeated") if any(map(text_of, shown)) else 1
        if times > _MOST_REPEATS:
            self._source.omit(Omitted.DAMAGED)
        yield from repeat(Row(shown, is_header), min(times, _MOST_REPEATS))

    def _add_cell(self, cell: Element, cells: list[str | Cell]) -> None:
        start = len(cells)
        times = max(1, min(_count(cell, "columns-repeated"), _WIDEST - start))
        has_text = any(map(str.strip, cell.itertext()))
        if name_of(cell) == "covered-table-cell":
            cells += map(self._covered, range(start, start + times))
            if has_text:
                self._source.omit(Omitted.HIDDEN_CELL)
        elif all(map(self._is_hidden, range(start, start + times))):
            cells += [""] * times
            self.hidden_with_text |= {start} if has_text else set()
        else:
            cells += [text := flattened(self._within(cell))] * times
            span = text, self._number, self._number + _count(cell, "rows-spanned") - 1
            end = min(start + _count(cell, "columns-spanned"), _WIDEST)
            self._spans |= dict.fromkeys(range(start, end), span)

    def _covered(self, column: int) -> str | Cell:
        text, first, last = self._spans.get(column, ("", 0, 0))
        if last < self._number:
            return ""
        return Cell(text, merged=Merged.LEFT if first == self._number else Merged.ABOVE)

    def _is_hidden(self, column: int) -> bool:
        return column < len(self._hidden) and self._hidden[column]


def _count(element: Element, name: str) -> int:
    return max(1, int(attribute(element, f"number-{name}") or 1))
