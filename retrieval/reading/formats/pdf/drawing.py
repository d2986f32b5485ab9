"""What a page paints, in order: its lines, boxes and pictures, and where its text objects lie."""

import ctypes
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from retrieval.reading.layout.geometry import Box, turn
from retrieval.reading.layout.rules import Rules
from retrieval.reading.layout.tick_boxes import Mark

Colour = tuple[int, int, int, int]
_THICKEST_LINE = 3.2
_LARGEST_MARK = 22
_MOST_SEGMENTS = 60_000  # on a page; only maps and plots have more
_DEEPEST = 15


@dataclass(slots=True)
class TextObject:
    handle: Any
    box: Box
    order: int
    matrix: pdfium.PdfMatrix | None
    """From the space of the form that holds it to the page's."""
    form: int
    """Tells apart the forms, and the layers, that it lies within."""


@dataclass(frozen=True, slots=True)
class Fill:
    box: Box
    order: int
    colour: Colour | None
    """A picture or a gradient has none."""


@dataclass
class Drawing:
    texts: list[TextObject] = field(default_factory=list)
    fills: list[Fill] = field(default_factory=list)
    pictures: list[tuple[Box, int]] = field(default_factory=list)
    """With their sizes in bytes, by which one is known again."""
    lines: list[Box] = field(default_factory=list)
    shades: list[Box] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    shapes: int = 0
    hidden: set[int] = field(default_factory=set)
    """The addresses of text objects that do not show."""
    unpainted: set[int] = field(default_factory=set)
    """And of those that transcribe a scan."""
    _rules: dict[int, Rules] = field(default_factory=dict)

    @property
    def is_transcribed(self) -> bool:
        return bool(self.unpainted)

    def rules(self, degrees: int) -> Rules:
        """As text that is turned so far sees them."""
        if degrees % 90:
            return Rules()
        if degrees not in self._rules:
            lines, shades = ([turn(b, degrees) for b in each] for each in (self.lines, self.shades))
            self._rules[degrees] = Rules(lines, shades)
        return self._rules[degrees]


def address(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def box_of(
    left: float, bottom: float, right: float, top: float, matrix: pdfium.PdfMatrix | None = None
) -> Box:
    """PDF's coordinates grow upwards."""
    if matrix:
        left, bottom, right, top = matrix.on_rect(left, bottom, right, top)
    return Box(left, -top, right, -bottom)


def colour_of(handle: Any, getter: Any = raw.FPDFPageObj_GetFillColor) -> Colour | None:
    red, green, blue, alpha = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint()
    found = getter(handle, red, green, blue, alpha)
    return (red.value, green.value, blue.value, alpha.value) if found else None


def drawing_of(page: pdfium.PdfPage) -> Drawing:
    drawing, segments = Drawing(), 0
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    count = raw.FPDFPage_CountObjects(page)
    handles = (raw.FPDFPage_GetObject(page.raw, index) for index in range(count))
    for order, (handle, kind, matrix, form) in enumerate(_objects(handles, None, 0, 0)):
        raw.FPDFPageObj_GetBounds(handle, left, bottom, right, top)
        box = box_of(left.value, bottom.value, right.value, top.value, matrix)
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            drawing.texts.append(TextObject(handle, box, order, matrix, form))
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            drawing.shapes += 1
            segments += raw.FPDFPath_CountSegments(handle)
            if segments < _MOST_SEGMENTS:
                _add_path(drawing, handle, box, order, matrix)
        elif _is_line(box):  # as dvips draws them
            drawing.lines.append(box)
        else:
            drawing.fills.append(Fill(box, order, None))
            if kind == raw.FPDF_PAGEOBJ_IMAGE:
                drawing.pictures.append((box, raw.FPDFImageObj_GetImageDataRaw(handle, None, 0)))
    return drawing


def _objects(
    handles: Iterator[Any], matrix: pdfium.PdfMatrix | None, form: int, depth: int
) -> Iterator[tuple[Any, int, pdfium.PdfMatrix | None, int]]:
    for handle in handles:
        kind = raw.FPDFPageObj_GetType(handle)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield handle, kind, matrix, form
        elif depth < _DEEPEST:
            count = raw.FPDFFormObj_CountObjects(handle)
            inner = [raw.FPDFFormObj_GetObject(handle, index) for index in range(count)]
            yield from _objects(iter(inner), _matrix(handle, matrix), address(handle), depth + 1)


def _matrix(handle: Any, outer: pdfium.PdfMatrix | None) -> pdfium.PdfMatrix:
    raw.FPDFPageObj_GetMatrix(handle, found := raw.FS_MATRIX())
    matrix = pdfium.PdfMatrix.from_raw(found)
    return matrix.multiply(outer) if outer else matrix


def _add_path(
    drawing: Drawing, handle: Any, box: Box, order: int, outer: pdfium.PdfMatrix | None
) -> None:
    raw.FPDFPath_GetDrawMode(handle, filling := ctypes.c_int(), stroking := ctypes.c_int())
    is_filled, is_stroked = bool(filling.value), bool(stroking.value)
    fill = colour_of(handle) if is_filled else None
    has_outline = is_stroked and _shows(colour_of(handle, raw.FPDFPageObj_GetStrokeColor))
    has_ink = is_filled and _shows(fill)
    matrix = _matrix(handle, outer)
    figures = list(_figures(handle, matrix))
    for points, is_straight in figures:
        sides = list(pairwise(points)) if is_straight else []
        level = [
            Box.around((a, b)) for a, b in sides if abs(a[0] - b[0]) < 0.6 or abs(a[1] - b[1]) < 0.6
        ]
        bounds = Box.around(points)
        if has_outline and len(points) == 2 and level and not _is_thin(handle, matrix):
            drawing.shades.append(box)  # a band behind a caption, say
        elif has_outline:
            drawing.lines += level
        elif has_ink and sides and _is_line(bounds):
            drawing.lines.append(bounds)
        elif has_ink and len(level) == len(sides) > 2:
            # A frame may be filled between two rectangles.
            is_frame = len(figures) == 2 and bounds.area > 0.7 * box.area
            drawing.lines += level if is_frame else []
            drawing.shades.append(bounds)
        if is_filled and min(bounds.width, bounds.height) > _THICKEST_LINE:
            drawing.fills.append(Fill(bounds, order, fill))
    if figures and max(box.width, box.height) < _LARGEST_MARK:
        is_solid = has_ink and len(figures) == 1 and (not fill or min(fill[:3]) < 200)
        mark = Mark.of([points for points, _ in figures], is_solid)
        # A tick may be white, on a solid box.
        if has_outline or has_ink or not mark.is_box:
            drawing.marks.append(mark)


def _figures(
    path: Any, matrix: pdfium.PdfMatrix
) -> Iterator[tuple[list[tuple[float, float]], bool]]:
    """The points of each subpath, and whether it is free of curves."""
    a, b, c, d, e, f = matrix.get()
    x, y = ctypes.c_float(), ctypes.c_float()
    points: list[tuple[float, float]] = []
    is_straight = True
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_MOVETO:
            if len(points) > 1:
                yield points, is_straight
            points, is_straight = [], True
        is_straight &= kind != raw.FPDF_SEGMENT_BEZIERTO
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        points.append((a * x.value + c * y.value + e, -(b * x.value + d * y.value + f)))
    if len(points) > 1:
        yield points, is_straight


def _is_thin(path: Any, matrix: pdfium.PdfMatrix) -> bool:
    raw.FPDFPageObj_GetStrokeWidth(path, width := ctypes.c_float())
    return width.value * math.hypot(matrix.a, matrix.b) <= 1.5 * _THICKEST_LINE


def _shows(colour: Colour | None) -> bool:
    return not colour or (colour[3] > 0 and min(colour[:3]) < 250)


def _is_line(box: Box) -> bool:
    thickness, length = sorted((box.width, box.height))
    return thickness <= _THICKEST_LINE and length > 2 * thickness
