"""Drawings as [MS-ODRAW] describes them, and the pictures and files that they hold."""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from retrieval.reading.formats.drawings.objects import read_object
from retrieval.reading.formats.ole.records import Record, integer, record_at, wide
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Part, Source

DRAWING_GROUP, DRAWING, GROUP, SHAPE = 0xF000, 0xF002, 0xF003, 0xF004
_STORE, _STORED_PICTURE, _IDENTITY = 0xF001, 0xF007, 0xF00A
_PROPERTY_TABLES = (0xF00B, 0xF121, 0xF122)
_BITMAPS = (0xF01D, 0xF01E, 0xF029, 0xF02A)  # JPEG, PNG, TIFF and JPEG again
_HIDDEN = 0x20002  # the flag, and the one that says it is set
_DELETED = 0x8


class Property(IntEnum):
    TEXT_BOX = 0x80
    WORD_ART = 0xC0
    PICTURE = 0x104
    OBJECT = 0x10B
    DESCRIPTION = 0x381
    TABLE = 0x39F
    NEWER_COPY = 0x3A9
    FLAGS = 0x3BF


@dataclass(frozen=True, slots=True)
class Shape:
    record: Record
    numbers: dict[int, int]
    values: dict[int, memoryview]
    members: tuple["Shape", ...] = ()

    @property
    def identity(self) -> int:
        return integer(self.record.find(_IDENTITY).body)

    @property
    def is_hidden(self) -> bool:
        return self.number(Property.FLAGS) & _HIDDEN == _HIDDEN

    def number(self, name: Property) -> int:
        return self.numbers.get(name, 0)

    def text(self, name: Property) -> str:
        return wide(self.values.get(name, b""))

    def flattened(self) -> Iterator["Shape"]:
        yield self
        for member in self.members:
            yield from member.flattened()


def shapes_of(drawing: Record) -> list[Shape]:
    """The outermost group is the page."""
    return list(shape_of(drawing.find(GROUP)).members)


def shape_of(record: Record) -> Shape:
    members = []
    if record.kind == GROUP:  # its first child describes the group itself
        record, *members = list(record.children(GROUP, SHAPE)) or [record.find(SHAPE)]
    numbers, values = {}, {}
    for table in record.children(*_PROPERTY_TABLES):
        at = 6 * table.instance
        for name, number in struct.iter_unpack("<HI", table.body[:at]):
            numbers[name & 0x3FFF] = number
            if name & 0x8000:  # the number is the size of a value that follows the table
                if number and number == integer(table.body, at, 2) * _item_size(table.body, at):
                    at += 6  # some programs leave an array's header out of its size
                values[name & 0x3FFF] = table.body[at : at + number]
                at += number
    kept = (each for each in members if not integer(each.find(_IDENTITY).body, 4) & _DELETED)
    return Shape(record, numbers, values, tuple(map(shape_of, kept)))


def _item_size(array: memoryview, at: int) -> int:
    size = integer(array, at + 4, 2)
    return 4 if size == 0xFFF0 else size


class Pictures:
    """Those that a document shows. Each that is not read in the end is counted once."""

    def __init__(self, source: Source, drawing_group: Record, stream: bytes) -> None:
        self._source = source
        self._stream = stream
        self._store = dict(enumerate(drawing_group.descendants(_STORE, _STORED_PICTURE), 1))
        self._seen: set[object] = set()
        self._waiting: list[Record] = []

    def add(self, number: int) -> None:
        if stored := self._store.get(number):
            self.add_stored(stored)
        elif number:
            self._source.omit(Omitted.PICTURE)

    def add_stored(self, stored: Record) -> None:
        if (digest := bytes(stored.body[2:18])) not in self._seen or not any(digest):
            self._seen.add(digest)
            self._waiting.append(stored)

    def settle(self, *, recognise: bool) -> Iterator[Part]:
        """OCR is for a document or a slide that is nothing but pasted scans."""
        waiting, self._waiting = self._waiting, []
        for stored in waiting:
            parts = list(self._read(stored)) if recognise and self._source.ocr else []
            if all(part == END_OF_TABLE for part in parts):
                self._source.omit(Omitted.PICTURE)
            yield from parts

    def _read(self, stored: Record) -> Iterator[Part]:
        picture = record_at(stored.body, 36 + integer(stored.body, 33, 1))
        if not picture.kind:
            picture = record_at(self._stream, integer(stored.body, 28))
        if picture.kind in _BITMAPS:
            digests = 1 + picture.instance % 2
            content = io.BytesIO(picture.body[16 * digests + 1 :])
            yield from read_object(replace(self._source, omissions=Counter()), content, "picture")
