"""A file does not say why a row is hidden. One that passes the filter was hidden by a person."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from retrieval.reading.formats.number_formats.codes import COMPARISONS
from retrieval.reading.formats.sheets.areas import Area
from retrieval.tables.cells import Cell, text_of

SIGNS = {1: "<", 2: "=", 3: "<=", 4: ">", 5: "<>", 6: ">="}
"""As the binary formats number them."""


@dataclass
class Criterion:
    """If it is empty, it goes by something that is not known here, such as a colour."""

    values: set[str] = field(default_factory=set)
    comparisons: list[tuple[str, str]] = field(default_factory=list)
    needs_all: bool = False

    def surely_passes(self, cell: str | Cell) -> bool:
        if text_of(cell).strip().casefold() in self.values:
            return True
        results = [_surely_holds(cell, *comparison) for comparison in self.comparisons]
        return any(results) and (all(results) or not self.needs_all)


@dataclass(frozen=True)
class Filter:
    area: Area
    """With its header."""
    criteria: dict[int, Criterion]
    """By the sheet's columns."""

    def hides(self, row: int, cells: Mapping[int, str | Cell]) -> bool:
        top, bottom, _, _ = self.area
        is_within = top < row and (row <= bottom or top == bottom)  # some name only the header
        return is_within and not all(
            criterion.surely_passes(cells.get(column, ""))
            for column, criterion in self.criteria.items()
        )


def _surely_holds(cell: str | Cell, sign: str, bound: str) -> bool:
    if isinstance(cell, str):
        is_like = fnmatchcase(cell.strip().casefold(), bound.strip().casefold().replace("[", "[[]"))
        return sign == ("=" if is_like else "<>") and "~" not in cell + bound
    if not cell.number or cell.unit in ("%", "h"):  # the bound is on another scale
        return False
    try:
        return COMPARISONS[sign](float(cell.number), float(bound))
    except ValueError:  # the bound is text
        return False
