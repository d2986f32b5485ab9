"""Which cells of a table without upright lines cover several rows or columns."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, pairwise

from retrieval.reading.layout.geometry import TextLine, TextRun
from retrieval.reading.layout.prose import Typography
from retrieval.reading.layout.rules import Rule, Rules, between
from retrieval.reading.layout.spans import Span

Column = tuple[float, float]
_Grid = dict[tuple[int, int], list[TextRun]]
_WIDEST_HEADING = 12  # columns


def place_of(run: TextRun, columns: list[Column]) -> int:
    after = bisect(columns, run.centre, key=lambda column: column[0])
    near = range(max(after - 2, 0), min(after + 2, len(columns)))
    return max(near, key=lambda index: _overlap(run, columns[index]))


def _overlap(run: TextRun, column: Column) -> float:
    """Below zero, it is the distance between them."""
    return min(run.right, column[1]) - max(run.left, column[0])


def floating(
    lines: list[TextLine], columns: list[Column], rules: Rules
) -> tuple[list[TextRun], list[TextLine]]:
    """The runs that stand halfway between two rows, and the lines without them."""
    heights = [sorted(run.middle for run in line.runs)[len(line.runs) // 2] for line in lines]
    full = [
        at
        for at, line in enumerate(lines)
        if 2 * len(line.runs) > len(columns) and len(line.runs) > 1
    ]
    pitch = min((heights[b] - heights[a] for a, b in pairwise(full)), default=0)
    labels = []
    for above, below in pairwise(full):
        top, bottom = heights[above], heights[below]
        near = [run for line in lines[above : below + 1] for run in line.runs]
        off = [r for r in near if abs(r.middle - (top + bottom) / 2) < 0.15 * (bottom - top)]
        if off and bottom - top < 1.4 * pitch:
            taken = {place_of(run, columns) for run in near if run not in off}
            partings = between(rules.partings, top, bottom)
            is_row = any(
                place_of(run, columns) in taken or _is_crossed(run, partings) for run in off
            )
            labels += [] if is_row or bottom - top > 3.5 * off[0].size else off
    gone = set(labels)
    kept = ([run for run in line.runs if run not in gone] for line in lines)
    return labels, [TextLine(runs) for runs in kept if runs]


def _is_crossed(run: TextRun, partings: Sequence[Rule]) -> bool:
    return any(rule.start < run.centre < rule.end for rule in partings)


def spans_of(
    rows: list[list[TextLine]],
    labels: list[TextRun],
    columns: list[Column],
    rules: Rules,
    typography: Typography,
) -> list[Span]:
    grid: _Grid = defaultdict(list)
    for row, lines in enumerate(rows):
        for run in (run for line in lines for run in line.runs):
            grid[row, place_of(run, columns)].append(run)
    middles = [(lines[0].top + lines[-1].bottom) / 2 for lines in rows]
    for label in labels:
        grid[max(bisect(middles, label.middle) - 1, 0), place_of(label, columns)].append(label)
    grid = dict(grid)
    spans = {
        (row, column): Span.of(
            [TextLine([run]) for run in runs],
            range(row, row + 1),
            range(column, column + 1),
            typography,
        )
        for (row, column), runs in grid.items()
    }
    halfway = set(labels)
    for column in range(len(columns)):
        own = [row for row in range(len(rows)) if (row, column) in grid]
        offset = {row for row in own if grid[row, column][-1] in halfway}
        for row in offset:
            spans[row, column].rows = range(row, row + 2)
        if offset or not (column or any(grid[row, 0][0].is_figure for row in own)):
            heights = _centred(own, offset, len(rows))
            if not (heights or offset):
                heights = _hanging(own, grid, middles, len(columns), rules)
            for row, covered in heights.items():
                spans[row, column].rows = covered
    is_heading = True
    for row in range(len(rows)):
        own = [column for column in range(len(columns)) if (row, column) in grid]
        is_heading &= len(own) < len(columns) - (0 not in own) and row < 2
        start = 0
        for column, following in pairwise([*own, len(columns)]):
            free = range(start, following)
            covered = _covered(grid[row, column][0], column, free, columns, is_heading)
            spans[row, column].columns, start = covered, covered.stop
    return list(spans.values())


def _centred(own: list[int], offset: set[int], height: int) -> dict[int, range]:
    """If each label is at the middle of its rows, then from the foot up they leave no row out."""
    covered, stop = {}, height
    for row in reversed(own):
        start = 2 * row + (row in offset) + 1 - stop
        if stop <= row + (row in offset) or start < 0:
            return {}
        covered[row], stop = range(start, stop), start
    groups = sum(len(rows) > 1 for rows in covered.values())
    return covered if stop <= 2 and groups >= 2 - bool(offset) else {}


def _hanging(
    own: list[int], grid: _Grid, middles: list[float], width: int, rules: Rules
) -> dict[int, range]:
    """A first column's label also holds for the full rows beneath it that have none."""
    covered = {}
    for row, following in pairwise([*own, len(middles)]):
        label, stop = grid[row, 0][0], row + 1
        while stop < following and all((stop, column) in grid for column in range(1, width)):
            if _is_crossed(label, between(rules.partings, middles[stop - 1], middles[stop])):
                break
            # Bare figures beneath a row are more likely a sum.
            if width < 3 or not any(map(str.isalpha, grid[stop, 1][0].text)):
                break
            stop += 1
        if stop > row + 1 and row:
            covered[row] = range(row, stop)
    return covered if len(covered) > 1 else {}


def _covered(
    run: TextRun, column: int, free: range, columns: list[Column], is_heading: bool
) -> range:
    """The columns that it reaches into or, if it is a heading, is centred above."""
    reached = [at for at in free if at == column or _overlap(run, columns[at]) > run.size / 2]
    best = range(reached[0], reached[-1] + 1)
    left, right = columns[column]
    is_flush = min(abs(run.left - left), abs(run.right - right)) < 0.2 * run.size
    if not is_heading or (len(best) == 1 and is_flush):
        return best

    def miss(covered: range) -> float:
        return abs((columns[covered[0]][0] + columns[covered[-1]][1]) / 2 - run.centre)

    near = [at for at in free if abs(at - column) < _WIDEST_HEADING and (at or not column)]
    wider = [range(a, b + 1) for a, b in combinations(near, 2) if a <= best[0] and best[-1] <= b]
    centred = [covered for covered in wider if miss(covered) < 1.5 * run.size]
    return min(
        [best, *centred], key=lambda covered: (round(miss(covered) / run.size), len(covered))
    )
