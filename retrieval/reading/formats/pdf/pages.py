"""A page's parts, from its text, its drawing and its annotations, or else from OCR."""

import math
from collections.abc import Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from retrieval.reading.formats.pdf.annotations import Annotations
from retrieval.reading.formats.pdf.characters import pieces_of
from retrieval.reading.formats.pdf.drawing import Drawing, drawing_of
from retrieval.reading.formats.pdf.hidden import remove_hidden
from retrieval.reading.layout import Rules, TextRun, Typography, lay_out
from retrieval.reading.layout.equations import with_equations
from retrieval.reading.layout.geometry import Box, Piece
from retrieval.reading.layout.margins import Margins
from retrieval.reading.layout.tick_boxes import with_tick_boxes
from retrieval.reading.layout.words import runs_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part, Row, Source
from retrieval.reading.symbols import UNKNOWN

_SCAN_PIXELS = 1800  # along a page's longer side
_STAMP = 200  # characters that a scanner or a court may have added to a scan
_ICON = 0.025  # of the page's area
_MOST_PICTURES = 50  # of a page's; more are the tiles of one
_OUTLINED_TEXT = 30  # shapes


class PageReader:
    """It keeps what one page tells about the next."""

    def __init__(self, source: Source) -> None:
        self.pages_with_files: list[int] = []
        self._source = source
        self._typography = Typography()
        self._margins = Margins()
        self._comments = 0
        self._notes: list[str] = []
        self._pictures: set[tuple[Box, int]] = set()

    def read(self, document: pdfium.PdfDocument, index: int) -> Iterator[Part]:
        page = document[index]
        annotations = Annotations(page, self._source)
        if annotations.has_files:
            self.pages_with_files.append(index)
        # What was typed into a form or stamped on the page becomes part of it.
        if annotations.are_drawn and raw.FPDFPage_Flatten(page, 0) == raw.FLATTEN_SUCCESS:
            page.close()
            page = document[index]
        drawing = drawing_of(page)
        self._source.omit(Omitted.HIDDEN_TEXT, remove_hidden(page, drawing))
        directions = pieces_of(page, drawing, annotations.strikes)
        notes = annotations.add_to(directions, self._comments)
        self._comments += len(notes)
        self._notes += notes
        texts = self._texts(page, drawing, directions)
        page.close()

        (runs, rules), *turned = texts or [([], Rules())]
        parts = lay_out(self._margins.taken_from(runs, index + 1), rules, self._typography)
        for runs, rules in turned:
            parts += lay_out(runs, rules, Typography(headings=False))
        yield from parts
        if not (parts and isinstance(parts[-1], Row)):
            yield from self.held_back()

    def held_back(self) -> Iterator[Part]:
        """Comments and pages' numbers, which wait so as not to end a table that goes on."""
        notes, self._notes = self._notes, []
        return map(Paragraph, [*notes, *self._margins.page_numbers()])

    def _texts(
        self, page: pdfium.PdfPage, drawing: Drawing, directions: dict[int, list[Piece]]
    ) -> list[tuple[list[TextRun], Rules]]:
        """Of each direction of writing, the page's main one first."""
        source = self._source
        text = "".join(piece.text for pieces in directions.values() for piece in pieces)
        unknown = text.count(UNKNOWN)
        length = 0 if unknown > len(text) / 3 else len(text)
        area = math.prod(page.get_size())
        is_scan = sum(box.area for box, _ in drawing.pictures) > area / 4
        is_blank = not (text or drawing.pictures or drawing.shapes)
        if source.ocr and length < _STAMP and (is_scan or not length) and not is_blank:
            from retrieval.reading.formats.pictures import recognise

            picture = page.render(scale=_SCAN_PIXELS / max(page.get_size())).to_pil()
            seen = recognise(picture, source)
            if sum(len(run.text.replace(" ", "")) for run in seen) > 1.3 * length:
                return [(seen, Rules())]
        elif not text and (is_scan or drawing.shapes >= _OUTLINED_TEXT):
            source.omit(Omitted.PAGE)
        elif not drawing.is_transcribed:
            self._count_pictures(drawing, area)
        source.omit(Omitted.CHARACTER, unknown)
        texts = []
        for degrees, pieces in sorted(directions.items(), key=lambda each: -len(each[1])):
            rules = drawing.rules(degrees)
            boxed = pieces if degrees else with_tick_boxes(pieces, drawing.marks)
            written, lost = with_equations(boxed, rules)
            source.omit(Omitted.EQUATION, lost)
            texts.append((runs_of(written, rules), rules))
        return texts

    def _count_pictures(self, drawing: Drawing, area: float) -> None:
        """Not icons, and a letterhead only once."""
        new = {each for each in drawing.pictures if each[0].area > _ICON * area} - self._pictures
        small = sum(box.area for box, _ in drawing.pictures if box.area <= _ICON * area)
        are_tiles = len(drawing.pictures) > _MOST_PICTURES and small > 4 * _ICON * area
        self._source.omit(Omitted.PICTURE, len(new) + are_tiles)
        self._pictures |= new
