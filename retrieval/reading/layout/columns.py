"""Cuts a page along its gutters, into regions that are each read from top to bottom."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from retrieval.reading.layout.geometry import TextLine, TextRun, lines_of
from retrieval.reading.layout.rules import Rules, between

_CANDIDATES = 8
_LINE_OF_PROSE = 8  # the least width, in the type's size


def regions(runs: Sequence[TextRun], rules: Rules) -> Iterator[Sequence[TextRun]]:
    lines = lines_of(runs)
    found = [
        (gutter, _down_to_the_foot(columns, gutter))
        for gutter in _gutters(runs)
        for band in _bands(lines, gutter)
        if (columns := _columns_in(band, gutter, rules))
    ]
    found = [(gutter, band) for gutter, band in found if all(_sides(band, gutter))]
    if not found:
        if runs:
            yield runs
        return
    gutter, band = max(found, key=lambda each: (len(each[1]), -each[0]))
    start = lines.index(band[0])
    above, below = _runs(lines[:start]), _runs(lines[start + len(band) :])
    for region in (above, *_sides(band, gutter), below):
        yield from regions(region, rules)


def _gutters(runs: Sequence[TextRun]) -> list[float]:
    """Just left of where many runs begin."""
    starts: dict[int, float] = {}
    counts: Counter[int] = Counter()
    size = min((run.size for run in runs), default=1)
    for run in runs:
        place = round(run.left / size)
        counts[place] += 1
        starts[place] = min(starts.get(place, run.left), run.left - 0.02 * run.size)
    return [starts[place] for place, count in counts.most_common(_CANDIDATES) if count > 1]


def _bands(lines: list[TextLine], gutter: float) -> Iterator[list[TextLine]]:
    """The stretches of lines that leave the gutter free."""
    for crosses, band in groupby(
        lines, lambda line: any(run.left < gutter < run.right - 0.3 * run.size for run in line.runs)
    ):
        if not crosses:
            yield list(band)


def _columns_in(band: list[TextLine], gutter: float, rules: Rules) -> list[TextLine]:
    """Without what the file has before or after both columns, such as the next heading."""
    if len(band) < 2:
        return []
    orders = [[run.order or 0 for run in line.runs] for line in band]
    latest_above = list(accumulate(map(max, orders), max))
    earliest_below = list(accumulate(map(min, reversed(orders)), min))[::-1]
    cuts = [at for at in range(1, len(band)) if latest_above[at - 1] < earliest_below[at]]
    longest = max((band[start:end] for start, end in pairwise([0, *cuts, len(band)])), key=len)
    if _are_columns(band, gutter, rules):
        return longest if 2 * len(longest) > len(band) else band
    # Short ones, among short lines. A table would have more rows.
    sides = _sides(longest, gutter)
    is_alone = len(sides[1]) == len(_sides(band, gutter)[1])
    is_prose = all(side and _is_long(side[0]) for side in sides)
    return longest if is_alone and is_prose and _are_columns(longest, gutter, rules) else []


def _down_to_the_foot(band: list[TextLine], gutter: float) -> list[TextLine]:
    """Narrow things beneath the left column are part of it only if the file has them in it."""
    reaching = [at for at, line in enumerate(band) if line.runs[-1].left >= gutter]
    if not reaching:
        return band
    left, right = (
        [run.order or 0 for run in side]
        for side in _sides(band[reaching[0] : reaching[-1] + 1], gutter)
    )
    if len(left) < 2 or max(left) >= min(right):
        return band
    own, end = range(min(left), min(right)), len(band)
    while end > reaching[-1] + 1 and not any(run.order in own for run in band[end - 1].runs):
        end -= 1
    return band[:end]


def _are_columns(band: list[TextLine], gutter: float, rules: Rules) -> bool:
    """As opposed to the columns of a table, whose rows must stay together."""
    left, right = sides = _sides(band, gutter)
    if min(len(left), len(right)) < 2:
        return False
    top, bottom = (
        choose(side[end].middle for side in sides) for choose, end in ((max, 0), (min, -1))
    )
    if top >= bottom:
        return False  # not side by side
    reach = 2 * left[0].size
    heights = {
        round(rule.place / reach)
        for rule in between(rules.partings, top, bottom)
        if rule.start < gutter + reach and rule.end > gutter - reach
    }
    long = min(sum(map(_is_long, side)) / len(side) for side in sides)
    if left[0].order is not None:
        in_order = sorted([*left, *right], key=lambda run: run.order or 0)
        switches = sum((a.left < gutter) != (b.left < gutter) for a, b in pairwise(in_order))
        if switches == 1 or (switches * 5 <= len(band) and switches > len(heights)):
            return long > 0.2 or (len(band) < 8 and len(left) + len(right) <= 2 * len(band))
        if switches <= 5 and len(band) > 20:
            return long > 0.2
    if len(heights) >= 2:
        return False
    return (long >= 0.6 and len(band) >= 3) or (long > 0.3 and all(map(_flows, sides)))


def _flows(side: list[TextRun]) -> bool:
    """Whether sentences run on from line to line, for longer than they do in a table's cells."""
    lines = lines_of(side)
    runs_on = (
        _is_long(above.main) and above.text[-1:] not in ".!?" and below.text[:1].islower()
        for above, below in pairwise(lines)
    )
    return any(does and len(list(pairs)) >= 3 for does, pairs in groupby(runs_on))


def _is_long(run: TextRun) -> bool:
    has_words = run.rows or run.text.count(" ") >= 2 or not run.text.isascii()
    return bool(has_words) and run.right - run.left >= _LINE_OF_PROSE * run.size


def _sides(band: list[TextLine], gutter: float) -> tuple[list[TextRun], list[TextRun]]:
    runs = _runs(band)
    return [run for run in runs if run.left < gutter], [run for run in runs if run.left >= gutter]


def _runs(lines: list[TextLine]) -> list[TextRun]:
    return [run for line in lines for run in line.runs]
