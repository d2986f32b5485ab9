"""The pictures, shapes, text boxes and embedded files of a Word 97 file."""

import io
from collections.abc import Iterator

from retrieval.reading.formats.drawings.objects import read_object
from retrieval.reading.formats.ole.doc.file import File, Table, Zone
from retrieval.reading.formats.ole.doc.flow import Flow
from retrieval.reading.formats.ole.records import integer, record_at, records
from retrieval.reading.formats.ole.shapes import Pictures, Property, Shape, shape_of, shapes_of
from retrieval.reading.formats.ole.storage import Storage, as_file
from retrieval.reading.formats.package import Element, attribute
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part, Source

_SHAPE, _SHAPE_WITH_NAME = 0x64, 0x66
# For the body and for the margins: where the shapes are anchored, and where their text is.
_LAYERS = (
    (Table.ANCHORS, Zone.BODY, Table.TEXT_BOXES, Zone.TEXT_BOXES),
    (Table.MARGIN_ANCHORS, Zone.MARGINS, Table.MARGIN_TEXT_BOXES, Zone.MARGIN_TEXT_BOXES),
)


class Objects:
    """Each is read once, however often the text names it."""

    def __init__(self, source: Source, file: File, pool: Storage | None, flow: Flow) -> None:
        self._source, self._data, self._pool, self._flow = source, file.data, pool, flow
        table = file.table(Table.DRAWINGS)
        group = record_at(table, 0)
        self.pictures = Pictures(source, group, file.main)
        shapes: dict[int, Shape] = {}
        at = 8 + len(group.body)
        while (drawing := record_at(table, at + 1)).kind:
            shapes |= {shape.identity: shape for shape in shapes_of(drawing)}
            at += 9 + len(drawing.body)
        self._anchored: dict[int, tuple[Shape | None, dict[int, range]]] = {}
        for anchors, zone, boxes, text in _LAYERS:
            stories = dict(enumerate(file.stories(boxes, text, 22), 1))
            for start, _, entry in file.entries(anchors, 26):
                shape = shapes.pop(integer(entry), None)
                self._anchored[file.zone(zone).start + start] = shape, stories
        self._seen: set[tuple[str, str]] = set()

    def read(self, drawing: Element) -> Iterator[Part | Element]:
        if anchor := attribute(drawing, "anchor"):
            shape, stories = self._anchored.get(int(anchor), (None, {}))
            if shape:
                yield from self._shape(shape, stories)
            elif int(anchor) in self._anchored:  # LibreOffice leaves marks that anchor nothing
                self._source.omit(Omitted.OBJECT)
        elif number := attribute(drawing, "embedded"):
            yield from self._embedded(number)
        elif (at := attribute(drawing, "picture")) and self._is_new("picture", at):
            yield from self._picture(int(at))

    def _is_new(self, kind: str, key: str) -> bool:
        is_new = (kind, key) not in self._seen
        self._seen.add((kind, key))
        return is_new

    def _shape(self, shape: Shape, stories: dict[int, range]) -> Iterator[Part | Element]:
        if shape.is_hidden:
            contents = (Property.TEXT_BOX, Property.WORD_ART, Property.PICTURE)
            if any(each.number(name) for each in shape.flattened() for name in contents):
                self._source.omit(Omitted.HIDDEN_TEXT)
            return
        yield Paragraph(shape.text(Property.WORD_ART))
        if story := stories.pop(shape.number(Property.TEXT_BOX) >> 16, None):
            yield self._flow.within("txbxContent", story)
        if (number := shape.number(Property.OBJECT)) and self._pool and f"_{number}" in self._pool:
            yield from self._embedded(str(number))
        elif picture := shape.number(Property.PICTURE):
            self.pictures.add(picture)
            yield Paragraph(shape.text(Property.DESCRIPTION))
        for member in shape.members:
            yield from self._shape(member, stories)

    def _embedded(self, number: str) -> Iterator[Part]:
        if not self._is_new("embedded", number):
            return
        if folder := self._pool and self._pool.folder(f"_{number}"):
            yield from read_object(self._source, io.BytesIO(as_file(folder)), "object")
        else:
            self._source.omit(Omitted.OBJECT)

    def _picture(self, at: int) -> Iterator[Part]:
        whole = self._data[at : at + integer(self._data, at)]
        at, kind = integer(whole, 4, 2), integer(whole, 6, 2)
        if kind not in (_SHAPE, _SHAPE_WITH_NAME):
            self._source.omit(Omitted.PICTURE)
            return
        at += 1 + integer(whole, at, 1) if kind == _SHAPE_WITH_NAME else 0
        shape = shape_of(record_at(whole, at))
        yield Paragraph(shape.text(Property.WORD_ART))
        stored = list(records(whole, at))[1:2]
        if stored and shape.number(Property.PICTURE):
            self.pictures.add_stored(stored[0])
        elif shape.number(Property.PICTURE) or kind == _SHAPE_WITH_NAME:
            self._source.omit(Omitted.PICTURE)
        else:  # a rule, or the frame of a drawing
            return
        yield Paragraph(shape.text(Property.DESCRIPTION))
