"""A beam search for the set of totals that best explains a table, from its top down.

A total stands in for the rows that it covers, so that later ones can be built on it. Whether 30
is the total of 10 and 20 may show only further down, so both readings are kept for a while.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from math import log2

import numpy as np

from retrieval.tables.totals.candidates import candidates
from retrieval.tables.totals.evidence import SHORT, Flags, Floats, Rows, grains

_BEAM = 5
_BEHIND = 10.0  # bits, beyond which a reading is dropped
_NEAR = 40  # terms, each of which may begin a sum
_NEIGHBOURS = 50  # rows
_LONGEST_DIFFERENCE = 16
_SIGNS = {
    terms: np.array([(*signs, 1) for signs in product((1, -1), repeat=terms - 1)][1:-1])
    for terms in (3, 4)
}


@dataclass(frozen=True, slots=True)
class Total:
    row: int
    start: int
    bits: float
    has_totals: bool
    before: "Total | None"
    """The last one that it does not cover."""
    previous: "Total | None"
    hidden: Floats
    """The sum of the rows that it and those before it stand in for."""
    is_term: bool
    subtracts: bool


@dataclass(frozen=True, slots=True)
class Reading:
    bits: float = 0.0
    count: int = 0
    last: Total | None = None

    def totals(self) -> Iterator[Total]:
        total = self.last
        while total:
            yield total
            total = total.previous


@dataclass(frozen=True, slots=True)
class _Way:
    """A way to work out a row from those above."""

    start: int
    terms: int
    cost: float  # bits
    is_sum: bool = True
    subtracts: bool = False


def best_reading(rows: Rows, progress: Callable[[], None]) -> tuple[Reading, dict[int, float]]:
    """Also gives the bits of each row that matched in the best reading of the rows before it."""
    search = _Search(rows)
    beam = [Reading()]
    weak: dict[int, float] = {}
    for step, row in enumerate(candidates(rows)):
        longer = [each for reading in beam if (each := search.with_total(reading, row))]
        for each in longer:
            if each.last and each.last.previous is beam[0].last:
                weak[row] = each.last.bits
        beam = sorted(longer if rows.has_formula[row] else beam + longer, key=lambda r: -r.bits)
        beam = [each for each in beam[:_BEAM] if each.bits >= beam[0].bits - _BEHIND]
        if step % 1000 == 999:
            progress()
    return beam[0], weak


class _Search:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._zero = np.zeros(rows.values.shape[1])
        self._above = np.vstack([self._zero, rows.values]).cumsum(axis=0)
        self._parts = np.abs(rows.parts - rows.parts[0])

    def with_total(self, reading: Reading, row: int) -> Reading | None:
        rows = self._rows
        bits, way = self._best_way(reading, row)
        if rows.has_formula[row]:
            bits = 0.0
        elif way is None or (bits := bits + self._prior(reading, row, way)) < -_BEHIND:
            return None
        start = way.start if way else row
        before = reading.last
        while before and before.row >= start:
            before = before.before
        # A formula that is no sum, such as a mean, is no term of a later one.
        hidden = self._above[row if way else row + 1] - self._above[start]
        hidden = hidden + (before.hidden if before else 0)
        has_totals = before is not reading.last
        subtracts = way is not None and way.subtracts
        total = Total(
            row, start, bits, has_totals, before, reading.last, hidden, way is not None, subtracts
        )
        return Reading(reading.bits + bits, reading.count + 1, total)

    def _prior(self, reading: Reading, row: int, way: _Way) -> float:
        count = len(self._rows)
        odds = 0.5 / count
        if reading.count:  # a table with one total is likely to have more
            trust = 1 / (1 + 2 ** -min(reading.bits + 2, 20))
            odds = max(odds, trust * min(reading.count / (row + 1), 0.5))
        if reading.last and not way.start and not reading.last.start:
            odds = max(odds, 1 / (row - reading.last.row))  # a statement carries its result on
        if row == count - 1 and reading.count and not way.start:
            odds = 2.0 ** min(reading.count, 3)  # chance hardly ties up all that went before
        elif row == count - 1 and (not way.start or reading.bits > 0):
            odds = 0.5
        elif row >= count - 3 and not way.start:
            odds = max(odds, 0.1)
        return log2(odds) + float(self._rows.oddness[row])

    def _best_way(self, reading: Reading, row: int) -> tuple[float, _Way | None]:
        target = self._rows.values[row]
        terms, starts, costs = self._terms(reading, row)
        if not terms or not target.any():
            return 0.0, None
        values = self._rows.values[terms]
        sums = values.cumsum(axis=0)
        ways: list[tuple[int, float, bool]] = [(at, cost, True) for at, cost in enumerate(costs)]
        results = [sums]
        if len(self._rows) <= SHORT and not self._rows.is_turned:
            count = min(len(terms), _LONGEST_DIFFERENCE)
            results.append(values[1:count] - sums[: count - 1])
            ways += [(at, 1.5 * costs[at] + 1, False) for at in range(1, count)]
            for size in (size for size in _SIGNS if size <= len(terms)):
                results.append(_SIGNS[size] @ values[:size])
                ways += [(size - 1, 1.5 * costs[size - 1] + size + 1, False)] * len(_SIGNS[size])
        far = list(self._far_ways(reading, row, starts[-1]))
        table = np.vstack(results + [result for _, result in far])
        counts = np.array([at + 1 for at, _, _ in ways] + [way.terms for way, _ in far])
        # Each term may have been rounded, and so may floating point.
        slack = np.minimum(np.sqrt(counts)[:, None], np.abs(target) / 200) + 1e-12 * np.abs(target)
        errors = np.abs(table - target)
        matches = (errors <= slack) & (target != 0)
        best: tuple[float, _Way | None] = (0.0, None)
        for index in np.flatnonzero(matches.any(axis=1)):
            if index < len(ways):
                at, cost, is_sum = ways[index]
                way = _Way(starts[at], at + 1, cost, is_sum, subtracts=not is_sum)
            else:
                way = far[index - len(ways)][0]
            spread = np.where(errors[index] > 1e-12 * np.abs(target), 8 * slack[index], 0)
            bits = self._weigh(reading, row, way, values[: way.terms], matches[index], spread)
            if bits is not None and (best[1] is None or bits > best[0]):
                best = bits, way
        return best

    def _terms(self, reading: Reading, row: int) -> tuple[list[int], list[int], list[float]]:
        """From the nearest up: each term's row, where it starts, and the cost of a sum from it."""
        terms: list[int] = []
        starts: list[int] = []
        costs: list[float] = []
        total, at = reading.last, row - 1
        while at >= 0 and len(terms) < _NEAR:
            start, is_total, is_term = at, False, True
            if total and total.row == at:
                start, is_total, is_term, total = total.start, True, total.is_term, total.before
            is_edge = (
                is_total
                or (total and total.row == start - 1)
                or self._parts[start] != self._parts[start - 1]
            )
            if is_term:
                terms.append(at)
                starts.append(start)
                costs.append(0.0 if not start else 0.5 if is_edge else 2 + log2(len(terms)))
            at = start - 1
        return terms, starts, costs

    def _far_ways(self, reading: Reading, row: int, reached: int) -> Iterator[tuple[_Way, Floats]]:
        last = reading.last
        whole = self._above[row] - (last.hidden if last else 0)
        if row == len(self._rows) - 1 > 2 and not (last or self._rows.is_turned):
            follows_a_total = self._rows.places[row] - self._rows.places[row - 1] > 1
            yield (
                _Way(0, row, 2.0 if follows_a_total else 5.5, is_sum=False),
                (whole / row).round(),
            )  # their mean
        if not reached:
            return
        total = last
        for _ in range(_NEAR):
            if total is None:
                break
            if total.row < reached:
                start = total.row + 1
                yield _Way(start, row - start, 1.0), whole - self._above[start] + total.hidden
            total = total.before
        part = int(np.searchsorted(self._parts, self._parts[row - 1]))
        for start in {0, 1, part} if not last else {0}:
            if start < reached:
                yield _Way(start, row - start, float(start > 0)), whole - self._above[start]

    def _weigh(
        self, reading: Reading, row: int, way: _Way, terms: Floats, matches: Flags, spread: Floats
    ) -> float | None:
        rows = self._rows
        target = rows.values[row]
        sizes = np.abs(target)
        steps = np.maximum(np.maximum(rows.grains, spread), grains(np.vstack([terms, target])))
        bits = np.log2(np.maximum(np.minimum(sizes, self._room(row)) / steps, 1)) * matches
        highest = np.abs(terms).max(axis=0)
        misses = ~matches & rows.is_given[row] & ((target != 0) | (highest != 0))
        # A column that is not added, such as a price or a rate, holds a value like the others.
        against = min(2.0 * int(misses.sum()), 5.0) + 2.0 * max(
            0, int(misses.sum() - 2 * matches.sum())
        )
        is_copy = ((terms != 0).sum(axis=0) < 2) & (way.terms <= len(terms))
        if not (matches & ~is_copy).any():
            # Equal rows are common in data. Only other totals can vouch for a group of one.
            is_odd = rows.oddness[row] >= 2 or rows.has_formula[row]
            is_group = way.cost < 1 and not (reading.last and reading.last.row == row - 1)
            if not is_group or misses.any():
                return None
            return min(float(bits.max()), 4.0) - way.cost if is_odd and reading.bits > 3 else -6.0
        bits *= ~is_copy
        if self._is_recurrence(row, way, matches) or self._is_step(row, matches):
            return None
        # Columns in proportion, as a quantity and its cost are, match or miss together.
        shares = (terms[0] / np.where(matches, target, 1)).round(3)
        telling = dict(sorted(zip(shares[matches].tolist(), bits[matches].tolist(), strict=True)))
        # 900 above 400 and 500 is more often the start of a difference than their sum.
        cost = way.cost + 2 * (rows.is_turned and way.terms == 2)
        towers = way.is_sum and (matches & (sizes > 1.5 * highest)).any()
        # Among many columns of small numbers, a few always match.
        strongest, *others = sorted(telling.values(), reverse=True)
        agreement = strongest + sum(max(each - 1, 0) for each in others)
        return float(agreement + towers * min(1.5 * (way.terms - 2), 5) - against - cost)

    def _room(self, row: int) -> Floats:
        """One over the density of each column's other values around this row's."""
        rows = self._rows
        near = slice(max(row - _NEIGHBOURS, 0), row + _NEIGHBOURS)
        distances = np.abs(rows.values[near] - rows.values[row])
        distances = np.sort(np.where(rows.is_given[near], distances, np.inf), axis=0)[1:]
        ranks = np.arange(1, len(distances) + 1)[:, None]
        rooms = (2 * distances + rows.grains) * rows.is_given[near].sum(axis=0).clip(1) / ranks
        return np.asarray(rooms[1:].min(axis=0, initial=np.inf))

    def _is_recurrence(self, row: int, way: _Way, matches: Flags) -> bool:
        """As in 2, 3, 5, 8, where every row is the sum of two."""
        values = self._rows.values[max(row - 3, 0) : row + 2, matches]
        return (
            way.terms == 2
            and len(values) > 3
            and bool((values[2:] == values[1:-1] + values[:-2]).all())
        )

    def _is_step(self, row: int, matches: Flags) -> bool:
        """As in a price list or a schedule, where 1 and 2 make 3 however many digits they have."""
        rows = self._rows
        start = max(min(row - 2, len(rows) - 4), 0)
        if rows.oddness[row] >= 2 or len(run := rows.values[start : start + 4, matches]) < 4:
            return False
        steps = np.diff(run, axis=0)
        slack = np.minimum(2, np.abs(steps[0]) / 100)  # each may have been rounded
        return bool(((np.abs(steps - steps[0]) <= slack) & (steps[0] != 0)).all())
