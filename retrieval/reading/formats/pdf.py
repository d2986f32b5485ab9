"""PDF, a page at a time. A page without usable text goes through OCR."""

import ctypes
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import islice

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from retrieval.reading.layout import (
    RIGHT_TO_LEFT,
    RuledLine,
    TextRun,
    Typography,
    join_words,
    lay_out,
    lines_of,
)
from retrieval.reading.limits import locked
from retrieval.reading.parts import Page, Part, Source

# PDFium keeps what it has parsed until the document is closed.
_PAGES_PER_OPENING = 100
_SCAN_PIXELS = 1800  # along a page's longer side
_STAMP = 200  # characters that a scanner or a court may have added to a scan
_MOST_OBJECTS = 3000
_WORD = re.compile(r"[^\s\x00\x02\ufffe]+[\x02\ufffe]?")  # PDFium's marks for a line's last hyphen
_GARBLED = re.compile("[\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi$|bx\d", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"[-– ]*(?:page )?(\d{1,4})(?: ?(?:of|/) ?\d+)?[-– ]*", re.IGNORECASE)


def read(source: Source) -> Iterator[Part]:
    with _open(source) as document:
        pages = len(document)
    source.limits.check_pages(pages)
    typography, margins = Typography(), _Margins()
    for first in range(0, pages, _PAGES_PER_OPENING):
        with _open(source) as document:
            for index in range(first, min(first + _PAGES_PER_OPENING, pages)):
                yield Page(index + 1)
                page = _load(document, index)
                upright, *turned = _text(page, source) or [[]]
                upright = margins.without_repeats(upright, index + 1)
                yield from lay_out(upright, _rules(page), typography)
                for runs in turned:
                    yield from lay_out(runs, [], Typography(headings=False))
                page.close()
                source.report((index + 1) / pages)


def _open(source: Source) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(source.path)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise locked("PDF") from None
        raise
    if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
        document.init_forms()
    return document


def _load(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """What was typed into a form becomes part of the page."""
    page = document[index]
    if document.formenv and raw.FPDFPage_Flatten(page, 0) == raw.FLATTEN_SUCCESS:
        page.close()
        page = document[index]
    return page


def _text(page: pdfium.PdfPage, source: Source) -> list[list[TextRun]]:
    """The runs of each direction of writing, the page's main one first."""
    directions = sorted(map(join_words, _words(page).values()), key=_length, reverse=True)
    text = "".join(run.text for runs in directions for run in runs)
    length = 0 if len(_GARBLED.findall(text)) > len(text) / 3 else len(text)
    if source.ocr and length < _STAMP and _looks_scanned(page, length):
        from retrieval.reading.formats.pictures import recognise

        picture = page.render(scale=_SCAN_PIXELS / max(page.get_size())).to_pil()
        if _length(seen := recognise(picture, source)) > 1.3 * length:
            return [seen]
    return directions


def _length(runs: list[TextRun]) -> int:
    return sum(len(run.text) for run in runs)


def _looks_scanned(page: pdfium.PdfPage, length: int) -> bool:
    if not length:
        return bool(raw.FPDFPage_CountObjects(page))
    pictures = islice(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]), _MOST_OBJECTS)
    # One within a group has bounds in the group's own units, so its pixels stand in for them.
    areas = (
        math.prod(picture.get_px_size()) / 4 if picture.level else _area(*picture.get_bounds())
        for picture in pictures
    )
    return bool(sum(areas) > math.prod(page.get_size()) / 4)


def _area(left: float, bottom: float, right: float, top: float) -> float:
    return (right - left) * (top - bottom)


def _words(page: pdfium.PdfPage) -> dict[int, list[TextRun]]:
    """By quarter turns, each in coordinates in which its words read left to right and down."""
    text_page = page.get_textpage()
    handle = text_page.raw
    codes = (raw.FPDFText_GetUnicode(handle, index) for index in range(text_page.count_chars()))
    text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
    matrix, box, font = raw.FS_MATRIX(), raw.FS_RECTF(), ctypes.create_string_buffer(256)
    words = defaultdict(list)
    for order, word in enumerate(_WORD.finditer(text)):
        first = word.start()
        raw.FPDFText_GetMatrix(handle, first, matrix)
        turns = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
        size = abs(raw.FPDFText_GetFontSize(handle, first)) * math.hypot(matrix.c, matrix.d)
        corners: list[complex] = []
        for index in (first, word.end() - 1):
            raw.FPDFText_GetLooseCharBox(handle, index, box)
            corners += (complex(box.left, -box.top), complex(box.right, -box.bottom))
        corners = [corner * 1j**turns for corner in corners]
        across, down = [c.real for c in corners], [c.imag for c in corners[:2]]
        named = raw.FPDFText_GetFontInfo(handle, first, font, len(font), None)
        spelled = word[0].replace("\x02", "-").replace("\ufffe", "-")
        # PDFium leaves some Arabic words in the order in which they were drawn.
        if across[0] < across[2] and 2 * len(RIGHT_TO_LEFT.findall(spelled)) > len(spelled):
            spelled = spelled[::-1]
        words[turns].append(
            TextRun(
                spelled.encode("utf-16", "surrogatepass").decode("utf-16", "replace"),
                *(min(across), min(down), max(across), max(down)),
                size=size or max(down) - min(down) or 1,
                bold=bool(named and _BOLD.search(font.value)),
                order=order,
            )
        )
    text_page.close()
    return words


def _rules(page: pdfium.PdfPage) -> list[RuledLine]:
    """Drawn lines and the edges of boxes, which may part a table's rows."""
    rules = []
    for path in islice(page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1), _MOST_OBJECTS):
        left, bottom, right, top = path.get_bounds()
        if right - left > 10:
            rules += [RuledLine(left, right, -top), RuledLine(left, right, -bottom)]
    return rules


class _Margins:
    """Drops page numbers, and the headers and footers that a recent page also had."""

    def __init__(self) -> None:
        self._recent: deque[tuple[str, int]] = deque(maxlen=8)

    def without_repeats(self, runs: list[TextRun], number: int) -> list[TextRun]:
        lines = lines_of(runs)
        if len(lines) < 3:
            return runs
        dropped = []
        for edge, inner in ((lines[0], lines[1]), (lines[-1], lines[-2])):
            if abs(edge.top - inner.top) < 2.2 * edge.size:
                continue
            label = _PAGE_NUMBER.fullmatch(edge.text)
            # Printed numbers may start late, but then they keep in step with the pages.
            words = f"page {int(label[1]) - number:+}" if label else _unnumbered(edge.text, number)
            mark = (words, round(edge.top))
            if words == "page +0" or mark in self._recent:
                dropped += edge.runs
            self._recent.append(mark)
        return [run for run in runs if run not in dropped]


def _unnumbered(text: str, number: int) -> str:
    return re.sub(rf"(?i)\bpage {number}( of \d+)?$", "", text)
