"""From words at places on a page to headings, paragraphs and tables in reading order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from retrieval.reading.layout.bidi import is_right_to_left
from retrieval.reading.layout.columns import regions
from retrieval.reading.layout.geometry import TextLine, TextRun, lines_of
from retrieval.reading.layout.grids import table_at
from retrieval.reading.layout.prose import Typography, continues, paragraphs
from retrieval.reading.layout.ruled import with_ruled_tables
from retrieval.reading.layout.rules import Rules
from retrieval.reading.parts import END_OF_TABLE, Paragraph, Part, Row

__all__ = ["Rules", "TextRun", "Typography", "lay_out"]


def lay_out(runs: Sequence[TextRun], rules: Rules, typography: Typography) -> list[Part]:
    typography.note(runs)
    # In a mirror, a page that is read from the right is like any other.
    if is_right_to_left("".join(run.text for run in runs)):
        runs = [replace(run, left=-run.right, right=-run.left) for run in runs]
        rules = rules.mirrored()
    parts: list[Part] = []
    for region in regions(with_ruled_tables(runs, rules, typography), rules):
        for first, *rest in _stretches(region, rules, typography):
            last = parts[-1] if parts else None
            if (
                isinstance(last, Paragraph)
                and isinstance(first, Paragraph)
                and continues(last, first)
            ):
                parts[-1] = Paragraph(typography.join([last.text, first.text]))
            else:
                # A table at the top of a page may go on from the page before.
                parts += [END_OF_TABLE, first] if isinstance(last, Row) else [first]
            parts += rest
    return parts


def _stretches(
    region: Sequence[TextRun], rules: Rules, typography: Typography
) -> Iterator[Sequence[Part]]:
    """Each ruled table, and what lies between them."""
    lines: list[TextLine] = []
    for line in lines_of(region):
        if words := [run for run in line.runs if not run.rows]:
            lines.append(TextLine(words))
        for table in (run.rows for run in line.runs if run.rows):
            yield from _parts(lines, rules, typography)
            yield table
            lines = []
    yield from _parts(lines, rules, typography)


def _parts(lines: list[TextLine], rules: Rules, typography: Typography) -> Iterator[Sequence[Part]]:
    start = at = 0
    while at < len(lines):
        length, rows = table_at(lines, at, rules, typography)
        if rows:
            if at > start:
                yield list(paragraphs(lines[start:at], typography))
            yield rows
            start = at + length
        at += length
    if start < len(lines):
        yield list(paragraphs(lines[start:], typography))
