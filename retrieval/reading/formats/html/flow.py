"""Gathers a page's text into paragraphs, headings, lists and tables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from retrieval.reading.formats.html.grid import Credit, Grid
from retrieval.reading.formats.numbering import spell
from retrieval.reading.marks import Run, joined
from retrieval.reading.parts import END_OF_TABLE, LONGEST_PART, Code, Heading, Paragraph, Part

_LEVELS = {"title": 0, "h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6}
_LISTS = ("ol", "ul", "menu", "dir")
_BLOCKS = set(
    """
    address article aside blockquote body caption center details dialog div dl fieldset figcaption
    figure footer form header hgroup hr legend main p pre search section summary
    """.split()
).union(_LEVELS, _LISTS)
_SECTIONS = ("thead", "tbody", "tfoot")
_OF_TABLES = ("table", "tr", "td", "th", *_SECTIONS)
_LINES = ("br", "li", "dt", "dd")
_NUMERALS = {
    **dict.fromkeys(("a", "lower-alpha", "lower-latin"), "lowerLetter"),
    **dict.fromkeys(("A", "upper-alpha", "upper-latin"), "upperLetter"),
    **dict.fromkeys(("i", "lower-roman"), "lowerRoman"),
    **dict.fromkeys(("I", "upper-roman"), "upperRoman"),
    **dict.fromkeys(("1", "decimal"), "decimal"),
}
_WHOLE = re.compile(r"\s*([+-]?\d{1,9})")
_LONGEST_CELL = 3000

STRUCTURAL = _BLOCKS.union(_OF_TABLES, _LINES)


@dataclass
class _List:
    number: int | None  # of the next item
    step: int
    numerals: str


class Flow:
    def __init__(self) -> None:
        self.marker = ""
        """It goes before the next text."""
        self.preformatted = 0
        self.credit = Credit()
        self._parts: list[Part] = []
        self._runs: list[Run] = []
        self._length = 0
        self._level: int | None = None
        self._lists: list[_List] = []
        self._grids: list[Grid] = []
        self._in_head = False

    @property
    def in_cell(self) -> bool:
        return bool(self._grids and self._grids[-1].span)

    def take(self) -> list[Part]:
        taken, self._parts = self._parts, []
        return taken

    def add(self, run: Run) -> None:
        if self.marker and run.text.strip():
            self._runs.append(Run(self.marker))
            self.marker = ""
        self._runs.append(run)
        self._length += len(run.text)
        if self._length > _LONGEST_CELL:
            self._give_up_table()
        if self._length > LONGEST_PART and run.text[-1:].isspace():
            self._flush()

    def start(self, tag: str, attributes: Mapping[str, str], css: Mapping[str, str]) -> None:
        if tag in _OF_TABLES:
            self._start_of_table(tag, attributes)
        elif tag in _BLOCKS:
            if tag in ("h1", "h2", "h3"):
                self._give_up_table()
            self._flush()
            self._level = _LEVELS.get(tag, self._level)
            self.preformatted += tag == "pre"
            if tag in _LISTS:
                self._lists.append(_list(tag, attributes, css))
        elif tag in _LINES:
            self._runs.append(Run("\n"))
            if tag == "li":
                self.marker = self._next_marker(attributes, css)

    def end(self, tag: str) -> None:
        if tag in _OF_TABLES:
            self._end_of_table(tag)
        elif tag in _BLOCKS:
            self._flush()
            self._level = None if tag in _LEVELS else self._level
            self.preformatted -= tag == "pre"
            if tag in _LISTS:
                self._lists.pop()
        elif tag in ("li", "dt", "dd"):
            self._runs.append(Run("\n"))
            self.marker = ""

    def close(self) -> None:
        self._give_up_table()
        self._flush()

    def _next_marker(self, attributes: Mapping[str, str], css: Mapping[str, str]) -> str:
        if not self._lists or (within := self._lists[-1]).number is None:
            return "- "
        number = whole(attributes, "value", within.number)
        within.number = number + within.step
        return f"{spell(number, _numerals(attributes, css) or within.numerals)}. "

    def _start_of_table(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "table":
            self._give_up_table()
            self._grids.append(Grid(self.credit, attributes.get("role") == "presentation"))
        self._flush()
        if tag == "table" or tag in _SECTIONS:
            self._in_head = tag == "thead"
        if tag in ("td", "th") and self._grids and not (grid := self._grids[-1]).is_layout:
            if grid.span:  # an unclosed element has kept the cell before it open
                grid.close_cell(self._take_text())
            grid.all_headers &= tag == "th" or self._in_head
            grid.span = (whole(attributes, "colspan", 1), whole(attributes, "rowspan", 1))

    def _end_of_table(self, tag: str) -> None:
        grid = self._grids[-1] if self._grids else None
        if grid and grid.span:
            grid.close_cell(self._take_text())
        self._flush()
        if not grid or tag in ("td", "th"):
            return
        if row := grid.close_row():
            self._parts.append(row)
        if tag in _SECTIONS:
            grid.close_section()
            self._in_head = False
        if tag == "table":
            self._grids.pop()
            self._parts.append(END_OF_TABLE)

    def _give_up_table(self) -> None:
        """A cell that holds a table, a heading or pages of text is no cell of data."""
        if self.in_cell:
            cells = self._grids[-1].cells
            self._parts += [Paragraph(cell) for cell in cells if isinstance(cell, str)]
            self._grids[-1] = Grid(self.credit, is_layout=True)

    def _flush(self) -> None:
        if self.in_cell:
            self._runs.append(Run("\n"))
        elif (text := self._take_text()).strip():
            if self._level is not None:
                self._parts.append(Heading(text, self._level))
            else:
                self._parts.append(Code(text) if self.preformatted else Paragraph(text))

    def _take_text(self) -> str:
        text = joined(self._runs) if self._length else ""
        self._runs, self._length = [], 0
        return text


def whole(attributes: Mapping[str, str], name: str, default: int) -> int:
    found = _WHOLE.match(attributes.get(name, ""))
    return int(found[1]) if found else default


def has_unknown_numbers(tag: str, attributes: Mapping[str, str]) -> bool:
    """It counts down from its length, which a stream does not know in time."""
    return tag == "ol" and "reversed" in attributes and "start" not in attributes


def _list(tag: str, attributes: Mapping[str, str], css: Mapping[str, str]) -> _List:
    numerals = _numerals(attributes, css)
    is_numbered = (tag == "ol" or numerals) and not has_unknown_numbers(tag, attributes)
    step = -1 if "reversed" in attributes else 1
    return _List(whole(attributes, "start", 1) if is_numbered else None, step, numerals)


def _numerals(attributes: Mapping[str, str], css: Mapping[str, str]) -> str:
    names = [*css.get("list-style", "").split(), attributes.get("type", "")]
    return next(filter(None, map(_NUMERALS.get, names)), "")
