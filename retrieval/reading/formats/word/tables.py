"""The rows of a table, with merged cells in every place that they cover."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from retrieval.reading.formats.nesting import flattened
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.formats.word.content import Document, Within, holds_text, unwrapped
from retrieval.reading.formats.word.styles import OFF, Place, child, is_on, setting, whole
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Part, Row
from retrieval.tables.cells import Cell, Merged, text_of

_WIDEST = 256  # Word's own tables have at most 63 columns
_OPTIONS = {
    "firstRow": 0x20, "lastRow": 0x40, "firstColumn": 0x80, "lastColumn": 0x100,
    "noHBand": 0x200, "noVBand": 0x400,
}  # fmt: skip
_CORNERS = {
    "nwCell": {"firstRow", "firstCol"},
    "neCell": {"firstRow", "lastCol"},
    "swCell": {"lastRow", "firstCol"},
    "seCell": {"lastRow", "lastCol"},
}

Blocks = Callable[[Iterable[Element], Within], Iterator[Part]]


class Table:
    def __init__(self, document: Document, element: Element, blocks: Blocks) -> None:
        self.element = element
        self._document, self._blocks = document, blocks
        self._style = setting(element, "tblPr/tblStyle") or ""
        self._options = _options(child(element, "tblPr/tblLook"))
        self._above: list[str | Cell] = []
        self._count = 0

    def read(self, row: Element, around: Within) -> Iterator[Part]:
        if is_on(row, "trPr/hidden"):
            if holds_text(row):
                self._document.source.omit(Omitted.HIDDEN_ROW)
            return
        if child(row, "trPr/del") is not None:
            around = replace(around, is_deleted=True)
        cells = list(self._cells(row, around))
        self._count += 1
        # One cell, or the only row, is a frame that lays out the tables within it.
        is_frame = len(cells) == 1 or (self._count == 1 and _is_last(row))
        if is_frame and next(row.iter("{*}tbl"), None) is not None:
            self._above = []
            yield END_OF_TABLE
            for cell, within in cells:
                yield from self._blocks(cell, within)
                yield END_OF_TABLE
            return
        places: list[str | Cell] = [""] * min(whole(setting(row, "trPr/gridBefore")), _WIDEST)
        for cell, within in cells:
            places.append(first := self._place(cell, within, places))
            span = min(whole(setting(cell, "tcPr/gridSpan"), 1), _WIDEST - len(places) + 1)
            places += [Cell(text_of(first), merged=Merged.LEFT)] * (span - 1)
        self._above = places
        # A row whose text is all hidden, or has moved away, leaves no gap.
        if any(text_of(place).strip() for place in places) or not holds_text(row):
            yield Row(places, is_header=is_on(row, "trPr/tblHeader"))

    def _cells(self, row: Element, around: Within) -> Iterator[tuple[Element, Within]]:
        cells = []
        for element, within in unwrapped(row, around):
            if name_of(element) == "tc":
                cells.append((element, within))
            else:
                self._document.pass_over(element)
        is_last = _is_last(row)
        for column, (cell, within) in enumerate(cells):
            regions = self._regions(column, column == len(cells) - 1, is_last)
            is_deleted = within.is_deleted or child(cell, "tcPr/cellDel") is not None
            yield cell, Within(is_deleted, within.is_placeholder, Place(self._style, regions))

    def _regions(self, column: int, is_last_column: bool, is_last_row: bool) -> tuple[str, ...]:
        options, row = self._options, self._count
        edges = {
            "firstCol": "firstColumn" in options and not column,
            "lastCol": "lastColumn" in options and is_last_column,
            "firstRow": "firstRow" in options and not row,
            "lastRow": "lastRow" in options and is_last_row,
        }
        found = [name for name, applies in edges.items() if applies]
        bands = ["wholeTable"]
        if "noVBand" not in options and not (edges["firstCol"] or edges["lastCol"]):
            bands.append(f"band{(column - ('firstColumn' in options)) % 2 + 1}Vert")
        if "noHBand" not in options and not (edges["firstRow"] or edges["lastRow"]):
            bands.append(f"band{(row - ('firstRow' in options)) % 2 + 1}Horz")
        return (*bands, *found, *(name for name, both in _CORNERS.items() if both <= set(found)))

    def _place(self, cell: Element, within: Within, before: list[str | Cell]) -> str | Cell:
        is_tracked = attribute(child(cell, "tcPr/cellMerge"), "vMerge") == "cont"
        if (is_tracked or _continues(cell, "vMerge")) and len(before) < len(self._above):
            covered = Cell(text_of(self._above[len(before)]), merged=Merged.ABOVE)
        elif _continues(cell, "hMerge") and before:
            covered = Cell(text_of(before[-1]), merged=Merged.LEFT)
        else:
            return flattened(self._blocks(cell, within))
        # Word shows nothing of a covered cell, though its numbered paragraphs are counted.
        own = flattened(self._blocks(cell, within))
        if own not in ("", covered.text) and holds_text(cell) and not is_tracked:
            self._document.source.omit(Omitted.HIDDEN_CELL)
        return covered


def _is_last(row: Element) -> bool:
    return next(row.itersiblings("{*}tr"), None) is None


def _continues(cell: Element, merge: str) -> bool:
    found = child(cell, f"tcPr/{merge}")
    return found is not None and attribute(found, "val") != "restart"


def _options(look: Element | None) -> set[str]:
    bits = int(attribute(look, "val") or "04A0", 16)
    return {
        name
        for name, bit in _OPTIONS.items()
        if (bits & bit if (given := attribute(look, name)) is None else given not in OFF)
    }
