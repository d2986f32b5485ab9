"""Where a table begins and ends, among the titles, notes and other tables of its sheet."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from retrieval.reading.tables.headers import column_shapes, votes
from retrieval.reading.tables.lines import Line, Shape
from retrieval.tables.cells import Cell

SAMPLE = 40  # lines

_MOST_TITLES = 15  # lines
_MOST_PAIRS = 6  # of words, which more likely describe the next table than are one


def lines_above(lines: Sequence[Line]) -> int:
    """Counts the titles, and the lines such as "Exported: | 3 May", before the first table."""
    start = 0
    while start <= _MOST_TITLES:
        block = _block(lines[start:])
        rest = lines[start + len(block) :]
        if not rest or not _is_preamble(block, rest):
            break
        start += len(block)
    return start + _narrower(lines[start:])


def begins_table(lines: Sequence[Line], header: Sequence[Line], body: Sequence[Line]) -> bool:
    """Whether the first line, or the one after its titles, is the start of another table."""
    titles = len(list(takewhile(_is_title, lines)))
    if titles == len(lines) or titles > _MOST_TITLES:
        return False
    line, below = lines[titles], _block(lines[titles + 1 :])
    if len(below) < 3 and not any(row.has_figures for row in (line, *below)):
        below = [*below, *_block(lines[titles + 1 + len(below) :])]  # a gap may follow a header
    if header and line.texts == header[0].texts:
        return bool(titles and below)
    if not below:
        return False
    old, new = column_shapes(body), column_shapes(below)
    if line.is_header and not (line.has_figures or line.is_lone or body[-1].is_header):
        return lines[0].after_gap or (bool(header) and votes(line, new)[0] > 0)
    unlike, alike = votes(line, new)
    words = [line.texts[at] for at in line.filled if at in new]
    figures = [row for row in below if row.has_figures]
    is_heading = unlike > alike and not any(text in row.texts for row in figures for text in words)
    if is_heading and len(words) == 1 and line.shapes[-1] is Shape.YEAR:
        is_heading = not any(Shape.YEAR in row.shapes for row in (*body, *below))
    if not lines[0].after_gap:
        is_marked = bool(titles) or (bool(header) and line.texts[0] == header[0].texts[0] != "")
        are_names = len(words) > 1 or Shape.FIGURE in new.values()
        return is_heading and not alike and is_marked and are_names
    if is_heading:
        return True
    if old:  # its figures have ended, or moved to other columns
        return (
            not any(
                row.shape(at) not in (Shape.EMPTY, Shape.WORDS)
                for row in (line, *below)
                for at in old
            )
            and not line.has_figures
            and _extent([line, *below]) != _extent(body)
        )
    return not line.has_figures and _extent([line]) == _extent([line, *below]) != _extent(
        [*header, *body]
    )


def is_second_list(lines: Sequence[Line], body: Sequence[Line]) -> bool:
    """Two lists of names and amounts, which nothing joins: no third column, gap or total."""
    both = [*body, *lines]
    if min(len(body), len(lines)) < 2 or len(both) >= SAMPLE:
        return False
    if sum(line.after_gap for line in both) != 1 or any(
        line.filled != both[0].filled for line in both
    ):
        return False
    if any([line.shapes[at] for at in line.filled] != [Shape.WORDS, Shape.FIGURE] for line in both):
        return False
    if any(isinstance(cell, Cell) and cell.is_total for line in both for cell in line.cells):
        return False
    sizes = [len(line.texts[-1]) for line in both]
    return sizes[-1] < max(sizes)


def divide(lines: Sequence[Line]) -> int | None:
    """The empty column between two tables that stand side by side."""
    used = sorted({at for line in lines if not line.is_lone for at in line.filled})
    for index in range(2, len(used) - 1):
        at = used[index] - 1
        if at > used[index - 1] and not any(line.text(at) for line in lines):
            left = [part for line in lines if (part := line.within(0, at))]
            right = [part for line in lines if (part := line.within(at + 1, None))]
            if _are_apart(left, right, len(lines)):
                return at
    return None


def _are_apart(left: list[Line], right: list[Line], height: int) -> bool:
    """An empty column may also just space the years of one statement."""
    left, right = ([line for line in side if not line.is_lone] for side in (left, right))
    if min(len(left), len(right)) < 2:
        return False
    first, second = left[0], right[0]
    shapes = column_shapes(right[1:])
    has_labels = shapes.get(min(line.filled[0] for line in right)) is not Shape.FIGURE
    repeats = first.texts[first.filled[0]] == second.texts[second.filled[0]]
    if repeats or not has_labels or second.has_figures:
        return repeats
    has_figures = (
        Shape.FIGURE in shapes.values() and Shape.FIGURE in column_shapes(left[1:]).values()
    )
    is_whole = height < SAMPLE
    return has_figures and (is_whole or len(left) != len(right))


def _is_title(line: Line) -> bool:
    return line.is_lone and not line.has_figures


def _block(lines: Sequence[Line]) -> Sequence[Line]:
    """Up to the next gap."""
    return lines[: 1 + len(list(takewhile(lambda line: not line.after_gap, lines[1:])))]


def _extent(lines: Sequence[Line]) -> tuple[int, int]:
    return min(line.filled[0] for line in lines), max(len(line.texts) for line in lines)


def _is_preamble(block: Sequence[Line], rest: Sequence[Line]) -> bool:
    table = [line for line in rest if not line.is_lone]
    if all(line.is_lone for line in block):
        is_list = len(block) > 2 and sum(line.has_figures for line in block) > 1
        return not is_list and (bool(table) or (len(block) < 3 and len(_block(rest)) > 1))
    pairs = [line for line in block if not line.is_lone]
    if len(table) < 2 or any(line.is_header for line in pairs):
        return False
    if all(line.texts[line.filled[0]].endswith(":") for line in pairs):
        return not table[0].has_figures
    unlike, alike = votes(table[0], column_shapes(table[1:]))
    is_narrower = max(len(line.filled) for line in pairs) < len(table[0].filled)
    if alike or not (unlike or is_narrower) or any(len(line.filled) > 2 for line in pairs):
        return False
    values = [line.shapes[line.filled[1]] for line in pairs]
    is_table = len(values) > 2 and set(values[1:]) <= {Shape.FIGURE, Shape.MEASURE, Shape.YEAR}
    return not is_table and (len(pairs) <= _MOST_PAIRS or len(set(values[1:])) > 1)


def _narrower(lines: Sequence[Line]) -> int:
    """Counts such lines where no gap parts them from the header."""
    block = _block(lines)
    if sum(not line.is_lone for line in block) > 2 or (len(block) > 2 and block[-1].has_figures):
        lines = block
    widths = Counter(len(line.texts) for line in lines if not line.is_lone)
    if not widths:
        return 0
    usual = max(widths, key=lambda width: (widths[width], width))
    margin = min(line.filled[0] for line in lines)
    full = [len(line.filled) for line in lines if len(line.texts) >= usual]
    first = next(
        at
        for at, line in enumerate(lines)
        if not line.is_lone and (line.is_header or len(line.texts) >= usual)
    )
    # A header may leave its last columns unnamed, and the rows above it may name groups of them.
    if first and lines[first].has_figures and not lines[first].is_header:
        wide = [
            at for at, line in enumerate(lines[:first]) if not (line.is_lone or line.has_figures)
        ]
        first = wide[-1] if wide else first
    elif first > _MOST_TITLES or any(
        len(line.filled) > 2 and line.has_figures for line in lines[:first]
    ):
        first = next(at for at, line in enumerate(lines) if not line.is_lone)
    while (
        first and not lines[first].after_gap and _names_groups(lines[first - 1], margin, max(full))
    ):
        first -= 1
    if first and _is_under_one_name(lines, first):
        first -= 1
    return first if first <= _MOST_TITLES else 0


def _names_groups(line: Line, margin: int, width: int) -> bool:
    if line.has_figures or line.texts[line.filled[0]].endswith(":"):
        return False
    if line.is_lone:
        return line.filled[0] > margin and (line.spans or line.is_header)
    return (
        line.spans
        or line.filled[0] > margin
        or len(line.filled) > max(2, width / 2)
        or line.filled[-1] - margin > 2
    )


def _is_under_one_name(lines: Sequence[Line], first: int) -> bool:
    """The header of a table whose first column has no name may be a single cell."""
    above = lines[first - 1]
    return (
        lines[first].has_figures
        and above.is_lone
        and above.filled[0] > lines[first].filled[0]
        and not above.has_figures
    )
