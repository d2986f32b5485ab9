"""Picks the rows of a long table that are worth examining, without a loop over its rows."""

import numpy as np

from retrieval.tables.totals.evidence import SHORT, Flags, Rows

_RUN = 32  # rows
_TELLING = 12  # bits
_FOLLOWERS = 3  # a total of subtotals comes right after the last of them
_RARE = 0.02


def candidates(rows: Rows) -> list[int]:
    if len(rows) <= SHORT:
        return list(range(1, len(rows)))
    is_odd = rows.oddness >= 2
    picked = rows.has_formula | _sums_a_run(rows, is_odd)
    if is_odd.mean() <= _RARE:
        picked |= is_odd
    for _ in range(_FOLLOWERS):
        picked[1:] |= picked[:-1] & (rows.oddness[1:] >= rows.oddness[:-1]) & _is_no_smaller(rows)
    picked[-_FOLLOWERS:] = True
    return [int(row) for row in np.flatnonzero(picked[1:]) + 1]


def _is_no_smaller(rows: Rows) -> Flags:
    sizes = np.abs(rows.values).sum(axis=1)
    return np.asarray((sizes[1:] >= sizes[:-1]) | (rows.oddness[1:] >= 2))


def _sums_a_run(rows: Rows, is_odd: Flags) -> Flags:
    """Or it towers over the last rows, as the sum of a longer run does."""
    count = len(rows)
    bits, towers = np.zeros(count), np.zeros(count, bool)
    for column, grain in zip(rows.values.T, rows.grains, strict=True):
        values = np.ascontiguousarray(column)
        sizes = np.abs(values)
        rest, highest, matches = values.copy(), np.zeros(count), np.zeros(count, bool)
        slack = (sizes > 1000) * 2.0
        for back in range(1, _RUN + 1):
            rest[back:] -= values[:-back]
            np.maximum(highest[back:], sizes[:-back], out=highest[back:])
            matches |= (np.abs(rest) <= slack) & (is_odd if back == 1 else True)
        bits += matches * np.log2(np.maximum(sizes / grain, 1))
        towers |= (sizes > 4 * highest) & (highest > 0)
    return np.asarray(towers | ((bits > 0) & (bits + 2 * rows.oddness.clip(0) >= _TELLING)))
