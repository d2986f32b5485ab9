"""RTF has no tables, only rows. They are put together here, and their grid is worked out."""

from bisect import bisect
from dataclasses import dataclass, field
from itertools import pairwise

from retrieval.reading.formats.package import Element
from retrieval.reading.formats.rtf.elements import add
from retrieval.reading.formats.rtf.groups import Word

_MERGES = {
    "clvmgf": ("vMerge", "restart"),
    "clvmrg": ("vMerge", "continue"),
    "clmgf": ("hMerge", "restart"),
    "clmrg": ("hMerge", "continue"),
}
_SAME_EDGE = 40  # twips
_ROWS_AT_ONCE = 500
_DEEPEST = 20

ROW_WORDS = {"trowd", "trleft", "trhdr", "cellx", *_MERGES}


@dataclass
class Layout:
    """Of a row. It holds for the next rows too, until another is given."""

    left: int = 0
    is_header: bool = False
    edges: list[int] = field(default_factory=list)
    merges: dict[int, dict[str, str]] = field(default_factory=dict)

    def after(self, word: Word) -> "Layout":
        match word.name:
            case "trowd":
                return Layout()
            case "trleft":
                self.left = word.value or 0
            case "trhdr":
                self.is_header = True
            case "cellx":
                self.edges.append(word.value or 0)
            case merge:
                self.merges.setdefault(len(self.edges), {}).update([_MERGES[merge]])
        return self


@dataclass
class _Table:
    element: Element = field(default_factory=lambda: add(None, "tbl"))
    rows: list[tuple[Element, int, list[int]]] = field(default_factory=list)
    """Each with its left edge and its cells' right edges."""
    cells: list[Element] = field(default_factory=list)
    content: list[Element] = field(default_factory=list)
    grid: list[int] = field(default_factory=list)

    def end_cell(self) -> None:
        self.cells.append(add(None, "tc"))
        self.cells[-1].extend(self.content)
        self.content = []

    def end_row(self, layout: Layout) -> None:
        if self.content:
            self.end_cell()
        row = add(self.element, "tr")
        add(row, "trPr/tblHeader", val=int(layout.is_header))
        for column, cell in enumerate(self.cells):
            properties = add(cell, "tcPr")
            for name, value in layout.merges.get(column, {}).items():
                add(properties, name, val=value)
            row.append(cell)
        self.rows.append((row, layout.left, layout.edges[: len(self.cells)]))
        self.cells = []

    def take_rows(self) -> list[Element]:
        """A cell spans columns where other rows have an edge within it."""
        rows, self.rows = self.rows, []
        counts = {len(edges) for _, _, edges in rows} | {len(self.grid)}
        found = sorted({edge for _, _, edges in rows for edge in edges}.union(self.grid))
        if len(counts - {0}) > 1:
            self.grid = found[:1] + [b for a, b in pairwise(found) if b - a > _SAME_EDGE]
            for row in rows:
                self._span(*row)
        elif rows:  # rows of as many cells are alike, however their edges wander
            self.grid = sorted(rows[-1][2])
        return [row for row, _, _ in rows]

    def _span(self, row: Element, left: int, edges: list[int]) -> None:
        column = bisect(self.grid, left + _SAME_EDGE)
        add(row[0], "gridBefore", val=column)
        for cell, edge in zip(row[1:], edges, strict=False):
            span = max(bisect(self.grid, edge) - column, 1)
            add(cell[-1], "gridSpan", val=span)
            column += span


class Blocks:
    """Takes paragraphs with their depth in tables, and gives what is complete at the top."""

    def __init__(self, is_streamed: bool) -> None:
        """If it is streamed, a table is given as its rows."""
        self._is_streamed = is_streamed
        self.ready: list[Element] = []
        self._open: list[_Table] = []

    def add(self, paragraph: Element, depth: int) -> None:
        if not depth and self._open and self._open[0].cells:
            depth = 1  # some programs do not say so again for each paragraph of a row
        self._reach(depth)
        self._put([paragraph])

    def end_cell(self, depth: int) -> None:
        self._reach(depth)
        self._open[-1].end_cell()

    def end_row(self, depth: int, layout: Layout) -> None:
        self._reach(depth)
        self._open[-1].end_row(layout)
        if self._is_streamed and depth == 1 and len(self._open[0].rows) >= _ROWS_AT_ONCE:
            self.ready += self._open[0].take_rows()

    def close(self) -> None:
        self._reach(0)

    def _reach(self, depth: int) -> None:
        depth = min(depth, _DEEPEST)
        self._open += [_Table() for _ in range(depth - len(self._open))]
        while len(self._open) > depth:
            table = self._open.pop()
            loose, table.content = table.content, []
            if table.cells:
                table.end_row(Layout())
            rows = table.take_rows()
            self._put((rows if self._is_streamed and not self._open else [table.element]) + loose)

    def _put(self, elements: list[Element]) -> None:
        (self._open[-1].content if self._open else self.ready).extend(elements)
