"""Finds tables among a region's lines, by how their runs line up. They need no borders."""

from collections import Counter
from itertools import pairwise

from retrieval.reading.layout.alignment import Column, floating, place_of, spans_of
from retrieval.reading.layout.geometry import TextLine, TextRun
from retrieval.reading.layout.prose import Typography
from retrieval.reading.layout.rules import Rules, between
from retrieval.reading.layout.spans import rows_of
from retrieval.reading.parts import Row

_WIDEST_GAP = 2.2  # between rows, in the type's size


def table_at(
    lines: list[TextLine], start: int, rules: Rules, typography: Typography
) -> tuple[int, list[Row]]:
    """How many lines to pass, and their rows if they are a table."""
    lines = _candidates(lines, start, rules)
    split = [line for line in lines if len(line.runs) > 1]
    if len(split) < 2:
        return 1, []
    columns = _columns(split)
    tidy = sum(
        len({place_of(run, columns) for run in line.runs}) == len(line.runs) for line in split
    )
    ruled = [_is_ruled(above, below, rules) for above, below in pairwise(lines)]
    if tidy < 0.7 * len(split) or (len(split) + len(columns) < 5 and not any(ruled)):
        return 1, []
    labels, level = floating(lines, columns, rules)
    ruled = [_is_ruled(above, below, rules) for above, below in pairwise(level)]
    rows = _rows(level, ruled, len(columns) - bool(labels))
    return len(lines), rows_of(spans_of(rows, labels, columns, rules, typography))


def _candidates(lines: list[TextLine], start: int, rules: Rules) -> list[TextLine]:
    """Lines of several runs, and the lines of one that wrapped cells leave among them."""
    taken = [lines[start]]
    if len(taken[0].runs) < 2:
        return taken
    widest, end = taken[0], 1
    for above, line in pairwise(lines[start:]):
        gap = (line.top - above.bottom) / line.size
        if gap > _WIDEST_GAP or (len(taken) > 1 and line.size > 1.15 * above.size):
            break
        if len(line.runs) == 1:
            if sum(line.left < run.right and run.left < line.right for run in widest.runs) > 1:
                break
            wraps = line.left > widest.runs[0].right or _is_underlined(line, rules)
            if end == len(taken) and gap < 0.6 and wraps:
                end += 1
            elif len(taken) - end >= 3:
                break
        else:
            widest = max(widest, line, key=lambda each: len(each.runs))
            end = len(taken) + 1
        taken.append(line)
    return taken[:end]


def _columns(lines: list[TextLine]) -> list[Column]:
    """From the fullest rows. One stray wide space adds no column."""
    counts = Counter(len(line.runs) for line in lines)
    width = max([*(len(line.runs) for line in lines[:2]), *(n for n in counts if counts[n] > 1)])
    full = [line.runs for line in lines if len(line.runs) == width]
    columns = [
        (min(run.left for run in column), max(run.right for run in column))
        for column in zip(*full, strict=True)
    ]
    if any(right > left for (_, right), (left, _) in pairwise(columns)):
        return [(run.left, run.right) for run in full[0]]
    return columns


def _has_rule(run: TextRun, top: float, bottom: float, rules: Rules) -> bool:
    """One that is wider than the run, which an underlined link's is not."""
    return any(
        rule.start < run.left + 1 and rule.end > run.right + 2
        for rule in between(rules.partings, top, bottom)
    )


def _is_ruled(above: TextLine, below: TextLine, rules: Rules) -> bool:
    return any(_has_rule(run, above.main.middle, below.main.middle, rules) for run in below.runs)


def _is_underlined(line: TextLine, rules: Rules) -> bool:
    return _has_rule(line.main, line.main.middle, line.bottom + 3 * line.size, rules)


def _rows(lines: list[TextLine], ruled: list[bool], width: int) -> list[list[TextLine]]:
    """A row's lines lie between two rules, or else closer to each other than rows do."""
    gaps = [(below.top - above.bottom) / below.size for above, below in pairwise(lines)]
    by_rules = sum(ruled) >= 2
    groups = [[lines[0]]]
    for line, gap, parted in zip(lines[1:], gaps, ruled, strict=True):
        wrapped = by_rules or (gap < min(0.5, max(gaps) - 0.25) and len(line.runs) < width)
        if wrapped and not parted:
            groups[-1].append(line)
        else:
            groups.append([line])
    # Rules may also part whole groups of rows.
    return [
        row
        for group in groups
        for row in ([[line] for line in group] if _are_rows(group, width) else [group])
    ]


def _are_rows(lines: list[TextLine], width: int) -> bool:
    full = [line for line in lines if len(line.runs) >= width]
    figures = [line for line in full if any(not any(map(str.isalpha, r.text)) for r in line.runs)]
    return len(figures) > 1 or len(full) > 3
