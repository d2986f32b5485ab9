"""CSV and its kin, with commas, semicolons, tabs or bars."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from retrieval.reading.limits import UnreadableError
from retrieval.reading.parts import Part, Row

_SEPARATORS = "\t;|,"  # the likeliest to be one, when a file has several
_DECIMAL_MARKS = {",": ".", ";": ","}  # as spreadsheets pair them
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\s*$', re.IGNORECASE | re.MULTILINE)
_SAMPLE_LINES = 200
_LONG_LINE = 10_000
_LONGEST_CELL = 1 << 20
_END = "\uffff"


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
        )


def sniff(head: str, *, expected: bool) -> Dialect | None:
    """Unless a table is `expected`, the text must look like nothing else."""
    if declared := _DECLARATION.match(head):
        return Dialect(declared[1])
    lines = head.splitlines(keepends=True)[:_SAMPLE_LINES]
    if len(lines) > 1 and len(lines[-1]) > len(head) / 2 > _LONG_LINE:
        lines.pop()  # the head ends within it
    dialects = [_dialect(separator, head) for separator in _SEPARATORS]
    scores = {dialect: _score(dialect, lines) for dialect in dialects}
    best = max(scores, key=lambda dialect: scores[dialect])
    if expected:
        return best if scores[best] else Dialect("\t")
    # In prose a space follows each comma, and Markdown draws a line under its header.
    if head.count(best.separator + " ") * 2 > head.count(best.separator) or "---" in head:
        return None
    return best if scores[best] >= 0.75 and len(lines) > 1 else None


def _dialect(separator: str, head: str) -> Dialect:
    """Programs that write tabs often quote nothing, and then a cell may begin with a quote."""
    stray = separator == "\t" and re.search(
        r'(^|\t)"([^"\t]|"")*("[^"\t\n]|\t[^"]*\Z)', head, re.MULTILINE
    )
    return Dialect(separator, quoted=not stray)


def _score(dialect: Dialect, lines: list[str]) -> float:
    """1 if it splits all rows, and all alike. A title above them counts for little."""
    rows = [row for row in dialect.rows(lines) if any(cell.strip() for cell in row)]
    split = [row for row in rows if sum(bool(cell.strip()) for cell in row) > 1]
    if not split:
        return 0
    title = min(rows.index(split[0]), 5)
    ((_, alike),) = Counter(map(len, split)).most_common(1)
    if len(split) == 1 and len(rows) > 1:
        return 0
    return (len(split) + alike) / 2 / (len(rows) - 0.8 * title)


def read(lines: Iterable[str], dialect: Dialect) -> Iterator[Part]:
    csv.field_size_limit(_LONGEST_CELL)
    lines = iter(lines)
    first = [line for line in islice(lines, 1) if not _DECLARATION.match(line)]
    number = 0
    try:
        for number, cells in enumerate(dialect.rows(chain(first, lines, [_END])), 1):
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise _unclosed(number)
            yield Row(cells, number=number, decimal_mark=_DECIMAL_MARKS.get(dialect.separator, ""))
    except csv.Error:
        raise _unclosed(number + 1) from None


def _unclosed(row: int) -> UnreadableError:
    return UnreadableError(
        "damaged",
        f"Row {row} of this table opens a quotation mark that is never closed, "
        "or has a cell of over a million characters.",
    )
