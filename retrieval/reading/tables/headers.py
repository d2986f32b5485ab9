"""Tells a table's header from its data, and makes one name for each column of its rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile

from retrieval.reading.tables.lines import Line, Shape
from retrieval.tables.cells import Merged

_MOST_ROWS = 6
_LOOKED_AT = 12  # rows under a header
_LONGEST_UNIT = 10  # characters
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_TYPED = (Shape.FIGURE, Shape.MEASURE, Shape.YEAR, Shape.DATE)


def column_shapes(lines: Sequence[Line]) -> dict[int, Shape]:
    """Of the columns that hold mostly numbers or dates."""
    counts: dict[int, Counter[Shape]] = {}
    for line in lines[:_LOOKED_AT]:
        for at in () if line.is_lone and line.shapes[-1] is Shape.WORDS else line.filled:
            if any(map(str.isalnum, line.texts[at])):
                counts.setdefault(at, Counter())[line.shapes[at]] += 1
    return {
        at: Shape.FIGURE if count[Shape.FIGURE] else max(_TYPED, key=count.__getitem__)
        for at, count in counts.items()
        if count[Shape.WORDS] * 2 <= count.total()
    }


def votes(line: Line, columns: dict[int, Shape]) -> tuple[int, int]:
    """How many of its cells are unlike the numbers or dates of their column, and how many alike."""
    shapes = [
        (line.shape(at), shape)
        for at, shape in columns.items()
        if any(map(str.isalnum, line.text(at)))
    ]
    years = [
        int(line.texts[at][:4])
        for at in columns
        if line.shape(at) is Shape.YEAR and line.texts[at][:4].isdigit()
    ]
    # 2000 alone, or 1900 beside 2150, are amounts.
    is_series = len(years) > 2 and years in (sorted(set(years)), sorted(set(years), reverse=True))
    are_close = all(b - a <= 25 for a, b in pairwise(sorted(years)))
    are_years = (is_series or are_close) and any(year % 50 for year in years)
    alike = sum(
        shape in (usual, Shape.FIGURE) or (shape is Shape.YEAR and not are_years)
        for shape, usual in shapes
    )
    return len(shapes) - alike, alike


def header_rows(lines: Sequence[Line]) -> int:
    """How many of a table's first lines are its header."""
    marked = len(list(takewhile(lambda line: line.is_header, lines)))
    count = marked if marked < min(len(lines), _MOST_ROWS + 1) else 1
    if not count and not _heads(lines[0], lines[1:]):
        return 0
    count = max(count, 1)
    while count < min(_MOST_ROWS, len(lines) - 1) and _goes_on(
        lines[count - 1], lines[count], lines[count + 1 :]
    ):
        count += 1
    return count


def names_of(header: Sequence[Line], margin: int) -> list[str]:
    width = max((len(line.texts) for line in header), default=0)
    parts: list[list[str]] = [[] for _ in range(width)]
    for index, line in enumerate(header):
        is_last = index == len(header) - 1
        is_units = bool(index) and _are_units(header[index - 1], line, margin)
        spreads = not (is_last or line.spans or _are_units(line, header[index + 1], margin))
        group = ""
        for at in range(margin, width):
            text = line.text(at)
            if spreads:  # a CSV has a merged name only in its first column
                is_above_a_name = bool(header[index + 1].text(at))
                text = text or group * is_above_a_name
                group = text if is_above_a_name and at > margin else ""
            if text and is_units and parts[at] and not _BRACKETED.fullmatch(text):
                text = f"({text})"
            if text and line.text(at) not in parts[at][-1:]:
                parts[at].append(text)
    return [" ".join(words) for words in parts[margin:]]


def _heads(line: Line, below: Sequence[Line]) -> bool:
    if not below:
        return False
    if len(line.filled) == 2 and all(
        row.texts[row.filled[0]].endswith(":") for row in (line, below[0])
    ):
        return False
    columns = column_shapes(below)
    unlike, alike = votes(line, columns)
    if unlike > alike:
        return True
    if alike:
        has_corner = all(row.filled[0] < line.filled[0] for row in below[:_LOOKED_AT])
        return (has_corner and len(line.filled) > 1) or _counts_up(line, below[0])
    recurring = sum(
        any(row.text(at) == line.texts[at] for row in below[:_LOOKED_AT] if row.texts != line.texts)
        for at in line.filled
    )
    return recurring * 2 < len(line.filled) or line.spans or any(map(below[0].merged, line.filled))


def _counts_up(line: Line, below: Line) -> bool:
    """Columns may be named 1, 2, 3 or 10, 20, 30."""

    def steps(row: Line) -> set[int]:
        numbers = [int(text) for text in row.texts if text.isdecimal() and len(text) < 5]
        return {b - a for a, b in pairwise(numbers)} if len(numbers) > 3 else set()

    return len(found := steps(line)) == 1 and min(found) > 0 and len(steps(below)) != 1


def _goes_on(above: Line, line: Line, below: Sequence[Line]) -> bool:
    """Whether `line` is another row of the header."""
    columns = column_shapes(below)
    unlike, alike = votes(line, columns)
    if line.texts == above.texts and not any(map(line.merged, line.filled)):
        return False
    if any(line.merged(at) is Merged.ABOVE for at in line.filled):
        return True
    if line.after_gap or (line.is_lone and line.filled[0] <= below[0].filled[0]):
        return False
    if alike:
        return above.spans and _counts_up(line, below[0])
    if above.spans:
        divided = [at for at in range(len(above.texts)) if above.merged(at) is Merged.LEFT]
        return (unlike > 0 or not (columns or above.is_header)) and any(
            at in line.filled for at in divided
        )
    is_inset = all(row.filled[0] < line.filled[0] for row in (above, *below[:_LOOKED_AT]))
    if is_inset and not any(map(str.isdigit, "".join(line.texts))):
        are_signs = all(at in columns and len(line.texts[at]) < 4 for at in line.filled)
        if are_signs or not all(map(above.text, line.filled)):
            return True
    # A row of data may have words such as "n/a" where the others have numbers.
    words = [line.texts[at] for at in line.filled if at in columns]
    if not unlike or any(
        text in row.texts for row in below[:_LOOKED_AT] if row.texts != line.texts for text in words
    ):
        return False
    are_names = len(set(words)) > 1 and not any(map(str.isdigit, "".join(words)))
    is_unnamed = line.filled[0] > below[0].filled[0]
    has_groups = any(
        above.text(at) in ("", above.text(at + 1)) for at in line.filled if at in columns
    )
    return is_unnamed or has_groups or all(map(_BRACKETED.fullmatch, words)) or are_names


def _are_units(above: Line, line: Line, margin: int) -> bool:
    """Short signs such as "kg", each under a name of its own, with nothing in the first column."""
    return (
        not (above.spans or line.text(margin))
        and len(set(above.texts)) >= len(above.filled)
        and all(above.text(at) and len(line.texts[at]) <= _LONGEST_UNIT for at in line.filled)
    )
