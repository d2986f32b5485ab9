"""Finds the rows that are worked out from others, by their formulas or their arithmetic.

No word decides it. Every match is weighed in bits: how unlikely it is by chance, and how much the
row differs from ordinary ones, against how unlikely a total is in that place.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retrieval.tables.totals.evidence import Evidence, Rows
from retrieval.tables.totals.search import Reading, Total, best_reading

__all__ = ["Evidence", "Totals", "find_totals"]

_SURE = 3.0  # bits
_POSSIBLE = -0.5
_BELOW = 1.5  # the cost of totals that stand above their rows
_ROUNDS = 3
_SHORT_STATEMENT = 8  # rows


@dataclass(frozen=True)
class Totals:
    sure: dict[int, int]
    """By its place in the table, the place of the first row that a total covers."""
    unsure: list[int]
    was_searched: bool = True
    subtracts: bool = False
    """Whether a total takes rows away that are written without a sign."""


def find_totals(evidence: Evidence, progress: Callable[[], None]) -> Totals:
    """In rounds, since a pivot table has subtotals above their rows and a total below them all."""
    formulas = evidence.formulas()
    sure = {at: at for at in formulas}
    if evidence.is_too_long:
        return Totals(sure, [], was_searched=False)
    unsure: set[int] = set()
    subtracts = False
    whole = rows = evidence.rows(formulas)
    for _ in range(_ROUNDS):
        if len(rows) < 3 or not rows.values.size:
            break
        found, possible, has_difference = _round(rows, progress)
        # A row that a sure total has counted is data, however the rest then looks.
        unsure |= possible & {len(whole) - 1} if sure else possible
        if not found:
            break
        sure |= found
        subtracts |= has_difference
        rows = rows.without(np.isin(rows.places, list(sure)))
    if len(sure) == 1 and not formulas and _is_an_entry(whole, *sure):
        return Totals({}, sorted({*unsure, *sure}))
    summary, is_sure = _summary(whole, sure)
    if is_sure:
        sure |= {at: at for at in summary}
    unsure.update(summary)
    if len(sure) > 1 and (whole.oddness[list(sure)] >= 3).mean() > 0.5:
        unsure.update(_stand_out(rows))
    if len(rows) > 3 and len(whole) - 1 not in sure and not unsure and _ends_like_a_total(rows):
        unsure.add(int(rows.places[-1]))
    return Totals(sure, sorted(unsure - sure.keys()), subtracts=subtracts)


def _round(rows: Rows, progress: Callable[[], None]) -> tuple[dict[int, int], set[int], bool]:
    reading, weak = best_reading(rows, progress)
    bits = reading.bits
    if _may_stand_above(reading, rows):
        turned = rows.turned()
        other, other_weak = best_reading(turned, progress)
        if other.bits > _SURE and (other.bits - _BELOW > bits or _is_whole(reading, rows)):
            rows, reading, weak, bits = turned, other, other_weak, other.bits - _BELOW
    sure = _sure(reading, bits, rows)
    found = {int(rows.places[total.row]): int(rows.places[total.start]) for total in sure}
    possible = [row for row, gain in weak.items() if gain >= _POSSIBLE]
    possible += [total.row for total in reading.totals()]
    unsure = {int(rows.places[row]) for row in possible if not found or row == len(rows) - 1}
    # One difference and a total on top are the same arithmetic. Only their looks can tell.
    is_mirrored = (
        len(sure) == 1 and _is_whole(reading, rows) and (rows.is_turned or sure[0].subtracts)
    )
    if is_mirrored and len(rows) <= _SHORT_STATEMENT and rows.oddness[0] == rows.oddness[-1]:
        unsure.add(int(rows.places[0]))
    return found, unsure, any(total.subtracts for total in sure)


def _is_an_entry(rows: Rows, at: int) -> bool:
    """Amid the others and as fully filled in, as the payment of the two invoices before it is."""
    return 0 < at < len(rows) - 2 and bool(rows.oddness[at] < 0)


def _is_whole(reading: Reading, rows: Rows) -> bool:
    return reading.last is not None and (reading.last.start, reading.last.row) == (0, len(rows) - 1)


def _may_stand_above(reading: Reading, rows: Rows) -> bool:
    """A statement that subtracts also reads as sums from the bottom up, ending in its first row."""
    if rows.has_formula.any():
        return False
    if not (reading.last and _is_whole(reading, rows)):
        return True
    if reading.count > 1 or not reading.last.subtracts:
        return reading.count == 1 and reading.bits < _SURE
    first, last = rows.oddness[[0, -1]]
    return bool(first > last or (first == last and len(rows) > 3))


def _sure(reading: Reading, bits: float, rows: Rows) -> list[Total]:
    """A weak total stands if a sure one is built on it, or if the table has surer ones."""
    found = []
    covered_from = len(rows)
    for total in reading.totals():  # the last comes first
        is_supported = bits >= _SURE and (
            total.row >= covered_from or total.bits > 1 or total.has_totals
        )
        if rows.has_formula[total.row] or is_supported:
            found.append(total)
            covered_from = min(covered_from, total.start)
    return found


def _ends_like_a_total(rows: Rows) -> bool:
    """As it does if it was mistyped, or takes in rows that are not shown."""
    last, others = rows.values[-1], rows.values[:-1]
    sums = others.sum(axis=0)
    is_large = last > 1.2 * np.abs(others).max(axis=0)
    margin = 0.25 if len(others) > 4 else 0.03
    is_near = last >= 0.7 * sums if rows.oddness[-1] >= 2 else np.abs(last - sums) <= margin * sums
    return bool((is_large & is_near).sum() * 2 >= max(rows.is_given[-1].sum(), 1))


def _stand_out(rows: Rows) -> list[int]:
    """Rows that look like the table's totals and tower over their neighbours."""
    sizes = np.abs(rows.values).sum(axis=1)
    neighbours = np.maximum(np.append(0, sizes[:-1]), np.append(sizes[1:], 0))
    return [int(at) for at in rows.places[(rows.oddness >= 3) & (sizes > 1.5 * neighbours)]]


def _summary(rows: Rows, sure: dict[int, int]) -> tuple[list[int], bool]:
    """Rows at the end that add up to the same total as all before them, and if that is sure."""
    last = len(rows) - 1
    if len(sure) != 1 or not 2 < (start := sure.get(last, 0)) < last - 1 < 2 * start:
        return [], False
    target = rows.values[last]
    if not ((rows.values[:start].sum(axis=0) == target) & (target > 50 * rows.grains)).any():
        return [], False
    return list(range(start, last)), bool((rows.oddness[start:last] >= 2).all())
