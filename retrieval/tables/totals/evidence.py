"""What the search for totals needs of each row, in arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import eq

import numpy as np
from numpy.typing import NDArray

from retrieval.tables.cells import Merged
from retrieval.tables.columns import Reader
from retrieval.tables.drafts import Batch, Draft
from retrieval.tables.figures import YEAR
from retrieval.tables.survey import Survey

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

SHORT = 300  # rows, of which each is examined

_MOST_COLUMNS = 16
_MOST_VALUES = 4_000_000
_FINEST_SCALE = 4
_MOST_ODD = 6.0  # bits


@dataclass(frozen=True)
class Rows:
    places: NDArray[np.intp]
    values: Floats
    """[row, column], in units of the column's last decimal place, and 0 where there is none."""
    is_given: Flags
    """[row, column]: whether there is one."""
    grains: Floats
    """Of each column: the step between the values that it is likely to hold."""
    oddness: Floats
    """Bits by which a row's blanks and label speak for a total, or against one."""
    parts: NDArray[np.intp]
    """Equal for rows that no gap or section divides."""
    has_formula: Flags
    is_turned: bool = False

    def __len__(self) -> int:
        return len(self.places)

    def without(self, gone: Flags) -> "Rows":
        return self._taken(~gone)

    def turned(self) -> "Rows":
        return replace(self._taken(slice(None, None, -1)), is_turned=True)

    def _taken(self, which: Flags | slice) -> "Rows":
        return Rows(
            self.places[which],
            self.values[which],
            self.is_given[which],
            self.grains,
            self.oddness[which],
            self.parts[which],
            self.has_formula[which],
        )


class Evidence:
    def __init__(self, draft: Draft, readers: Sequence[Reader]) -> None:
        self._draft, self._readers = draft, readers
        used = [at for at, survey in enumerate(draft.surveys) if not survey.is_empty]
        numeric = [
            at for at in used if readers[at].type == "number" and not _has_years(draft.surveys[at])
        ]
        room = min(_MOST_COLUMNS, _MOST_VALUES // draft.rows)
        self.is_too_long = bool(numeric) and not room
        self._measures = numeric[-room:] if room else []
        self._watched = used[:_MOST_COLUMNS] if self._measures else []
        self._values = np.zeros((draft.rows, len(self._measures)))
        self._blank = np.zeros((draft.rows, len(self._watched)), bool)
        self._labels: list[str] = []
        self._formulas: dict[int, list[int]] = {}
        self._count = 0

    def add(
        self, batch: Batch, values: Mapping[int, Sequence[str]], units: Mapping[int, Sequence[str]]
    ) -> None:
        """`values` are those of the columns of numbers and dates."""
        here = slice(self._count, self._count + len(batch.numbers))
        for place, at in enumerate(self._measures):
            self._values[here, place] = [float(value or "nan") for value in values[at]]
            if {"%"} < self._draft.surveys[at].units:  # a margin among amounts is no term
                self._values[here, place][[unit == "%" for unit in units[at]]] = np.nan
        for place, at in enumerate(self._watched):
            strip, blank = batch.strips[at], self._blank[here, place]
            blank[:] = [not text for text in values.get(at, strip.texts)]
            if at and at not in values:  # as a merged cell is exported
                blank |= list(map(eq, strip.texts, batch.strips[at - 1].texts))
            for row, merged in strip.covered.items():
                blank[row] = merged is Merged.LEFT
        for at, strip in enumerate(batch.strips):
            if strip.formulas:
                self._formulas.setdefault(at, []).extend(here.start + row for row in strip.formulas)
        if self._draft.rows <= SHORT and self._watched:
            self._labels += batch.strips[self._watched[0]].texts
        self._count = here.stop

    def formulas(self) -> set[int]:
        """Nearly all cells of a running balance use the one above, and none of them is a total."""
        found: set[int] = set()
        for at, rows in self._formulas.items():
            cells = self._draft.surveys[at].kinds.total()
            if len(rows) < 2 or len(rows) < min(cells - 1, 0.7 * cells):
                found.update(rows)
        return found

    def rows(self, formulas: set[int]) -> Rows:
        scales = [min(self._readers[at].scale, _FINEST_SCALE) for at in self._measures]
        values = self._values
        is_given = ~np.isnan(values)
        values[~is_given] = 0
        values *= 10.0 ** np.array(scales)
        values.round(out=values)
        begins, has_formula = np.zeros((2, self._count), bool)
        begins[[at for at in (*self._draft.gaps, *self._draft.sections) if at < self._count]] = True
        has_formula[list(formulas)] = True
        places = np.arange(self._count)
        oddness = self._oddness(begins)
        return Rows(places, values, is_given, grains(values), oddness, begins.cumsum(), has_formula)

    def _oddness(self, begins: Flags) -> Floats:
        count = self._count
        bits = np.zeros(count)
        labels = [at for at in self._watched if at not in self._measures]
        ordinary = np.zeros(count)
        for at, blank in zip(self._watched, self._blank.T, strict=True):
            if 0 < (blanks := int(blank.sum())) <= count / 2:
                bits = np.maximum(bits, blank * (1 + np.log2(count / blanks)))
            if at in labels:
                ordinary += ~blank
        if self._labels and self._watched[0] in labels:
            styles = [_style(label) for label in self._labels]
            usual, alike = Counter(styles).most_common(1)[0]
            if alike > max(1, count / 2):
                bits += [2.0 * (style != usual) for style in styles]
        if begins.sum() <= count / 3:
            bits += 2.0 * (begins & np.append(begins[1:], True))  # it stands alone
        # A total has a label or two. A row that fills in its other columns looks like any other.
        bits -= 2.0 * np.clip(ordinary - 1 - (bits > 0), 0, 4)
        return np.minimum(bits, max(_MOST_ODD, np.log2(count) / 2))


def _has_years(survey: Survey) -> bool:
    years = [int(text) for text in survey.values if YEAR.fullmatch(text)]
    return len(years) > 0.7 * len(survey.values) and any(year % 50 for year in years)


def _style(label: str) -> tuple[bool, ...]:
    is_shouted = label.isupper() and len(label) > 4
    return is_shouted, label.endswith(":"), label.startswith("**"), any(map(str.isdigit, label))


def grains(values: Floats) -> Floats:
    """Round figures add up by chance more often: between their divisor and its power of ten."""
    divisors = np.gcd.reduce(np.clip(values, -1e18, 1e18).astype(np.int64), axis=0).clip(1)
    zeros = (divisors[:, None] % 10 ** np.arange(1, 18) == 0).sum(axis=1)
    return np.asarray(np.sqrt(divisors * 10.0**zeros))
