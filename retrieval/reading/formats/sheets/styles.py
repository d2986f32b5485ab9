"""What a cell's font and number format make of its value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from retrieval.reading import marks, symbols
from retrieval.reading.formats import number_formats
from retrieval.reading.formats.number_formats.codes import GENERAL
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source
from retrieval.tables.cells import Cell

ERRORS = {
    0: "#NULL!",
    7: "#DIV/0!",
    15: "#VALUE!",
    23: "#REF!",
    29: "#NAME?",
    36: "#NUM!",
    42: "#N/A",
}
"""As the binary formats number them."""
_SCRIPTS = {1: marks.Script.RAISED, 2: marks.Script.LOWERED}


class Font(NamedTuple):
    symbols: str = ""
    """Its name, if it shows signs in place of letters."""
    script: int = 0
    """1 if it is raised, and 2 if lowered."""
    is_struck: bool = False


PLAIN = Font()
Text = str | list[tuple[str, Font | None]]
"""A run without a font has that of its cell."""


def font(name: str | None, script: int, is_struck: bool) -> Font:
    return Font(name if name and symbols.is_symbol_font(name) else "", script, is_struck)


def with_runs(text: str, starts: Sequence[tuple[int, Font]]) -> Text:
    """The binary formats give the place where each font starts, in UTF-16's units."""
    if not starts:
        return text
    units = text.encode("utf-16-le", "surrogatepass")
    places = [0, *sorted(2 * start for start, _ in starts), len(units)]
    return [
        (units[start:end].decode("utf-16-le", "replace"), each)
        for start, end, each in zip(
            places, places[1:], [None, *(f for _, f in starts)], strict=False
        )
    ]


def written(text: Text, source: Source, otherwise: Font = PLAIN) -> str:
    if isinstance(text, str) and otherwise == PLAIN:
        return text
    runs = []
    for words, own in [(text, None)] if isinstance(text, str) else text:
        name, script, is_struck = own or otherwise
        shown = symbols.from_font(name, words) if name else words
        if unknown := shown.count(symbols.UNKNOWN) - words.count(symbols.UNKNOWN):
            source.omit(Omitted.CHARACTER, unknown)
        runs.append(marks.Run(shown, _SCRIPTS.get(script), is_struck))
    return marks.joined(runs)


class Style(NamedTuple):
    pattern: str = GENERAL
    font: Font = PLAIN
    is_tick_box: bool = False


@dataclass(frozen=True)
class Styles:
    source: Source
    styles: Sequence[Style]
    from_1904: bool

    def cell(self, value: Text | float | bool, index: int, is_total: bool = False) -> str | Cell:
        style = self.styles[index] if index < len(self.styles) else Style()
        return shown(value, style, self.source, self.from_1904, is_total)


def shown(
    value: Text | float | bool, style: Style, source: Source, from_1904: bool, is_total: bool
) -> str | Cell:
    """An empty string if the cell shows nothing."""
    pattern, own, is_tick_box = style
    if isinstance(value, bool):
        value = marks.tick_box(value) if is_tick_box else str(value).upper()
        own = own._replace(symbols="")
    if isinstance(value, (str, list)):
        text = written(value, source, own)
        if not text or text.isspace():
            return ""
        if (text := number_formats.text(text, pattern)).strip():
            return Cell(text, is_total=True) if is_total else text
    elif (cell := number_formats.cell(value, pattern, from_1904)).text:
        if is_total or own != PLAIN:
            return replace(cell, text=written(cell.text, source, own), is_total=is_total)
        return cell
    if value:  # a format that blanks zeros hides nothing
        source.omit(Omitted.HIDDEN_CELL)
    return ""
