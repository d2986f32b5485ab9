"""A cell of which its file knows more than the text."""

from dataclasses import dataclass
from enum import Enum, auto

COVERED = "(merged)"
"""The stored text of a place whose figure stands in another cell."""


class Merged(Enum):
    """Where the cell lies that also covers this place."""

    ABOVE = auto()
    LEFT = auto()


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    """As a person reads it. A place that a merged cell covers repeats that cell's text."""
    number: str = ""
    """What `Decimal` reads, if the file stores a number. 12% is "12", with the unit "%"."""
    unit: str = ""
    """The currency or unit that its format shows."""
    moment: str = ""
    """ISO 8601, if the file stores a date."""
    is_total: bool = False
    """Its formula aggregates or combines other rows of its own column."""
    merged: Merged | None = None


def text_of(cell: str | Cell) -> str:
    return cell if isinstance(cell, str) else cell.text
