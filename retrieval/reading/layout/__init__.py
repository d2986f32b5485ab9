"""From words at places on a page to headings, paragraphs and tables in reading order."""

from collections.abc import Iterator, Sequence

from retrieval.reading.layout.columns import regions
from retrieval.reading.layout.geometry import (
    RIGHT_TO_LEFT,
    RuledLine,
    TextLine,
    TextRun,
    join_words,
    lines_of,
)
from retrieval.reading.layout.grids import table_at
from retrieval.reading.layout.prose import Typography, continues, join_lines, paragraphs
from retrieval.reading.parts import END_OF_TABLE, Paragraph, Part

__all__ = [
    "RIGHT_TO_LEFT",
    "RuledLine",
    "TextRun",
    "Typography",
    "join_words",
    "lay_out",
    "lines_of",
]


def lay_out(
    runs: Sequence[TextRun], rules: Sequence[RuledLine], typography: Typography
) -> list[Part]:
    typography.note(runs)
    parts: list[Part] = []
    for region in regions(runs, rules):
        first, *rest = _parts(lines_of(region), rules, typography)
        last = parts[-1] if parts else None
        if isinstance(last, Paragraph) and isinstance(first, Paragraph) and continues(last, first):
            parts[-1] = Paragraph(join_lines([last.text, first.text]))
        else:
            parts += [END_OF_TABLE, first] if parts else [first]
        parts += rest
    return parts


def _parts(
    lines: list[TextLine], rules: Sequence[RuledLine], typography: Typography
) -> Iterator[Part]:
    start = at = 0
    while at < len(lines):
        length, rows = table_at(lines, at, rules)
        if rows:
            # A table at the top of a page may go on from the page before.
            if at:
                yield from paragraphs(lines[start:at], typography)
                yield END_OF_TABLE
            yield from rows
            start = at + length
        at += length
    yield from paragraphs(lines[start:], typography)
