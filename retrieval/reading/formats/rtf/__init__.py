"""Rich Text Format. It is Word's model of a document in another syntax, so it is translated into
Word's elements as it is parsed, and the Word reader gives them their meaning.
"""

import mmap
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from retrieval.reading.formats.package import name_of
from retrieval.reading.formats.rtf import objects
from retrieval.reading.formats.rtf.flow import Asides, Flow
from retrieval.reading.formats.rtf.groups import parse
from retrieval.reading.formats.rtf.header import Header
from retrieval.reading.formats.rtf.paragraph import State
from retrieval.reading.formats.word.content import Document, Within
from retrieval.reading.formats.word.lists import Lists
from retrieval.reading.formats.word.notes import Notes
from retrieval.reading.formats.word.story import Story, appendix, margins
from retrieval.reading.formats.word.styles import Styles
from retrieval.reading.parts import Part, Source


def read(source: Source) -> Iterator[Part]:
    header, asides = Header(), Asides()
    with (
        source.path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        body = Flow(source, header, asides, is_body=True).read(parse(content, source), State())
        first = list(islice(body, 1))  # the tables of styles and lists come before it
        document = Document(
            source, Styles(header.styles), Lists(header.numbering), Notes(source, header.counting)
        )
        story = Story(document, partial(objects.read, source))
        yield from story.blocks(chain(first, body), Within())
    notes = sorted(asides.notes, key=lambda note: name_of(note) == "endnote")
    yield from appendix("Notes", (story.note(name_of(note), note) for note in notes))
    yield from appendix("Comments", (story.note("comment", each) for each in asides.comments))
    yield from margins(
        (story, margin, not switch or switch in header.settings)
        for margin, switch in asides.margins
    )
