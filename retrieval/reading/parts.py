"""What each format's reader is given, and what it yields. `outline` makes blocks of the parts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from retrieval.reading.limits import Limits
from retrieval.reading.omissions import Omitted
from retrieval.tables.cells import Cell

if TYPE_CHECKING:
    from PIL.Image import Image

Ocr = Callable[["Image"], Sequence[tuple[str, tuple[float, float, float, float]]]]
"""Gives each line of a picture with its left, top, right and bottom."""


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    limits: Limits
    ocr: Ocr | None
    report: Callable[[float], None]
    """Takes the share of the file that has been read."""
    read_attachment: Callable[["Source"], Iterator["Part"]]
    """Reads a file of any format that lies within this one."""
    depth: int = 0
    """How many files it lies within."""
    omissions: Counter[Omitted] = field(default_factory=Counter)
    """Shared with the files within it."""

    def omit(self, kind: Omitted, count: int = 1) -> None:
        """The rule of every reader: what holds content and is not yielded is counted here."""
        self.omissions[kind] += count


@dataclass(frozen=True, slots=True)
class Page:
    number: int | None


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: float
    """It ends the sections of its own level and of greater ones."""


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str


@dataclass(frozen=True, slots=True)
class Code:
    text: str


@dataclass(frozen=True, slots=True)
class Row:
    cells: Sequence[str | Cell]
    is_header: bool = False
    """Set where the format says so. Otherwise the header is found from the cells."""
    number: int | None = None
    """In its sheet, from 1."""
    decimal_mark: str = ""
    """The likelier one in its text, where the format hints at it."""


Part = Page | Heading | Paragraph | Code | Row

END_OF_TABLE = Paragraph("")
"""Any part but a row or a page ends a table, and this one adds nothing."""

LONGEST_PART = 20_000
"""Characters, after which a reader hands on what it has gathered, to keep memory flat."""
