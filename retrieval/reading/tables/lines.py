"""Rows that hold something, and a stream of them that can be looked into."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import islice

from retrieval.tables.cells import Cell, Merged
from retrieval.tables.dates import written
from retrieval.tables.figures import YEAR, bare, figure


class Shape(Enum):
    EMPTY = auto()
    WORDS = auto()
    FIGURE = auto()
    MEASURE = auto()
    """A number and a word: 5 kg, but also 2nd."""
    YEAR = auto()
    DATE = auto()


@dataclass
class Line:
    cells: Sequence[str | Cell]
    texts: Sequence[str]
    """The last is not empty."""
    is_header: bool
    after_gap: bool
    page: int | None
    number: int | None
    decimal_mark: str

    @cached_property
    def filled(self) -> list[int]:
        """Its columns that hold something, counting a cell that spans several once."""
        return [
            at for at, text in enumerate(self.texts) if text and self.merged(at) is not Merged.LEFT
        ]

    @cached_property
    def shapes(self) -> list[Shape]:
        return [shape_of(cell) for cell in self.cells]

    @property
    def is_lone(self) -> bool:
        return len(self.filled) < 2

    @property
    def has_figures(self) -> bool:
        return Shape.FIGURE in self.shapes

    @property
    def spans(self) -> bool:
        return any(self.merged(at) is Merged.LEFT for at in range(len(self.cells)))

    def text(self, at: int) -> str:
        return self.texts[at] if at < len(self.texts) else ""

    def shape(self, at: int) -> Shape:
        return self.shapes[at] if at < len(self.cells) else Shape.EMPTY

    def merged(self, at: int) -> Merged | None:
        cell = self.cells[at] if at < len(self.cells) else ""
        return None if isinstance(cell, str) else cell.merged

    def within(self, start: int, end: int | None) -> "Line | None":
        """With only these columns, which move to the left edge."""
        texts = list(self.texts[start:end])
        while texts and not texts[-1]:
            texts.pop()
        cells = self.cells[start : start + len(texts)]
        return replace(self, cells=cells, texts=texts) if texts else None


def shape_of(cell: str | Cell) -> Shape:
    text = cell if isinstance(cell, str) else cell.text
    if isinstance(cell, Cell) and cell.moment:
        return Shape.DATE
    if YEAR.fullmatch(text):
        return Shape.YEAR
    if isinstance(cell, Cell) and cell.number:
        return Shape.FIGURE
    if found := figure(text):
        if YEAR.fullmatch(bare(text)):
            return Shape.YEAR
        is_whole = found.point == found.comma and text[0].isdigit()
        return Shape.MEASURE if found.unit.isalpha() and is_whole else Shape.FIGURE
    if written(text):
        return Shape.DATE
    return Shape.WORDS if text else Shape.EMPTY


class Lines:
    def __init__(self, lines: Iterable[Line]) -> None:
        self._rest = iter(lines)
        self._ahead: deque[Line] = deque()

    def __iter__(self) -> Iterator[Line]:
        return self

    def __next__(self) -> Line:
        return self._ahead.popleft() if self._ahead else next(self._rest)

    def put_back(self, line: Line) -> None:
        self._ahead.appendleft(line)

    def peek(self, count: int) -> list[Line]:
        self._ahead.extend(islice(self._rest, max(count - len(self._ahead), 0)))
        return list(islice(self._ahead, count))

    def take(self, count: int) -> list[Line]:
        return list(islice(self, count))
