"""Parts to blocks: clean text that knows its page, its headings and its table."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, cast

from retrieval.reading.blocks import Block, Kind
from retrieval.reading.parts import Code, Heading, Page, Paragraph, Part, Row
from retrieval.reading.tables import read as read_tables
from retrieval.reading.tables.lines import Line
from retrieval.tables.cells import Cell, Merged, text_of

if TYPE_CHECKING:
    from retrieval.tables.writing import Writer

_Paged = tuple[Heading | Paragraph | Code | Row, int | None]

_LONGEST_HEADING = 200
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ufffe\uffff\ud800-\udfff]"
)
_LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")


def outline(
    parts: Iterable[Part], tables: Path | None = None, progress: Callable[[], None] = lambda: None
) -> Iterator[Block]:
    """By its end, any tables are stored at `tables`. `progress` is called while that goes on."""
    with ExitStack() as stack:

        @cache
        def writer() -> "Writer":
            from retrieval.tables.writing import Writer

            assert tables
            return stack.enter_context(closing(Writer(tables, progress)))

        yield from _blocks(parts, writer if tables else None)
        if writer.cache_info().currsize:
            writer().finish()


def _blocks(parts: Iterable[Part], writer: Callable[[], "Writer"] | None) -> Iterator[Block]:
    above: list[Heading] = []
    path = ""
    for are_rows, run in groupby(_paged(parts), lambda paged: isinstance(paged[0], Row)):
        if are_rows:
            yield from read_tables(_lines(run), path, writer)
            continue
        for part, page in run:
            if isinstance(part, Row) or not (text := _text(part)):
                continue
            if isinstance(part, Heading) and len(text) <= _LONGEST_HEADING:
                above = [*(h for h in above if h.level < part.level), Heading(text, part.level)]
                path = " > ".join(dict.fromkeys(heading.text for heading in above))
                yield Block(Kind.HEADING, text, page, path)
            else:
                kind = Kind.CODE if isinstance(part, Code) else Kind.PARAGRAPH
                yield Block(kind, text, page, path)


def _paged(parts: Iterable[Part]) -> Iterator[_Paged]:
    page = None
    for part in parts:
        if isinstance(part, Page):
            page = part.number
        else:
            yield part, page


def _lines(rows: Iterable[_Paged]) -> Iterator[Line]:
    above: list[str] = []
    after_gap = False
    for row, page in rows:
        assert isinstance(row, Row)
        has_cells = Cell in map(type, row.cells)
        raw = list(map(text_of, row.cells)) if has_cells else cast(list[str], row.cells)
        joined = " ".join(filter(None, raw))
        is_clean = _clean(joined) == joined == " ".join(joined.split())
        texts = list(raw if is_clean else map(_line, raw))
        while texts and not texts[-1]:
            texts.pop()
        if not texts:
            after_gap = True
            continue
        cells: Sequence[str | Cell] = texts
        if has_cells:
            cells = [_cell(row.cells[at], at, texts, above) for at in range(len(texts))]
            if all(not cell or (isinstance(cell, Cell) and cell.merged) for cell in cells):
                continue
        yield Line(cells, texts, row.is_header, after_gap, page, row.number, row.decimal_mark)
        above, after_gap = texts, False


def _cell(cell: str | Cell, at: int, texts: list[str], above: list[str]) -> str | Cell:
    """A place is covered only by a cell that was read: its origin may have been hidden."""
    text = texts[at]
    if isinstance(cell, str) or not text:
        return text
    merged = None
    if cell.merged:
        places = {Merged.ABOVE: above[at : at + 1], Merged.LEFT: texts[max(at - 1, 0) : at]}
        merged = next((way for way in (cell.merged, *Merged) if places[way] == [text]), None)
    return (
        cell
        if (text, merged) == (cell.text, cell.merged)
        else replace(cell, text=text, merged=merged)
    )


def _text(part: Heading | Paragraph | Code) -> str:
    if isinstance(part, Heading):
        return _line(part.text)
    lines = _clean(part.text).splitlines()
    if isinstance(part, Code):
        return "\n".join(line.rstrip() for line in lines).strip("\n")
    return "\n".join(" ".join(words) for line in lines if (words := line.split()))


def _line(text: str) -> str:
    return " ".join(_clean(text).split())


def _clean(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    text = _INVISIBLE.sub("", _COLOURS.sub("", text)).replace("\xa0", " ")
    text = _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", text)
