"""Tables whose cells are drawn. Where a line is missing between two places, one cell spans both."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product

from retrieval.reading.layout.geometry import Box, TextLine, TextRun, lines_of
from retrieval.reading.layout.prose import Typography
from retrieval.reading.layout.rules import Rule, Rules, between
from retrieval.reading.layout.spans import Span, rows_of

_REACH = 2.5  # lines that come this close meet
_NARROWEST = 5  # lines that are closer are one double line
_MOST_PLACES = 20_000
_MOST_RULES = 1500


@dataclass
class _Cell:
    rows: range
    columns: range
    runs: list[TextRun] = field(default_factory=list)


def with_ruled_tables(
    runs: Sequence[TextRun], rules: Rules, typography: Typography
) -> Sequence[TextRun]:
    """One run stands in for all of a table's."""
    for level, upright in _lattices(rules):
        xs = _places([r.place for r in upright], [end for r in level for end in (r.start, r.end)])
        ys = _places([r.place for r in level], [end for r in upright for end in (r.start, r.end)])
        if len(xs) < 3 or len(ys) < 3 or len(xs) * len(ys) > _MOST_PLACES:
            continue
        frame = Box(xs[0], ys[0], xs[-1], ys[-1])
        inside = [run for run in runs if frame.holds(run.centre, run.middle)]
        if len(inside) < 3 or any(run.rows for run in inside):
            continue
        cells = _filled(_cells(xs, ys, level, upright), xs, ys, inside)
        if not _is_table(cells, len(xs) - 1, len(ys) - 1):
            continue
        first = min(inside, key=lambda run: run.top)
        table = TextRun("", xs[0], first.top, xs[-1], first.bottom, first.size)
        table.order = min(run.order or 0 for run in inside)
        table.rows = rows_of(list(_spans(cells, ys, typography)))
        taken = set(inside)
        runs = [*(run for run in runs if run not in taken), table]
    return runs


def _lattices(rules: Rules) -> list[tuple[list[Rule], list[Rule]]]:
    """The sets of lines that hang together, the smallest first."""
    upright = [rule for rule in rules.upright if rule.end - rule.start > _NARROWEST]
    if len(upright) > _MOST_RULES:
        return []
    parents = list(range(len(upright)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = index = parents[parents[index]]
        return index

    numbers = {rule: index for index, rule in enumerate(upright)}
    crossing = []
    for rule in rules.level:
        near = between(upright, rule.start - _REACH, rule.end + _REACH)
        if met := [numbers[r] for r in near if r.start - _REACH < rule.place < r.end + _REACH]:
            crossing.append((rule, met[0]))
            for index in met[1:]:
                parents[root(index)] = root(met[0])
    found: dict[int, tuple[list[Rule], list[Rule]]] = defaultdict(lambda: ([], []))
    for rule, index in crossing:
        found[root(index)][0].append(rule)
    for index, rule in enumerate(upright):
        found[root(index)][1].append(rule)
    return sorted((each for each in found.values() if each[0]), key=lambda each: len(each[0]))


def _places(lines: list[float], ends: list[float]) -> list[float]:
    """A table without a frame reaches as far as its inner lines do."""
    places: list[float] = []
    for place in sorted([*lines, min(ends), max(ends)]):
        if not places or place - places[-1] > _NARROWEST:
            places.append(place)
    return places


def _is_drawn(rules: Sequence[Rule], place: float, start: float, end: float) -> bool:
    middle = (start + end) / 2
    return any(r.start < middle < r.end for r in between(rules, place, place + _NARROWEST))


def _cells(
    xs: list[float], ys: list[float], level: list[Rule], upright: list[Rule]
) -> dict[tuple[int, int], _Cell]:
    cells: dict[tuple[int, int], _Cell] = {}
    height, width = len(ys) - 1, len(xs) - 1
    for row, column in product(range(height), range(width)):
        if (row, column) in cells:
            continue
        right, bottom = column + 1, row + 1
        while (
            right < width
            and (row, right) not in cells
            and not _is_drawn(upright, xs[right], ys[row], ys[row + 1])
        ):
            right += 1
        while bottom < height and not (
            any(_is_drawn(level, ys[bottom], *pair) for pair in pairwise(xs[column : right + 1]))
            or any(_is_drawn(upright, x, *ys[bottom : bottom + 2]) for x in xs[column + 1 : right])
        ):
            bottom += 1
        cell = _Cell(range(row, bottom), range(column, right))
        cells.update(dict.fromkeys(product(cell.rows, cell.columns), cell))
    return cells


def _filled(
    cells: dict[tuple[int, int], _Cell], xs: list[float], ys: list[float], runs: list[TextRun]
) -> list[_Cell]:
    for run in runs:
        # Text that is too long for its cell runs out at the right.
        x = min(run.centre, run.left + run.size)
        row, column = bisect(ys, run.middle, 1, len(ys) - 1), bisect(xs, x, 1, len(xs) - 1)
        cells[row - 1, column - 1].runs.append(run)
    return list({id(cell): cell for cell in cells.values()}.values())


def _is_table(cells: list[_Cell], width: int, height: int) -> bool:
    """As opposed to a chart, a page's frame, or a table of which only some columns are ruled."""
    filled = [cell for cell in cells if cell.runs]
    lines = [line for cell in filled for line in lines_of(cell.runs)]
    parted = sum(len(line.runs) > 1 and not _is_amount(line) for line in lines)
    return (
        len({cell.rows.start for cell in filled}) > 1
        and len({cell.columns.start for cell in filled}) > 1
        and len(filled) > max(2, len(cells) / 8)
        and parted < 0.25 * len(lines)
    )


def _is_amount(line: TextLine) -> bool:
    """Accountants put the currency at the far left of the cell."""
    return len(line.runs) == 2 and len(line.runs[0].text) == 1 and not line.runs[0].is_figure


def _spans(cells: list[_Cell], ys: list[float], typography: Typography) -> Iterator[Span]:
    """Between two lines there may be several rows."""
    bands: dict[int, list[_Cell]] = defaultdict(list)
    for cell in cells:
        if len(cell.rows) == 1:
            bands[cell.rows.start].append(cell)
    tops = [_row_tops(bands[band]) for band in range(len(ys) - 1)]
    starts = [0]
    for inner in tops:
        starts.append(starts[-1] + 1 + len(inner))
    for cell in cells:
        rows = range(starts[cell.rows.start], starts[cell.rows.stop])
        lines, inner = lines_of(cell.runs), tops[cell.rows.start]
        if len(cell.rows) > 1 or not inner or _is_label(cell, lines, inner):
            yield Span.of(lines, rows, cell.columns, typography)
            continue
        by_row: dict[int, list[TextLine]] = defaultdict(list)
        for line in lines:
            by_row[rows.start + bisect(inner, line.main.middle)].append(line)
        for row, own in by_row.items():
            yield Span.of(own, range(row, row + 1), cell.columns, typography)


def _is_label(cell: _Cell, lines: list[TextLine], tops: list[float]) -> bool:
    """One line for all the rows of its band: it names them, or stands between two of them."""
    if len(lines) != 1:
        return False
    run = lines[0].main
    is_between = any(abs(top - run.middle) < 0.3 * run.size for top in tops)
    return is_between or not (cell.columns.start or run.is_figure)


def _row_tops(band: list[_Cell]) -> list[float]:
    """Of the rows after a band's first: figures do not wrap, so each is on a row of its own."""
    columns = [lines for cell in band if len(lines := lines_of(cell.runs)) > 1]
    figures = [lines for lines in columns if all(map(_is_number, lines))]
    if len(columns) < 2 or not figures:
        return []
    longest = max(figures, key=len)
    others = [line for lines in columns if lines is not longest for line in lines]
    heights = {round(line.bottom / 2) + slack for line in others for slack in (-1, 0, 1)}
    return [line.top for line in longest[1:] if round(line.bottom / 2) in heights]


def _is_number(line: TextLine) -> bool:
    """Not half of a range, nor a share in brackets beneath a count."""
    text = line.text
    is_part = text[-1] in "-–/," or (text[0] == "(" and "%" in text)
    return text in "-–—" or (line.runs[-1].is_figure and not is_part)
