"""PowerPoint 97 to 2003: each slide is a page, with its speaker's notes and its comments."""

import io
import struct
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import count

from retrieval.reading import marks
from retrieval.reading.formats.drawings.objects import read_object
from retrieval.reading.formats.ole.ppt.deck import Deck, Slide
from retrieval.reading.formats.ole.ppt.kinds import EXTENSIONS, Kind
from retrieval.reading.formats.ole.ppt.struck import struck_positions
from retrieval.reading.formats.ole.ppt.text import Text
from retrieval.reading.formats.ole.records import MISSING, Record, integer, wide
from retrieval.reading.formats.ole.shapes import (
    DRAWING,
    DRAWING_GROUP,
    Pictures,
    Property,
    Shape,
    shapes_of,
)
from retrieval.reading.formats.ole.storage import Storage
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Heading, Page, Paragraph, Part, Row, Source
from retrieval.tables.cells import Cell, Merged

_IS_HIDDEN, _SHOWS_MASTER = 0x4, 0x1
_MARGIN_ROLES = range(7, 11)  # date, slide's number, footer and header
_OF_SLIDES, _OF_NOTES = 3, 4
# For each field: which of the margins' strings it shows, and the flags that turn it on.
_MARGIN_FIELDS = {
    Kind.DATE_FIELD: (0, 0x5),
    Kind.HEADER_FIELD: (1, 0x10),
    Kind.FOOTER_FIELD: (2, 0x20),
}
# They show the day of the talk.
_CLOCKS: dict[int, str] = {Kind.CLOCK_FIELD: "", Kind.FORMATTED_CLOCK_FIELD: ""}
_LONGEST_SIDE = 75  # of a table: PowerPoint allows no more rows or columns


def read(source: Source, storage: Storage) -> Iterator[Part]:
    deck = Deck(storage)
    source.limits.check_pages(len(deck.slides))
    reader = _Reader(source, deck, storage.stream("Pictures"))
    for number, slide in enumerate(deck.slides, 1):
        if slide.record.kind != Kind.SLIDE:
            source.omit(Omitted.DAMAGED)
        elif integer(slide.record.find(Kind.SHOW).body, 10, 2) & _IS_HIDDEN:
            source.omit(Omitted.HIDDEN_SLIDE)
        else:
            yield Page(number)
            yield from reader.slide(slide, number)
        source.report(number / len(deck.slides))


class _Reader:
    def __init__(self, source: Source, deck: Deck, pictures: bytes) -> None:
        self._source = source
        self._deck = deck
        store = deck.document.find(Kind.DRAWING_GROUP, DRAWING_GROUP)
        self._pictures = Pictures(source, store, pictures)
        self._margins = {each.instance: each for each in deck.document.children(Kind.MARGINS)}
        self._fields: dict[int, str] = {}
        self._comments = count(1)
        self._repeated: set[str] = set()
        self._objects: set[int] = set()

    def slide(self, slide: Slide, number: int) -> Iterator[Part]:
        margins = self._margin_texts(slide, _OF_SLIDES)
        self._fields = {**margins, **_CLOCKS, Kind.NUMBER_FIELD: str(number)}
        shapes = _shapes(slide)
        title = next((s for s in shapes if _text(self._deck, slide, s).is_title), None)
        heading = "" if title is None or title.is_hidden else self._words(slide, title)
        yield Heading(heading or f"Slide {number}", 1)
        body = [s for s in shapes if (s is not title or s.is_hidden) and not _is_margin(s)]
        for shape in body:
            yield from self._shape(slide, shape)
        is_written = any(
            _text(self._deck, slide, each).units().strip() for s in body for each in s.flattened()
        )
        yield from self._pictures.settle(recognise=not is_written)
        yield from self._once([*self._margin_shapes(slide), *margins.values()])
        yield from self._once(self._behind(slide))
        notes = integer(slide.record.find(Kind.SLIDE_ATOM).body, 16)
        if notes in self._deck.notes:
            yield from self._notes(self._deck.notes.pop(notes))
        for comment in slide.record.descendants(*EXTENSIONS, Kind.COMMENT):
            strings = _strings(comment)
            said = ": ".join(filter(None, (strings.get(0), strings.get(1))))
            yield Paragraph(f"{marks.note_mark(f'comment {next(self._comments)}')} {said}")

    def _shape(self, slide: Slide, shape: Shape) -> Iterator[Part]:
        if shape.is_hidden:
            if any(self._holds_content(slide, each) for each in shape.flattened()):
                self._source.omit(Omitted.HIDDEN_TEXT)
            return
        yield Paragraph(self._words(slide, shape))
        if shape.number(Property.TABLE) & 1 and (rows := self._table(slide, shape)):
            yield from rows
            yield END_OF_TABLE
            return
        if (reference := shape.record.find(Kind.SHAPE_DATA, Kind.OBJECT_REFERENCE)).kind:
            yield from self._object(integer(reference.body))
        elif picture := shape.number(Property.PICTURE):
            self._pictures.add(picture)
            yield Paragraph(shape.text(Property.DESCRIPTION))
        for member in shape.members:
            yield from self._shape(slide, member)

    def _holds_content(self, slide: Slide, shape: Shape) -> bool:
        text = _text(self._deck, slide, shape).units() + shape.text(Property.WORD_ART)
        return bool(text.strip() or shape.number(Property.PICTURE))

    def _words(self, slide: Slide, shape: Shape) -> str:
        text, source = _text(self._deck, slide, shape), self._source
        struck = struck_positions(shape.values.get(Property.NEWER_COPY), len(text.units()), source)
        words = text.read(self._deck.fonts, self._fields, struck, source)
        return words or shape.text(Property.WORD_ART)

    def _object(self, identity: int) -> Iterator[Part]:
        if identity in self._objects:
            return
        self._objects.add(identity)
        if content := self._deck.embedded(identity, self._source.limits):
            yield from read_object(self._source, io.BytesIO(content), "object")
        else:
            self._source.omit(Omitted.OBJECT)

    def _table(self, slide: Slide, group: Shape) -> list[Row]:
        """It is a group of boxes and lines, and only their places say which cell is which."""
        boxes = [
            (box, member)
            for member in group.members
            if len(place := member.record.find(Kind.PLACE_IN_GROUP).body) == 16
            and (box := struct.unpack("<4i", place))[0] < box[2]
            and box[1] < box[3]
            and member.record.find(Kind.TEXT_BOX).kind
        ]
        lefts, tops = (sorted({box[side] for box, _ in boxes}) for side in (0, 1))
        if max(len(lefts), len(tops)) > _LONGEST_SIDE:
            return []
        cells: dict[tuple[int, int], str | Cell] = {}
        for (left, top, right, bottom), member in boxes:
            text, row, column = self._words(slide, member), tops.index(top), lefts.index(left)
            if cells.get((row, column)):
                self._source.omit(Omitted.HIDDEN_CELL, bool(text))
                continue
            for y in range(row, bisect_left(tops, bottom - 1)):
                for x in range(column, bisect_left(lefts, right - 1)):
                    cells[y, x] = Cell(text, merged=Merged.ABOVE if y > row else Merged.LEFT)
            cells[row, column] = text
        return [Row([cells.get((y, x), "") for x in range(len(lefts))]) for y in range(len(tops))]

    def _once(self, texts: Iterable[str]) -> Iterator[Part]:
        """What stands on every slide is given on the first."""
        for text in texts:
            if text not in self._repeated:
                self._repeated.add(text)
                yield Paragraph(text)

    def _margin_texts(self, slide: Slide, which: int) -> dict[int, str]:
        margins = next(slide.record.children(Kind.MARGINS), self._margins.get(which, MISSING))
        flags, strings = integer(margins.find(Kind.MARGINS_ATOM).body, 2, 2), _strings(margins)
        return {
            field: strings.get(index, "") if flags & needed == needed else ""
            for field, (index, needed) in _MARGIN_FIELDS.items()
        }

    def _margin_shapes(self, slide: Slide) -> Iterator[str]:
        for shape in filter(_is_margin, _shapes(slide)):
            text = "" if shape.is_hidden else self._words(slide, shape)
            if text.strip() != self._fields[Kind.NUMBER_FIELD]:
                yield text

    def _behind(self, slide: Slide) -> Iterator[str]:
        """A master shows its own shapes. Its placeholders hold prompts, its pictures ornaments."""
        atom = slide.record.find(Kind.SLIDE_ATOM).body
        if integer(atom, 20, 2) & _SHOWS_MASTER and (
            master := self._deck.masters.pop(integer(atom, 12), None)
        ):
            for shape in _shapes(master):
                for each in () if shape.is_hidden else shape.flattened():
                    is_prompt = _role(each) or _text(self._deck, master, each).is_title
                    if not (is_prompt or each.is_hidden or _is_margin(each)):
                        yield self._words(master, each)

    def _notes(self, notes: Slide) -> Iterator[Part]:
        margins = self._margin_texts(notes, _OF_NOTES)
        self._fields |= margins
        opening = "Notes: "
        for shape in _shapes(notes):
            for part in () if _is_margin(shape) else self._shape(notes, shape):
                if opening and isinstance(part, Paragraph) and part.text.strip():
                    yield Paragraph(opening + part.text)
                    opening = ""
                else:
                    yield part
        yield from self._pictures.settle(recognise=False)
        yield from self._once([*self._margin_shapes(notes), *margins.values()])


def _shapes(slide: Slide) -> list[Shape]:
    return shapes_of(slide.record.find(Kind.DRAWING, DRAWING))


def _text(deck: Deck, slide: Slide, shape: Shape) -> Text:
    box = shape.record.find(Kind.TEXT_BOX)
    if (reference := box.find(Kind.OUTLINE_REFERENCE)).kind:
        index = integer(reference.body)
        atoms = slide.outline[index] if index < len(slide.outline) else []
        return Text(atoms, deck.later_styles.get((slide.identity, index), MISSING))
    later = shape.record.find(Kind.SHAPE_DATA, *EXTENSIONS, Kind.LATER_STYLES)
    return Text(list(box.children()), later)


def _role(shape: Shape) -> int:
    return integer(shape.record.find(Kind.SHAPE_DATA, Kind.PLACEHOLDER).body, 4, 1)


def _is_margin(shape: Shape) -> bool:
    is_numbered = shape.record.find(Kind.TEXT_BOX, Kind.NUMBER_FIELD) is not MISSING
    return is_numbered or _role(shape) in _MARGIN_ROLES


def _strings(record: Record) -> dict[int, str]:
    return {each.instance: wide(each.body) for each in record.children(Kind.STRING)}
