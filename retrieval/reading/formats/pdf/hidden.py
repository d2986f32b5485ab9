"""Text that a page holds and does not show.

PDFium extracts it like any other, and does not say which layers are off. So whatever may be hidden
is put to the test: the page is rendered with it and without it.
"""

import ctypes
import math
from collections import defaultdict
from collections.abc import Hashable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from retrieval.reading.formats.pdf.drawing import (
    Drawing,
    Fill,
    TextObject,
    address,
    box_of,
    colour_of,
)
from retrieval.reading.layout.geometry import Box, BoxIndex

if TYPE_CHECKING:
    from PIL.Image import Image

_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_WHITE = (255, 255, 255, 255)
_FAINTEST = 6  # of 255: the least difference that can be seen
_MOST_PIXELS = 2000  # a side
_MOST_LAYERS = 24  # that are tested one by one


def remove_hidden(page: pdfium.PdfPage, drawing: Drawing) -> int:
    """Marks it in the drawing, and counts its stretches."""
    sheet = box_of(*page.get_bbox())
    fills = BoxIndex((fill.box, fill) for fill in drawing.fills)
    clips: dict[tuple[int, int], Box] = {}
    hidden, unpainted, suspects = [], [], []
    layers: dict[Hashable, list[TextObject]] = defaultdict(list)
    for text in drawing.texts:
        mode = raw.FPDFTextObj_GetTextRenderMode(text.handle)
        if not text.box.area and mode not in _UNPAINTED:
            continue  # spaces
        if not sheet.meets(text.box):
            hidden.append(text)
        elif mode in _UNPAINTED:
            unpainted.append(text)
        elif _may_blend_in(text, fills.at(*text.box.centre)) or _is_clipped(text, clips):
            suspects.append(text)
        elif (layer := _layer(text)) or text.form:
            layers[text.form, layer].append(text)
    # It transcribes a scan, or letters that are drawn as shapes.
    is_outlined = len(unpainted) == len(drawing.texts) and drawing.shapes > 10
    drawing.unpainted = {
        address(text.handle)
        for text in unpainted
        if is_outlined or any(not fill.colour for fill in fills.at(*text.box.centre))
    }
    hidden += (text for text in unpainted if address(text.handle) not in drawing.unpainted)
    for index, texts in enumerate(layers.values()):
        if index >= _MOST_LAYERS:
            suspects += texts
        elif _unseen(page, texts[:1]):
            hidden += _unseen(page, texts)
    hidden += _unseen(page, suspects)
    orders = sorted(text.order for text in hidden)
    for text in hidden:
        # Or PDFium might take the text that shows in its place for a copy, and drop that.
        raw.FPDFPageObj_SetIsActive(text.handle, False)
        drawing.hidden.add(address(text.handle))
    return sum(after - before > 2 for before, after in pairwise([-3, *orders]))


def _unseen(page: pdfium.PdfPage, texts: list[TextObject]) -> list[TextObject]:
    """Those whose places look the same without them."""
    if not texts:
        return []
    from PIL import ImageChops

    sheet = box_of(*page.get_bbox())
    area = Box.around(corner for text in texts for corner in (text.box[:2], text.box[2:]))
    area = area.within(sheet).grown(1)
    scale = min(1.5, _MOST_PIXELS / max(area.width, area.height))
    pictures = []
    for is_on in (False, True):
        for text in texts:
            raw.FPDFPageObj_SetIsActive(text.handle, is_on)
        pictures.append(_render(page, sheet, area, scale))
    seen = ImageChops.difference(*pictures).point(lambda level: 255 * (level >= _FAINTEST))

    def shows(box: Box) -> bool:
        left, right = (int((x - area.left) * scale) for x in (box.left, box.right))
        top, bottom = (int((y - area.top) * scale) for y in (box.top, box.bottom))
        return bool(seen.crop((left, top, right + 1, bottom + 1)).getbbox())

    return [text for text in texts if not shows(text.box.within(area))]


def _render(page: pdfium.PdfPage, sheet: Box, area: Box, scale: float) -> "Image":
    width, height = math.ceil(area.width * scale), math.ceil(area.height * scale)
    bitmap = pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR)
    bitmap.fill_rect(_WHITE, 0, 0, width, height)
    place = (sheet.left - area.left, sheet.top - area.top, sheet.width, sheet.height)
    unturned = -raw.FPDFPage_GetRotation(page) % 4
    raw.FPDF_RenderPageBitmap(bitmap, page, *(round(n * scale) for n in place), unturned, 0)
    picture: Image = bitmap.to_pil()
    return picture


def _may_blend_in(text: TextObject, fills: list[Fill]) -> bool:
    """It is clear, has the colour of its ground, or lies under a box."""
    ground = _WHITE
    for fill in fills:
        if fill.order > text.order and fill.colour:
            return True
        ground = fill.colour or _WHITE if fill.order < text.order else ground
    if not (ink := colour_of(text.handle)):
        return False
    contrast = max(abs(ink[0] - ground[0]), abs(ink[1] - ground[1]), abs(ink[2] - ground[2]))
    return contrast * ink[3] < 255 * 2 * _FAINTEST


def _is_clipped(text: TextObject, known: dict[tuple[int, int], Box]) -> bool:
    clip = raw.FPDFPageObj_GetClipPath(text.handle)
    for index in range(raw.FPDFClipPath_CountPaths(clip)):
        key = (address(raw.FPDFClipPath_GetPathSegment(clip, index, 0)), text.form)
        if key not in known:
            known[key] = _bounds(clip, index, text.matrix)
        if not known[key].holds(*text.box.centre):
            return True
    return False


def _bounds(clip: Any, index: int, matrix: pdfium.PdfMatrix | None) -> Box:
    x, y, points = ctypes.c_float(), ctypes.c_float(), []
    for at in range(raw.FPDFClipPath_CountPathSegments(clip, index)):
        raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(clip, index, at), x, y)
        points.append((x.value, y.value))
    return box_of(*Box.around(points or [(0, 0)]), matrix)


def _layer(text: TextObject) -> tuple[bytes | int, ...]:
    """The names of the optional content that it belongs to."""
    layers: list[bytes | int] = []
    for index in range(raw.FPDFPageObj_CountMarks(text.handle)):
        mark = raw.FPDFPageObj_GetMark(text.handle, index)
        name, size = (raw.FPDF_WCHAR * 64)(), ctypes.c_ulong()
        raw.FPDFPageObjMark_GetName(mark, name, 128, size)
        if name[:3] == [ord("O"), ord("C"), 0]:
            named = raw.FPDFPageObjMark_GetParamStringValue(mark, b"Name", name, 128, size)
            layers.append(bytes(name) if named and size.value <= 128 else address(mark))
    return tuple(layers)
