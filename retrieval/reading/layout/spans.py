"""Cells that may cover several rows and columns, and the rows that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from retrieval.reading.layout.geometry import TextLine
from retrieval.reading.layout.prose import Typography
from retrieval.reading.parts import Row
from retrieval.tables.cells import Cell, Merged


@dataclass(slots=True)
class Span:
    text: str
    rows: range
    columns: range
    is_bold: bool

    @classmethod
    def of(
        cls, lines: Sequence[TextLine], rows: range, columns: range, typography: Typography
    ) -> "Span":
        text = typography.join(line.text for line in lines)
        return cls(text, rows, columns, all(line.bold for line in lines))


def rows_of(spans: Sequence[Span]) -> list[Row]:
    """Without the rows and columns in which no cell begins, such as those between double lines."""
    spans = [span for span in spans if span.text]
    rows = sorted({span.rows.start for span in spans})
    columns = sorted({span.columns.start for span in spans})
    cells: dict[tuple[int, int], str | Cell] = {}
    for span in spans:
        for row, column in product(span.rows, span.columns):
            merged = Merged.LEFT if row == span.rows.start else Merged.ABOVE
            cells.setdefault((row, column), Cell(span.text, merged=merged))
    cells.update({(span.rows.start, span.columns.start): span.text for span in spans})
    plain = {span.rows.start for span in spans if not span.is_bold}
    first_plain = min(plain, default=0)
    headers = [row for row in rows if row < first_plain][
        : 1 + any(len(s.columns) > 1 and s.rows.start == rows[0] for s in spans)
    ]
    return [
        Row([cells.get((row, column), "") for column in columns], is_header=row in headers)
        for row in rows
    ]
