"""What lies on top of a page: the fields of a form, comments, and the marks of a review."""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from retrieval.reading import marks
from retrieval.reading.formats.pdf.drawing import box_of
from retrieval.reading.layout.geometry import Box, BoxIndex, Piece, turn
from retrieval.reading.layout.tick_boxes import placed
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_SILENT = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_DRAWN = (
    raw.FPDF_ANNOT_STAMP,
    raw.FPDF_ANNOT_WATERMARK,
    raw.FPDF_ANNOT_SQUARE,
    raw.FPDF_ANNOT_LINE,
)
_MEDIA = (
    raw.FPDF_ANNOT_SOUND,
    raw.FPDF_ANNOT_MOVIE,
    raw.FPDF_ANNOT_SCREEN,
    raw.FPDF_ANNOT_THREED,
    raw.FPDF_ANNOT_RICHMEDIA,
)
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_PASSWORD, _COMB = 1 << 13, 1 << 24
_SIZE = 10  # of the text of a value that the file does not draw


def annotations_of(page: pdfium.PdfPage) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            yield annotation
            raw.FPDFPage_CloseAnnot(annotation)


class Annotations:
    """Those that it reads itself it hides, so that flattening the page adds only the others."""

    def __init__(self, page: pdfium.PdfPage, source: Source) -> None:
        self.are_drawn = False
        self.has_files = False
        self.strikes: list[Box] = []
        self._source = source
        self._form = page.formenv
        self._boxes: list[tuple[Box, str]] = []
        self._values: list[tuple[Box, str]] = []
        self._comments: list[tuple[Box, str]] = []
        self._has_ink = False
        for annotation in annotations_of(page):
            if (kind := raw.FPDFAnnot_GetSubtype(annotation)) in _SILENT:
                continue
            raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
            box = Box.around([(rect.left, -rect.top), (rect.right, -rect.bottom)])
            if _is_hidden(annotation):
                is_field = kind == raw.FPDF_ANNOT_WIDGET
                text = self._value(annotation) if is_field else _string(annotation, b"Contents")
                is_stamp = kind in (raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK)
                source.omit(Omitted.HIDDEN_TEXT, is_stamp or text not in ("", "Off"))
            elif self._take(annotation, kind, box):
                self.are_drawn = True
                continue
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        source.omit(Omitted.PICTURE, self._has_ink)

    def add_to(self, directions: dict[int, list[Piece]], earlier: int) -> list[str]:
        """Puts values and comments' marks among the page's text, and returns the comments."""
        if not (self._boxes or self._values or self._comments):
            return []
        degrees = max(directions, key=lambda each: len(directions[each]), default=0)
        pieces = directions.setdefault(degrees, [])
        typed = BoxIndex((piece.box, piece) for piece in pieces)
        boxes = [(turn(box, degrees), text) for box, text in self._boxes]
        pieces[:] = placed(pieces, boxes)
        for place, value in self._values:
            box = turn(place, degrees)
            there = "".join(
                piece.text for piece in typed.meeting(box) if box.holds(*piece.box.centre)
            )
            if not there.strip("_.…"):
                right = min(box.right, box.left + _SIZE * len(value) / 2)
                baseline = min(box.centre[1], box.top + _SIZE) + 0.3 * _SIZE
                pieces.append(Piece(" ".join(value.split()), box.left, right, baseline, _SIZE))
        notes = []
        for number, (place, comment) in enumerate(self._comments, earlier + 1):
            mark, box = marks.note_mark(f"comment {number}"), turn(place, degrees)
            if near := typed.meeting(box.grown(-1)) or typed.meeting(box.grown(40)):
                x, y = box.right, max(box.centre[1], box.bottom - _SIZE / 2)
                min(
                    near, key=lambda p: abs(p.right - x) + 4 * abs(p.box.centre[1] - y)
                ).note += mark
            notes.append(f"{mark} {comment}")
        return notes

    def _take(self, annotation: Any, kind: int, box: Box) -> bool:
        """Whether its appearance is to become part of the page."""
        if kind == raw.FPDF_ANNOT_WIDGET:
            return self._take_field(annotation, box)
        text = _string(annotation, b"Contents") or _rich_text(annotation)
        if kind == raw.FPDF_ANNOT_FREETEXT:
            self._values += [(box, text)] if text else []
            return True
        if text:
            author = _string(annotation, b"T")
            self._comments.append((box, f"{author}: {text}" if author else text))
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            self.strikes += list(_quadrilaterals(annotation)) or [box]
        self.has_files |= kind == raw.FPDF_ANNOT_FILEATTACHMENT
        self._has_ink |= kind == raw.FPDF_ANNOT_INK
        self._source.omit(Omitted.OBJECT, kind in _MEDIA)
        return kind in _DRAWN

    def _take_field(self, annotation: Any, box: Box) -> bool:
        kind = raw.FPDFAnnot_GetFormFieldType(self._form, annotation)
        flags = max(raw.FPDFAnnot_GetFormFieldFlags(self._form, annotation), 0)
        state = _string(annotation, b"AS")
        if kind in _TICKED or (kind < 0 and state):
            is_on = state != "Off" if state else raw.FPDFAnnot_IsChecked(self._form, annotation)
            self._boxes.append((box, marks.tick_box(is_on)))
            return False
        is_text = kind == raw.FPDF_FORMFIELD_TEXTFIELD
        # A list shows the options that were not chosen too, and a comb parts a number's digits.
        is_misleading = kind == raw.FPDF_FORMFIELD_LISTBOX or (is_text and flags & _COMB)
        if is_text and flags & _PASSWORD:
            self._source.omit(Omitted.HIDDEN_TEXT, bool(self._value(annotation)))
            return False
        if kind != raw.FPDF_FORMFIELD_PUSHBUTTON and (value := self._value(annotation)):
            self._values.append((box, value))
        return not is_misleading

    def _value(self, annotation: Any) -> str:
        options = range(raw.FPDFAnnot_GetOptionCount(self._form, annotation))
        chosen = (
            _text(raw.FPDFAnnot_GetOptionLabel, self._form, annotation, index)
            for index in options
            if raw.FPDFAnnot_IsOptionSelected(self._form, annotation, index)
        )
        return (
            ", ".join(chosen)
            or _text(raw.FPDFAnnot_GetFormFieldValue, self._form, annotation)
            or _string(annotation, b"V")
        )


def _is_hidden(annotation: Any) -> bool:
    """PDFium cannot tell whether an annotation's layer is on, so none in a layer is shown."""
    return bool(
        raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN or raw.FPDFAnnot_HasKey(annotation, b"OC")
    )


def _quadrilaterals(annotation: Any) -> Iterator[Box]:
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, q := raw.FS_QUADPOINTSF())
        yield box_of(*Box.around([(q.x1, q.y1), (q.x2, q.y2), (q.x3, q.y3), (q.x4, q.y4)]))


def _rich_text(annotation: Any) -> str:
    if not (markup := _string(annotation, b"RC")):
        return ""
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8")
    root = etree.fromstring(markup.encode(), parser)
    return "" if root is None else " ".join(root.itertext()).strip()


def _string(annotation: Any, key: bytes) -> str:
    return _text(raw.FPDFAnnot_GetStringValue, annotation, key)


def _text(getter: Any, *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0").strip()
