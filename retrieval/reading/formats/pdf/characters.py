"""A page's characters, as pieces of words with their places."""

import ctypes
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, groupby, repeat
from operator import attrgetter
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from retrieval.reading.formats.pdf.drawing import Drawing, address
from retrieval.reading.formats.pdf.fonts import Font, are_letters
from retrieval.reading.layout.bidi import RIGHT_TO_LEFT
from retrieval.reading.layout.geometry import Box, BoxIndex, Piece, turn
from retrieval.reading.layout.overlays import (
    strike,
    strokes_through,
    with_accents,
    without_overprints,
)
from retrieval.reading.symbols import UNKNOWN

_LAST_HYPHENS = "\x02\ufffe\xad"  # as PDFium marks one that ends a line
_WORD = re.compile(r"\S+")
_WIDEST = 1.5  # of a character, in the type's size
_SKEW = 8  # degrees


@dataclass(frozen=True, slots=True)
class _Style:
    font: Font
    size: float
    degrees: int


def pieces_of(
    page: pdfium.PdfPage, drawing: Drawing, strikes: Sequence[Box]
) -> dict[int, list[Piece]]:
    """By the angle of their lines, each in coordinates in which those run rightwards."""
    text_page = page.get_textpage()
    characters = _Characters(text_page, drawing)
    directions: dict[int, list[Piece]] = defaultdict(list)
    for degrees, piece in characters.pieces():
        directions[degrees].append(piece)
    if lost := characters.lost(directions):
        directions[0] += lost
    # Taking each character alone is slow, so it is done only where it matters.
    for degrees, found in directions.items():
        pieces = found
        if characters.has_right_to_left or len(without_overprints(found)) < len(found):
            pieces = without_overprints([one for each in found for one in characters.split(each)])
        pieces = with_accents(pieces, characters.split)
        marked = [turn(box, degrees) for box in strikes]
        strokes = strokes_through(pieces, drawing.rules(degrees), marked)
        directions[degrees] = [
            one
            for piece in pieces
            for one in (
                strike(characters.split(piece), strokes[piece]) if piece in strokes else [piece]
            )
        ]
    text_page.close()
    return directions


class _Characters:
    def __init__(self, text_page: pdfium.PdfTextPage, drawing: Drawing) -> None:
        self._handle = handle = text_page.raw
        self._drawing = drawing
        self._fonts: dict[int, Font] = {}
        self._owners: set[int] = set()
        self._styles: dict[tuple[float, ...], _Style] = {}
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y, self._top = ctypes.c_double(), ctypes.c_double(), ctypes.c_double()
        indices = range(text_page.count_chars())
        codes = map(raw.FPDFText_GetUnicode, repeat(handle), indices)
        self._text = "".join([chr(code) if code <= 0x10FFFF else UNKNOWN for code in codes])
        errors = map(raw.FPDFText_HasUnicodeMapError, repeat(handle), indices)
        self._unmapped = set(compress(indices, errors))
        self._are_letters = are_letters("".join(self._text[index] for index in self._unmapped))
        self.has_right_to_left = bool(RIGHT_TO_LEFT.search(self._text))

    def pieces(self) -> Iterator[tuple[int, Piece]]:
        """Each lies within one word and one text object, which has one font and one baseline."""
        end, owner, style = 0, 0, None
        for first, last, handle in self._form_by_form(self._stretches()):
            if not (found := address(handle)) or found in self._drawing.hidden:
                continue
            if found != owner or not style:
                owner, style = found, self._style(handle, first)
                self._owners.add(owner)
            # Not a line break: PDFium also puts one around whatever is raised or lowered.
            is_spaced = bool(self._text[end:first].strip("\r\n"))
            end = last + 1
            piece = self._piece(first, last, style, is_spaced)
            is_doubtful = UNKNOWN in piece.text or piece.text.rstrip(".,;)")[-1:].isdecimal()
            can_be_seen = style.font.name and found not in self._drawing.unpainted
            if last > first and piece.right - piece.left > _WIDEST * style.size * len(piece.text):
                # PDFium has missed a gap, such as that between two cells.
                yield from ((style.degrees, one) for one in self.split(piece))
            elif is_doubtful and can_be_seen and not style.degrees:
                yield from ((0, one) for one in self._by_shape(piece))
            else:
                yield style.degrees, piece

    def lost(self, directions: dict[int, list[Piece]]) -> list[Piece]:
        """A stand-in for each text object that shows, and of which PDFium gives nothing."""
        known = self._owners | self._drawing.hidden | self._drawing.unpainted
        boxes = [
            t.box for t in self._drawing.texts if address(t.handle) not in known and t.box.area
        ]
        if not boxes:
            return []
        # It rightly drops a copy, and the parts of what the file spells as a whole.
        read = BoxIndex((turn(p.box, -by), p) for by, pieces in directions.items() for p in pieces)
        return [
            Piece(UNKNOWN, box.left, box.right, box.bottom, box.height, span=(-1, -1))
            for box in boxes
            if not read.meeting(box.grown(box.height))
        ]

    def split(self, piece: Piece) -> list[Piece]:
        first, last = piece.span
        if first == last or len(piece.text) != last - first + 1:
            return [piece]
        style = self._style(raw.FPDFText_GetTextObject(self._handle, first), first)
        return [
            self._piece(index, index, style, piece.is_spaced and index == first)
            for index in range(first, last + 1)
        ]

    def _stretches(self) -> Iterator[tuple[int, int, Any]]:
        get_object, page = partial(raw.FPDFText_GetTextObject, self._handle), list(self._text)
        for index in self._unmapped:
            page[index] = " " if page[index] == " " else UNKNOWN  # whatever else its code is
        for word in _WORD.finditer("".join(page)):
            first, last = word.start(), word.end() - 1
            handle = get_object(first)
            if first < last and address(get_object(last)) != address(handle):
                for index in range(first + 1, last + 1):
                    if address(following := get_object(index)) != address(handle):
                        yield first, index - 1, handle
                        first, handle = index, following
            yield first, last, handle

    def _form_by_form(
        self, stretches: Iterable[tuple[int, int, Any]]
    ) -> Iterable[tuple[int, int, Any]]:
        """PDFium shuffles the letters of a stamp in among those of the line beneath it."""
        forms = [list(texts) for _, texts in groupby(self._drawing.texts, attrgetter("form"))]
        if len(forms) < 2:
            return stretches
        turns = {address(text.handle): at for at, texts in enumerate(forms) for text in texts}
        return sorted(stretches, key=lambda stretch: turns.get(address(stretch[2]), 0))

    def _style(self, handle: Any, index: int) -> _Style:
        font, matrix = raw.FPDFTextObj_GetFont(handle), self._matrix
        raw.FPDFText_GetMatrix(self._handle, index, matrix)
        points = raw.FPDFText_GetFontSize(self._handle, index)
        key = (at := address(font), points, matrix.a, matrix.b, matrix.c, matrix.d)
        if key not in self._styles:
            self._fonts[at] = self._fonts.get(at) or Font.of(font)
            angle = math.degrees(math.atan2(matrix.b, matrix.a)) + 180 * (points < 0)
            quarter = 90 * round(angle / 90)
            degrees = (quarter if abs(angle - quarter) < _SKEW else round(angle)) % 360
            stretch = abs(matrix.a * matrix.d - matrix.b * matrix.c)
            size = abs(points) * stretch / (math.hypot(matrix.a, matrix.b) or 1)
            # A Type 3 font may have any unit.
            box = self._place(index, degrees)
            if not self._fonts[at].name and not size / 12 < box.height < 3 * size:
                size = max(1.4 * box.height, 1.8 * box.width)
            self._styles[key] = _Style(self._fonts[at], size or 1, degrees)
        return self._styles[key]

    def _place(self, index: int, degrees: int) -> Box:
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._handle, index, box)
        return turn(Box(box.left, -box.top, box.right, -box.bottom), degrees)

    def _piece(self, first: int, last: int, style: _Style, is_spaced: bool) -> Piece:
        raw.FPDFText_GetCharOrigin(self._handle, first, self._x, self._y)
        x, baseline = self._x.value, -self._y.value
        if style.degrees:
            x, baseline, _, _ = turn(Box(x, baseline, x, baseline), style.degrees)
        end = self._place(last, style.degrees)
        if self.has_right_to_left:
            x = self._place(first, style.degrees).left
        return Piece(
            self._spelled(first, last, style.font),
            min(x, end.left),
            end.right,
            baseline,
            style.size,
            is_bold=style.font.is_bold,
            is_spaced=is_spaced,
            is_large_sign=style.font.has_large_signs,
            span=(first, last),
        )

    def _spelled(self, first: int, last: int, font: Font) -> str:
        text = self._text[first : last + 1]
        if self._unmapped and not self._are_letters:
            text = "".join(
                font.guess(character) if index in self._unmapped else character
                for index, character in enumerate(text, first)
            )
        if not text.isascii():
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if text[-1] in _LAST_HYPHENS and not font.is_symbolic:
            text = text[:-1] + "-"
        return font.spell(text)

    def _by_shape(self, piece: Piece) -> list[Piece]:
        """A font's own raised figures keep the baseline, and a minus sign may have any code."""
        last = piece.span[0] + len(piece.text.rstrip(".,;)")) - 1
        if UNKNOWN not in piece.text and not 0.15 < self._heights(last, piece)[0] < 0.6:
            return [piece]
        pieces = self.split(piece)
        for one in (one for one in pieces if one.text.isdecimal() or one.text == UNKNOWN):
            low, high = self._heights(one.span[0], one)
            if 0.15 < low < high < min(low + 0.11, 0.42) and one.right - one.left > 0.4 * one.size:
                one.text = "\N{MINUS SIGN}"
            elif one.text != UNKNOWN and 0.25 < low < 0.6:
                one.baseline, one.size = one.baseline - 0.35 * one.size, 0.6 * one.size
        return pieces

    def _heights(self, index: int, piece: Piece) -> tuple[float, float]:
        """Of the foot and the head of a character's ink, in the type's size."""
        low, high = self._y, self._top
        raw.FPDFText_GetCharBox(self._handle, index, self._x, self._x, low, high)
        return (low.value + piece.baseline) / piece.size, (high.value + piece.baseline) / piece.size
