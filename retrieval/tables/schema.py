"""What is known of a stored table without opening it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

FIRST_ROWS = 5
LISTED_VALUES = 60


class Column(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    """Never empty, and unique in its table."""
    type: Literal["text", "number", "date"]
    units: tuple[str, ...] = ()
    """Of its numbers. "" is among them if some have one and others none."""
    values: tuple[str, ...] = ()
    """Its commonest texts, the commonest first."""
    has_more_values: bool = False
    doubt: str = ""
    """A sentence on why its numbers or dates may be misread, as 1,234 or 01/02/2024 can."""


class Part(BaseModel):
    """One of the stored tables that a joined one is made of."""

    model_config = ConfigDict(frozen=True)

    number: int
    name: str
    columns: tuple[int | None, ...]
    """For each of the joined table's columns after the first, which names the part: its own."""
    is_typed: tuple[bool, ...]
    """Whether that has the joined column's type."""


class Table(BaseModel):
    model_config = ConfigDict(frozen=True)

    number: int
    """Its place in the file, from 0."""
    name: str
    """Its sheet, heading or title. It may be empty, and need not be unique."""
    page: int | None = None
    columns: tuple[Column, ...]
    rows: int
    """Without its header, with its totals."""
    totals: int = 0
    """How many of its rows are worked out from others."""
    first_rows: tuple[tuple[str, ...], ...] = ()
    doubt: str = ""
    """A sentence on why adding its rows may mislead, such as a row that may be a subtotal."""
    parts: tuple[Part, ...] = Field(default=(), exclude=True)
    """Only of one that `joining` has made, which is never stored."""
