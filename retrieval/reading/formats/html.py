"""Web pages, as a stream: what a reader sees, without menus and scripts."""

import io
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import BinaryIO

from retrieval.reading.blocks import Block
from retrieval.reading.encodings import open_text
from retrieval.reading.outline import outline
from retrieval.reading.parts import END_OF_TABLE, LONGEST_PART, Code, Heading, Paragraph, Part, Row

_DECLARED = re.compile(
    rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE
)
_SPACE = re.compile(r"\s+")
_INVISIBLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_UNSEEN = set("script style template noscript nav svg select iframe annotation rt rp".split())
_LEVELS = {"title": 0, "h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6}
_BLOCKS = set(
    """
    address article aside blockquote body caption center details div dl fieldset figcaption
    figure footer form header hr main ol p pre section summary ul
    """.split()
).union(_LEVELS)
_HELD_BYTES = 1 << 20
_LONGEST_CELL = 3000
_WIDEST_SPAN = 100


def read_html(data: bytes | str, encoding: str | None = None) -> Iterator[Block]:
    """In this process, so the caller bounds the size. `encoding` is the one that a server named."""
    if isinstance(data, str):
        data, encoding = data.encode(errors="replace"), None
    return outline(parts(pieces(io.BytesIO(data), encoding)))


def declared_encoding(head: bytes) -> str | None:
    found = _DECLARED.search(head)
    return found[1].decode() if found else None


def pieces(file: BinaryIO, encoding: str | None = None) -> Iterator[str]:
    encoding = encoding or declared_encoding(file.read(4096))
    file.seek(0)
    text = open_text(file, encoding)
    while piece := text.read(1 << 16):
        yield piece


def parts(text: Iterable[str], *, titled: bool = True) -> Iterator[Part]:
    """The parser keeps all that it is fed, so it reads for itself while the parts wait on disk."""
    from lxml import etree

    page = _Page(titled)
    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as spool:

        def spooled() -> Iterator[bytes]:
            yield b" "  # it refuses an empty page
            for piece in filter(None, text):
                yield piece.encode(errors="replace")
                if taken := page.take():
                    pickle.dump(taken, spool)

        stream = spooled()
        parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True)
        etree.parse(SimpleNamespace(read=lambda _: next(stream, b"")), parser)
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield from pickle.load(spool)  # noqa: S301 (written just above)
    yield from page.take()


@dataclass
class _Table:
    is_layout: bool
    """It only places things on the page, as in most e-mail."""
    cells: list[str] = field(default_factory=list)
    all_headers: bool = True
    span: tuple[int, int] | None = None
    """The columns and rows of the open cell."""
    hanging: dict[int, tuple[str, int]] = field(default_factory=dict)
    """By column: the text of a cell from above, and the rows that it has yet to fill."""

    def add(self, text: str) -> None:
        assert self.span
        columns, rows = self.span
        self.span = None
        for each in [text, *[""] * (columns - 1)]:
            self.hanging[len(self.cells)] = (each, rows - 1)
            self.cells.append(each)

    def fill_from_above(self) -> None:
        while (above := self.hanging.get(len(self.cells))) and above[1] > 0:
            self.hanging[len(self.cells)] = (above[0], above[1] - 1)
            self.cells.append(above[0])


class _Page:
    """The parser's target. It is told of every end tag, even one that the page left out."""

    def __init__(self, titled: bool) -> None:
        self._titled = titled
        self._parts: list[Part] = []
        self._text: list[str] = []
        self._length = 0
        self._unseen = 0  # depth within an element that is left out
        self._preformatted = 0
        self._level: int | None = None
        self._lists: list[int | None] = []  # the next number of each that has them
        self._marker = ""
        self._tables: list[_Table] = []

    def take(self) -> list[Part]:
        taken, self._parts = self._parts, []
        return taken

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._unseen or _is_unseen(tag, attributes) or (tag == "title" and not self._titled):
            self._unseen += 1
        elif tag in ("table", "tr", "td", "th"):
            self._start_of_table(tag, attributes)
        elif tag in _BLOCKS:
            if tag in ("h1", "h2", "h3"):
                self._give_up_table()
            self._flush()
            self._level = _LEVELS.get(tag, self._level)
            self._preformatted += tag == "pre"
            if tag in ("ol", "ul"):
                self._lists.append(_whole(attributes, "start") if tag == "ol" else None)
        elif tag in ("br", "li", "dt", "dd"):
            self._text.append("\n")
            if tag == "li":
                self._marker = self._next_marker()
        elif tag == "img" and " " in attributes.get("alt", "").strip():
            self.data(f" {attributes['alt']} ")

    def end(self, tag: str) -> None:
        if self._unseen:
            self._unseen -= 1
        elif tag in ("table", "tr", "td", "th"):
            self._end_of_table(tag)
        elif tag in _BLOCKS:
            self._flush()
            self._level = None if tag in _LEVELS else self._level
            self._preformatted -= tag == "pre"
            if tag in ("ol", "ul"):
                self._lists.pop()

    def data(self, text: str) -> None:
        if self._unseen:
            return
        if self._marker and text.strip():
            text, self._marker = self._marker + text, ""
        self._text.append(text if self._preformatted else _SPACE.sub(" ", text))
        self._length += len(text)
        if self._length > _LONGEST_CELL and self._in_cell():
            self._give_up_table()
        if self._length > LONGEST_PART and text[-1:].isspace():
            self._flush()

    def close(self) -> None:
        self._give_up_table()
        self._flush()

    def _next_marker(self) -> str:
        if not self._lists or (number := self._lists[-1]) is None:
            return "- "
        self._lists[-1] = number + 1
        return f"{number}. "

    def _start_of_table(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "table":
            self._give_up_table()
            self._tables.append(_Table(is_layout=attributes.get("role") == "presentation"))
        self._flush()
        if tag in ("td", "th") and self._tables and not (table := self._tables[-1]).is_layout:
            table.fill_from_above()
            table.all_headers &= tag == "th"
            columns = min(_whole(attributes, "colspan"), _WIDEST_SPAN)
            table.span = (columns, _whole(attributes, "rowspan"))

    def _end_of_table(self, tag: str) -> None:
        table = self._tables[-1] if self._tables else None
        if table and table.span:
            table.add(self._take_text())
        self._flush()
        if table and table.cells and tag in ("tr", "table"):
            table.fill_from_above()
            self._parts.append(Row(table.cells, table.all_headers))
            table.cells, table.all_headers = [], True
        if table and tag == "table":
            self._tables.pop()
            self._parts.append(END_OF_TABLE)

    def _in_cell(self) -> bool:
        return bool(self._tables and self._tables[-1].span)

    def _give_up_table(self) -> None:
        """A cell that holds a table, a heading or pages of text is no cell of data."""
        if self._in_cell():
            self._parts += map(Paragraph, self._tables[-1].cells)
            self._tables[-1] = _Table(is_layout=True)

    def _flush(self) -> None:
        if self._in_cell():
            self._text.append("\n")
        elif (text := self._take_text()).strip():
            if self._level is not None:
                self._parts.append(Heading(text, self._level))
            else:
                self._parts.append(Code(text) if self._preformatted else Paragraph(text))

    def _take_text(self) -> str:
        text = "".join(self._text)
        self._text, self._length = [], 0
        return text


def _is_unseen(tag: str, attributes: Mapping[str, str]) -> bool:
    if tag in ("html", "body"):  # hidden only until a script has run
        return False
    return (
        tag in _UNSEEN
        or attributes.get("hidden") not in (None, "until-found")
        or attributes.get("aria-hidden") == "true"
        or attributes.get("role") in ("navigation", "search")
        or bool(_INVISIBLE.search(attributes.get("style", "")))
    )


def _whole(attributes: Mapping[str, str], name: str) -> int:
    value = attributes.get(name, "").strip()
    return int(value) if value.isdecimal() and len(value) < 7 else 1
