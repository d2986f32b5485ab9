"""What floats over a sheet: text boxes, controls, pictures and the text of comments."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from retrieval.reading import marks
from retrieval.reading.formats.ole.records import integer, record_at
from retrieval.reading.formats.ole.shapes import Property, Shape, shapes_of
from retrieval.reading.formats.ole.xls.charts import Chart, ReadCells
from retrieval.reading.formats.ole.xls.records import (
    CONTINUE,
    DRAWING,
    OBJECT,
    TEXT,
    characters,
    short,
)
from retrieval.reading.formats.sheets.areas import Area
from retrieval.reading.formats.sheets.sheet import Sheet
from retrieval.reading.formats.sheets.styles import Font, with_runs, written
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part, Source

_CHART, _TEXT_BOX, _PICTURE, _TICK_BOX, _RADIO, _COMMENT = 5, 6, 8, 11, 12, 25
_EMBEDDING, _LIST = 0x09, 0x13
_TICKS = (0x0A, 0x12)  # LibreOffice writes only the first
_ANCHOR, _HAS_OBJECT = 0xF010, 0xF011
_ROW_UNITS = 256


@dataclass
class _Object:
    kind: int
    number: int
    area: Area | None = None
    """If it shrinks with its cells."""
    middle: tuple[int, int] | None = None
    is_hidden: bool = False
    is_ticked: bool = False
    folder: str = ""
    chart: Chart | None = None
    texts: list[str] = field(default_factory=list)


class Floating:
    """It is given each record of the sheet, whose drawing is cut up by the objects in it."""

    def __init__(self, source: Source, fonts: Callable[[int], Font], is_old: bool) -> None:
        self.objects: list[_Object] = []
        self._source = source
        self._fonts = fonts
        self._is_old = is_old
        self._drawing = bytearray()
        self._last = 0
        self._text, self._runs = "", b""
        self._length = self._run_bytes = 0

    def add(self, kind: int, data: bytes) -> None:
        if kind == CONTINUE and self._length:
            self._continue_text(data)
        elif kind == DRAWING or (kind == CONTINUE and self._last in (DRAWING, OBJECT, TEXT)):
            self._drawing += data
        elif kind == OBJECT:
            self._add_object(data)
        elif kind == TEXT and self.objects:
            self._text, self._runs = "", b""
            self._length, self._run_bytes = short(data, 10), short(data, 12)
        self._last = self._last if kind == CONTINUE else kind

    def finish(self, sheet: Sheet) -> None:
        """Puts the tick boxes in the sheet."""
        shapes = (
            (shape, outer.is_hidden)
            for outer in shapes_of(record_at(bytes(self._drawing), 0))
            for shape in outer.flattened()
            if shape.record.find(_HAS_OBJECT).kind
        )
        for each, (shape, is_in_hidden_group) in zip(self.objects, shapes, strict=False):
            each.is_hidden = shape.is_hidden or is_in_hidden_group
            _place(each, shape)
        for each in self.objects:
            if each.kind in (_TICK_BOX, _RADIO):
                each.texts = [" ".join([marks.tick_box(each.is_ticked), *each.texts])]
                if each.middle and not each.is_hidden:
                    sheet.add_tick_box(*each.middle, each.texts.pop())

    def comments(self) -> dict[int, str]:
        return {each.number: "".join(each.texts) for each in self.objects if each.kind == _COMMENT}

    def parts(
        self, sheet: Sheet, read_cells: ReadCells, embedded: Callable[[str], Iterator[Part]]
    ) -> Iterator[Part]:
        """`embedded` takes the name of a folder in the OLE file."""
        for each in self.objects:
            if each.kind == _COMMENT or not (each.texts or each.kind in (_CHART, _PICTURE)):
                continue
            if each.is_hidden or (each.area and sheet.hides(each.area)):
                self._source.omit(Omitted.HIDDEN_TEXT)
                continue
            yield from map(Paragraph, dict.fromkeys(each.texts))
            if each.chart:
                yield from each.chart.parts(self._source, read_cells)
            elif each.folder:
                yield from embedded(each.folder)
            elif each.kind in (_CHART, _PICTURE):
                self._source.omit(Omitted.CHART if each.kind == _CHART else Omitted.PICTURE)

    def _continue_text(self, data: bytes) -> None:
        if (missing := self._length - _units(self._text)) > 0:
            self._text += characters(data, 0, missing)
        else:
            self._runs += data
        if _units(self._text) >= self._length and len(self._runs) >= self._run_bytes:
            runs = struct.iter_unpack("<HH4x", self._runs[: len(self._runs) // 8 * 8])
            starts = [(at, self._fonts(font)) for at, font in runs if at < self._length]
            self.objects[-1].texts.append(written(with_runs(self._text, starts), self._source))
            self._length = 0

    def _add_object(self, data: bytes) -> None:
        self.objects.append(added := _Object(kind=short(data, 4), number=short(data, 6)))
        if self._is_old:
            if added.kind == _TEXT_BOX:
                self._source.omit(Omitted.UNKNOWN)
            return
        place = 0
        while (kind := short(data, place)) not in (0, _LIST):  # a list's size cannot be trusted
            content = data[place + 4 : place + 4 + short(data, place + 2)]
            place += 4 + len(content)
            if kind in _TICKS:
                added.is_ticked = short(content) == 1
            elif kind == _EMBEDDING:
                added.folder = f"MBD{integer(content, 2 + short(content)):08X}"


def _place(placed: _Object, shape: Shape) -> None:
    if placed.kind != _COMMENT:
        placed.texts += filter(None, [shape.text(Property.WORD_ART)])
    if placed.kind == _PICTURE:
        placed.texts += filter(None, [shape.text(Property.DESCRIPTION)])
    if len(anchor := shape.record.find(_ANCHOR).body) == 18:
        flags, left, _, top, below_top, right, _, bottom, below_bottom = struct.unpack(
            "<9H", anchor
        )
        placed.area = None if flags & 2 else Area(top, bottom, left, right)
        placed.middle = (int(top + bottom + (below_top + below_bottom) / _ROW_UNITS) // 2, left)


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
