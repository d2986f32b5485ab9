"""Parts to blocks: clean text that knows its page, its headings and its table."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from retrieval.reading.blocks import Block, Kind
from retrieval.reading.parts import Code, Heading, Page, Paragraph, Part, Row
from retrieval.reading.tables import Table
from retrieval.tables.cells import text_of

_LONGEST_HEADING = 200
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ufffe\uffff\ud800-\udfff]"
)
_LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")


def outline(parts: Iterable[Part], tables: Path | None = None) -> Iterator[Block]:
    page: int | None = None
    above: list[Heading] = []
    path = ""
    table: Table | None = None
    for part in parts:
        if isinstance(part, Page):
            page = part.number
            continue
        if isinstance(part, Row):
            table = table or Table(path)
            cells = [_line(text_of(cell)) for cell in part.cells]
            yield from table.add(cells, part.is_header, page)
            continue
        if table:
            yield from table.finish()
            table = None
        if not (text := _text(part)):
            continue
        if isinstance(part, Heading) and len(text) <= _LONGEST_HEADING:
            above = [*(h for h in above if h.level < part.level), Heading(text, part.level)]
            path = " > ".join(dict.fromkeys(heading.text for heading in above))
            yield Block(Kind.HEADING, text, page, path)
        else:
            yield Block(Kind.CODE if isinstance(part, Code) else Kind.PARAGRAPH, text, page, path)
    if table:
        yield from table.finish()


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
