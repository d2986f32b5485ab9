"""Word 97 to 2003, as [MS-DOC] describes it. Like RTF, it is translated into Word's elements, and
the Word reader gives them their meaning.
"""

from collections.abc import Iterator

from retrieval.reading.formats.ole.doc import definitions
from retrieval.reading.formats.ole.doc.file import File, Table, Zone, counted_string
from retrieval.reading.formats.ole.doc.flow import Flow
from retrieval.reading.formats.ole.doc.objects import Objects
from retrieval.reading.formats.ole.records import integer
from retrieval.reading.formats.ole.storage import Storage
from retrieval.reading.formats.word.content import Document, Within
from retrieval.reading.formats.word.lists import Lists
from retrieval.reading.formats.word.notes import Notes
from retrieval.reading.formats.word.story import Story, appendix, margins
from retrieval.reading.formats.word.styles import Styles
from retrieval.reading.parts import Page, Part, Row, Source

# The table of the marks with the size of its entries, and the table and the zone of the texts.
_NOTES = {
    "footnote": (Table.FOOTNOTE_MARKS, 2, Table.FOOTNOTES, Zone.FOOTNOTES),
    "endnote": (Table.ENDNOTE_MARKS, 2, Table.ENDNOTES, Zone.ENDNOTES),
    "comment": (Table.COMMENT_MARKS, 30, Table.COMMENTS, Zone.COMMENTS),
}


def read(source: Source, storage: Storage) -> Iterator[Part]:
    file = File(storage)
    fonts, sections = definitions.fonts(file), definitions.Sections(file)
    marks = {
        position: (kind, number)
        for kind, (table, size, _, _) in _NOTES.items()
        for number, (position, _, _) in enumerate(file.entries(table, size))
    }
    flow = Flow(source, file, fonts, sections, marks)
    objects = Objects(source, file, storage.folder("ObjectPool"), flow)
    lists = Lists(definitions.numbering(file, fonts), file.is_english)
    story = Story(
        Document(source, Styles(None), lists, Notes(source, sections.counting)), objects.read
    )
    authors = dict(enumerate(_authors(file)))

    def notes(*kinds: str) -> Iterator[str]:
        for kind in kinds:
            table, size, texts, zone = _NOTES[kind]
            both = zip(file.entries(table, size), file.stories(texts, zone), strict=False)
            for number, ((_, _, entry), text) in enumerate(both):
                author = authors.get(integer(entry, 20, 2), "") if kind == "comment" else ""
                yield story.note(kind, flow.within(kind, text, id=number, author=author))

    has_text = False
    for part in story.blocks(flow.blocks(file.zone(Zone.BODY)), Within()):
        has_text = has_text or isinstance(part, Row | Page) or bool(part.text.strip())
        yield part
    yield from objects.pictures.settle(recognise=not has_text)
    yield from appendix("Notes", notes("footnote", "endnote"))
    yield from appendix("Comments", notes("comment"))
    yield from margins(
        (story, flow.within("margin", text), is_shown)
        for text, is_shown in sections.margins(file.stories(Table.MARGINS, Zone.MARGINS))
    )
    yield from objects.pictures.settle(recognise=False)


def _authors(file: File) -> Iterator[str]:
    table, at = file.table(Table.COMMENT_AUTHORS), 0
    while at < len(table):
        name, at = counted_string(table, at)
        yield name
