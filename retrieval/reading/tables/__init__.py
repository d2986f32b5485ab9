"""Finds the tables in a run of rows, gives their text as blocks, and hands them on to be stored."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TYPE_CHECKING

from retrieval.reading.blocks import Block
from retrieval.reading.tables import bounds
from retrieval.reading.tables.body import Body, prose
from retrieval.reading.tables.lines import Line, Lines

if TYPE_CHECKING:
    from retrieval.tables.writing import Writer

_MOST_ABREAST = 50


def read(
    rows: Iterable[Line], heading: str, writer: Callable[[], "Writer"] | None, depth: int = 0
) -> Iterator[Block]:
    lines = Lines(rows)
    doubt = ""
    while sample := lines.peek(bounds.SAMPLE):
        if depth < _MOST_ABREAST and (at := bounds.divide(sample)) is not None:
            with tempfile.TemporaryFile() as spool:
                yield from read(_left(lines, at, spool), heading, writer, _MOST_ABREAST)
                yield from read(_spooled(spool), heading, writer, depth + 1)
            continue
        above = lines.take(bounds.lines_above(sample))
        yield from (prose(line, heading) for line in above)
        if above and depth < _MOST_ABREAST and bounds.divide(lines.peek(bounds.SAMPLE)) is not None:
            continue
        body = Body(lines, above, heading, doubt)
        yield from body.read(writer)
        doubt = body.doubt_of_next


def _left(lines: Lines, divide: int, spool: IO[bytes]) -> Iterator[Line]:
    """Sets aside what is to the right, until a row joins the two sides."""
    gaps = [False, False]
    for line in lines:
        if line.text(divide):
            lines.put_back(line)
            return
        for side, part in enumerate((line.within(0, divide), line.within(divide + 1, None))):
            if part:
                part.after_gap |= gaps[side]
                if side:
                    pickle.dump(part, spool)
                else:
                    yield part
            gaps[side] = not part


def _spooled(spool: IO[bytes]) -> Iterator[Line]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)  # noqa: S301 (written just before)
