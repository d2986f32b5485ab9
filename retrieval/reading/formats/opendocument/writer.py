"""A text document, followed by its notes, its comments, and its headers and footers."""

from collections.abc import Iterator

from retrieval.reading.formats.opendocument.content import Content
from retrieval.reading.formats.opendocument.document import Document
from retrieval.reading.formats.package import attribute, name_of
from retrieval.reading.parts import Heading, Paragraph, Part, Row


def read(document: Document) -> Iterator[Part]:
    content = Content(document)
    has_text = False
    for part in content.within(document.body):
        has_text = has_text or isinstance(part, Row) or bool(getattr(part, "text", "").strip())
        yield part
    if not has_text:
        yield from recognised(document, content.pictures)
    margins = Content(document, document.master_styles)
    lines = dict.fromkeys(_margins(document, margins, list(content.page_styles)))
    notes = list(content.notes())
    appendices = {
        "Notes": [text for note, text in notes if not note.is_comment],
        "Comments": [text for note, text in notes if note.is_comment],
        "Headers and footers": [*map(Paragraph, lines), *(text for _, text in margins.notes())],
    }
    for title, paragraphs in appendices.items():
        if paragraphs:
            yield Heading(title, 0)
            yield from paragraphs


def recognised(document: Document, pictures: list[str]) -> Iterator[Part]:
    """For a document or a slide that is nothing but pasted scans."""
    if stored := [each for each in pictures if each in document.package]:
        from retrieval.reading.formats.pictures import read_stored

        yield from read_stored(document.package, stored)


def _margins(document: Document, content: Content, used: list[str]) -> Iterator[str]:
    masters = {attribute(master, "name"): master for master in document.masters}
    if used and used[0] not in masters:
        used += [name for name in masters if name][:1]
    for name in used:  # grows by the pages that follow each
        if (master := masters.pop(name, None)) is None:
            continue
        used.append(attribute(master, "next-style-name") or "")
        for margin in master:
            is_margin = name_of(margin).startswith(("header", "footer"))
            if is_margin and attribute(margin, "display") != "false":
                yield from filter(str.strip, content.text(margin).splitlines())
