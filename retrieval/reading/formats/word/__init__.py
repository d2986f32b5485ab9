"""Word documents, a paragraph or a table's row at a time."""

from collections.abc import Iterator
from functools import partial

from retrieval.reading.formats.package import Element, Package
from retrieval.reading.formats.word import objects
from retrieval.reading.formats.word.body import stream
from retrieval.reading.formats.word.content import Document, Within
from retrieval.reading.formats.word.lists import Lists
from retrieval.reading.formats.word.notes import Notes
from retrieval.reading.formats.word.sections import Sections
from retrieval.reading.formats.word.story import Story, appendix, margins
from retrieval.reading.formats.word.styles import Styles, setting
from retrieval.reading.parts import Page, Part, Row


def read(package: Package, main: str) -> Iterator[Part]:
    def first(kind: str) -> Element | None:
        return next(map(package.tree, package.linked(main, kind)), None)

    def story(part: str) -> Story:
        return Story(document, partial(objects.read, package, part))

    def notes(*kinds: str) -> Iterator[str]:
        for kind in kinds:
            for part in package.linked(main, f"{kind}s"):
                yield from map(partial(story(part).note, kind), package.stream(part, kind))

    sections = Sections(package, main, first("settings"))
    styles = first("styles")
    language = setting(styles, "docDefaults/rPrDefault/rPr/lang") or ""
    lists = Lists(first("numbering"), language.startswith("en"))
    document = Document(
        package.source,
        Styles(styles),
        lists,
        Notes(package.source, sections.counting),
    )
    has_text = False
    for part in story(main).blocks(sections.watching(stream(package, main)), Within()):
        has_text = has_text or isinstance(part, Row | Page) or bool(part.text.strip())
        yield part
    if not has_text:
        from retrieval.reading.formats.pictures import read_embedded

        yield from read_embedded(package, main)
    yield from appendix("Notes", notes("footnote", "endnote"))
    yield from appendix("Comments", notes("comment"))
    yield from margins(
        (story(part), package.tree(part), part in sections.shown_margins)
        for part in package.linked(main, "header", "footer")
    )
