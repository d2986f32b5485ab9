"""What a reader left out or could not read. It is only counted, since a name could give it away."""

from collections.abc import Mapping
from enum import StrEnum


class Omitted(StrEnum):
    """The values are stored."""

    HIDDEN_SHEET = "hidden_sheet"
    HIDDEN_ROW = "hidden_row"
    HIDDEN_COLUMN = "hidden_column"
    HIDDEN_CELL = "hidden_cell"
    HIDDEN_SLIDE = "hidden_slide"
    HIDDEN_TEXT = "hidden_text"
    HIDDEN_COPY = "hidden_copy"
    NAVIGATION = "navigation"
    PICTURE = "picture"
    CHART = "chart"
    EQUATION = "equation"
    OBJECT = "object"
    ATTACHMENT = "attachment"
    PAGE = "page"
    CHARACTER = "character"
    FORMULA = "formula"
    NUMBERING = "numbering"
    WORDING = "wording"
    CONDITIONAL_FORMAT = "conditional_format"
    DAMAGED = "damaged"
    UNKNOWN = "unknown"


_LEFT_OUT = {
    Omitted.HIDDEN_SHEET: ("hidden sheet", "hidden sheets"),
    Omitted.HIDDEN_ROW: ("hidden row", "hidden rows"),
    Omitted.HIDDEN_COLUMN: ("hidden column", "hidden columns"),
    Omitted.HIDDEN_CELL: ("hidden cell", "hidden cells"),
    Omitted.HIDDEN_SLIDE: ("hidden slide", "hidden slides"),
    Omitted.HIDDEN_TEXT: ("piece of hidden text", "pieces of hidden text"),
    Omitted.HIDDEN_COPY: ("hidden copy of a linked sheet", "hidden copies of linked sheets"),
    Omitted.NAVIGATION: ("menu", "menus"),
}
HIDDEN = frozenset(_LEFT_OUT) - {Omitted.NAVIGATION}  # what its author may not want to be seen
_NOT_READ = {
    Omitted.PICTURE: ("picture", "pictures"),
    Omitted.CHART: ("chart", "charts"),
    Omitted.EQUATION: ("equation", "equations"),
    Omitted.OBJECT: ("embedded object", "embedded objects"),
    Omitted.ATTACHMENT: ("attachment", "attachments"),
    Omitted.PAGE: ("page", "pages"),
    Omitted.CHARACTER: ("unknown character", "unknown characters"),
    Omitted.FORMULA: ("formula without a saved result", "formulas without saved results"),
    Omitted.NUMBERING: ("automatic number", "automatic numbers"),
    Omitted.WORDING: ("list number's wording", "list numbers' wordings"),
    Omitted.CONDITIONAL_FORMAT: ("conditional format", "conditional formats"),
    Omitted.DAMAGED: ("damaged part", "damaged parts"),
    Omitted.UNKNOWN: ("text element of an unknown kind", "text elements of unknown kinds"),
}


def in_words(counts: Mapping[str, int] | Mapping[Omitted, int]) -> str:
    """Such as "Left out: 1 hidden sheet, 2 hidden rows. Not read: 1 picture.", or nothing."""
    sentences = []
    for opening, nouns in (("Left out", _LEFT_OUT), ("Not read", _NOT_READ)):
        found = [(counts.get(kind, 0), noun) for kind, noun in nouns.items()]
        if listed := ", ".join(f"{count:,} {noun[count > 1]}" for count, noun in found if count):
            sentences.append(f"{opening}: {listed}.")
    return " ".join(sentences)
