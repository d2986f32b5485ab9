"""Text with its place on a page. Coordinates grow rightwards and downwards, in any unit."""

import cmath
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Generic, NamedTuple, TypeVar

from retrieval.reading.parts import Row

MARKER = re.compile(r"[•‣·*–■-◿☐-☒✀-➿⬀-⯿-]|\(?(\d{1,3}|[a-z]|[ivx]+)[.)]|(\d\d?\.){2,}")
_T = TypeVar("_T")


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: Iterable[Sequence[float]]) -> "Box":
        across, down = zip(*points, strict=True)
        return cls(min(across), min(down), max(across), max(down))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def meets(self, other: "Box") -> bool:
        left, top, right, bottom = other
        return (
            left <= self.right and self.left <= right and top <= self.bottom and self.top <= bottom
        )

    def grown(self, by: float) -> "Box":
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def within(self, other: "Box") -> "Box":
        left, right = (min(max(x, other.left), other.right) for x in (self.left, self.right))
        top, bottom = (min(max(y, other.top), other.bottom) for y in (self.top, self.bottom))
        return Box(left, top, right, bottom)


def turn(box: Box, degrees: int) -> Box:
    if not degrees:
        return box
    by = cmath.rect(1, math.radians(degrees))
    corners = (complex(x, y) * by for x, y in product(box[::2], box[1::2]))
    return Box.around((corner.real, corner.imag) for corner in corners)


class BoxIndex(Generic[_T]):
    """Finds things by their place, in the order in which they were given."""

    _CELL = 32
    _MOST_CELLS = 100  # of one box: a larger one is not entered in each

    def __init__(self, things: Iterable[tuple[Box, _T]]) -> None:
        self._things = list(things)
        self._large: list[int] = []
        self._cells: dict[tuple[float, float], list[int]] = defaultdict(list)
        for index, (box, _) in enumerate(self._things):
            if not (cells := self._cells_of(box)):
                self._large.append(index)
            for cell in cells:
                self._cells[cell].append(index)

    def at(self, x: float, y: float) -> list[_T]:
        near = self._cells.get((x // self._CELL, y // self._CELL), [])
        things = (self._things[index] for index in sorted(near + self._large))
        return [thing for place, thing in things if place.holds(x, y)]

    def meeting(self, box: Box) -> list[_T]:
        near = self._things
        if cells := self._cells_of(box):
            indices = {index for cell in cells for index in self._cells.get(cell, ())}
            near = [self._things[index] for index in sorted(indices.union(self._large))]
        return [thing for place, thing in near if place.meets(box)]

    def _cells_of(self, box: Box) -> list[tuple[int, int]]:
        cell = self._CELL
        left, top, right, bottom = box[0] // cell, box[1] // cell, box[2] // cell, box[3] // cell
        if not 0 < (right - left + 1) * (bottom - top + 1) <= self._MOST_CELLS:
            return []
        return list(product(range(int(left), int(right) + 1), range(int(top), int(bottom) + 1)))


@dataclass(eq=False, slots=True)
class Piece:
    """A word or a part of one, in one style."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_bold: bool = False
    is_spaced: bool = True
    """The file has a space before it."""
    is_struck: bool = False
    is_large_sign: bool = False
    span: tuple[int, int] = (0, 0)
    """Its first and its last character, among the page's."""
    note: str = ""
    """The marks of comments on it."""

    @property
    def box(self) -> Box:
        size = self.size
        return Box(self.left, self.baseline - 0.88 * size, self.right, self.baseline + 0.22 * size)


@dataclass(eq=False, slots=True)
class TextRun:
    """Words that follow each other on a line."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    bold: bool = False
    order: int | None = None
    """Its place in the file, which is often the order of reading. OCR has none."""
    rows: Sequence[Row] = ()
    """Of a ruled table, for which it stands in among the page's text."""

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    @property
    def is_figure(self) -> bool:
        return sum(map(str.isdecimal, self.text)) > sum(map(str.isalpha, self.text)) / 2

    def is_level_with(self, other: "TextRun") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared >= 0.5 * min(self.bottom - self.top, other.bottom - other.top)


@dataclass(frozen=True)
class TextLine:
    runs: list[TextRun]  # from left to right

    @cached_property
    def main(self) -> TextRun:
        return max(self.runs, key=lambda run: len(run.text))

    @property
    def text(self) -> str:
        return " ".join(run.text for run in self.runs)

    @property
    def size(self) -> float:
        return self.main.size

    @property
    def top(self) -> float:
        return self.main.top

    @property
    def bottom(self) -> float:
        return self.main.bottom

    @property
    def left(self) -> float:
        return self.runs[0].left

    @property
    def right(self) -> float:
        return self.runs[-1].right

    @property
    def bold(self) -> bool:
        return all(run.bold for run in self.runs)


def lines_of(runs: Iterable[TextRun]) -> list[TextLine]:
    groups: list[list[TextRun]] = []
    for run in sorted(runs, key=lambda run: run.middle):
        if groups and groups[-1][0].is_level_with(run):
            groups[-1].append(run)
        else:
            groups.append([run])
    return [TextLine(sorted(group, key=lambda run: run.left)) for group in groups]
