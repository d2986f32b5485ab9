"""Finds the rows that are worked out from others, by their formulas or their arithmetic.

No word decides it. Every match is weighed in bits: how unlikely it is by chance, and how much the
row differs from ordinary ones, against how unlikely a total is in that place.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retrieval.tables.totals.evidence import Evidence, Rows
from retrieval.tables.totals.search import Reading, best_reading

__all__ = ["Evidence", "Totals", "find_totals"]

_SURE = 3.0  # bits
_POSSIBLE = -0.5
_BELOW = 1.5  # the cost of totals that stand above their rows
_ROUNDS = 3


@dataclass(frozen=True)
class Totals:
    sure: dict[int, int]
    """By its place in the table, the place of the first row that a total covers."""
    unsure: list[int]
    was_searched: bool = True


def find_totals(evidence: Evidence, progress: Callable[[], None]) -> Totals:
    """In rounds, since a pivot table has subtotals above their rows and a total below them all."""
    formulas = evidence.formulas()
    sure = {at: at for at in formulas}
    if evidence.is_too_long:
        return Totals(sure, [], was_searched=False)
    unsure: set[int] = set()
    rows = evidence.rows(formulas)
    for _ in range(_ROUNDS):
        if len(rows) < 3 or not rows.values.size:
            break
        found, unsure = _round(rows, progress)
        if not found:
            break
        sure |= found
        rows = rows.without(np.isin(rows.places, list(sure)))
    if len(rows) > 3 and not sure and _ends_like_a_total(rows):
        unsure.add(int(rows.places[-1]))
    return Totals(sure, sorted(unsure - sure.keys()))


def _round(rows: Rows, progress: Callable[[], None]) -> tuple[dict[int, int], set[int]]:
    reading, weak = best_reading(rows, progress)
    bits = reading.bits
    if not rows.has_formula.any():
        turned = rows.turned()
        other, other_weak = best_reading(turned, progress)
        if other.bits - _BELOW > max(bits, _SURE - _BELOW):
            rows, reading, weak, bits = turned, other, other_weak, other.bits - _BELOW
    found = {
        int(rows.places[row]): int(rows.places[min(start, row)])
        for row, start in _sure(reading, bits, rows)
    }
    possible = [row for row, gain in weak.items() if gain >= _POSSIBLE]
    possible += [total.row for total in reading.totals()]
    return found, {int(rows.places[row]) for row in possible if not found or row >= len(rows) - 1}


def _sure(reading: Reading, bits: float, rows: Rows) -> list[tuple[int, int]]:
    """A weak total stands if a sure one is built on it, or if the table has surer ones."""
    found = []
    covered_from = len(rows)
    for total in reading.totals():  # the last comes first
        is_supported = bits >= _SURE and (
            total.row >= covered_from or total.bits > 1 or total.has_totals
        )
        if rows.has_formula[total.row] or is_supported:
            found.append((total.row, total.start))
            covered_from = min(covered_from, total.start)
    return found


def _ends_like_a_total(rows: Rows) -> bool:
    """As it does if it was mistyped, or takes in rows that are hidden."""
    last, others = rows.values[-1], rows.values[:-1]
    sums = others.sum(axis=0)
    is_large = last > 1.5 * np.abs(others).max(axis=0)
    margin = 0.5 if rows.oddness[-1] >= 2 else 0.03
    return bool((is_large & (np.abs(last - sums) <= margin * sums)).any())
