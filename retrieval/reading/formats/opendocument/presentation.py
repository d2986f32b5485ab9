"""A presentation or a drawing: each slide is a page, with its speaker's notes and its comments."""

from collections.abc import Iterator

from retrieval.reading.formats.nesting import flattened
from retrieval.reading.formats.opendocument.content import Content
from retrieval.reading.formats.opendocument.document import Document
from retrieval.reading.formats.opendocument.objects import address
from retrieval.reading.formats.opendocument.writer import recognised
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Heading, Page, Paragraph, Part

_MARGINS = ("header", "footer", "date-time")


def read(document: Document) -> Iterator[Part]:
    deck = _Deck(document)
    number = 0
    for child in document.children(document.body):
        if name_of(child).endswith("-decl"):
            deck.declared[attribute(child, "name")] = child.text or ""
        elif name_of(child) == "page":
            number += 1
            document.source.limits.check_pages(number)
            yield from deck.slide(child, number)
            document.report()
        else:
            yield from deck.content.read(child)


class _Deck:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.content = Content(document)
        self.declared: dict[str | None, str] = {}
        self._behind = Content(document, document.master_styles)
        self._masters = {attribute(master, "name"): master for master in document.masters}
        self._read_masters: set[object] = set()
        self._repeated: set[str] = set()
        self._before: set[str] = set()

    def slide(self, page: Element, number: int) -> Iterator[Part]:
        content = self.content
        if self._setting(page, "visibility") == "hidden":
            self._document.source.omit(Omitted.HIDDEN_SLIDE)
            return
        yield Page(number)
        self._before, self._repeated = self._repeated, set()
        margins = {
            name: self.declared.get(attribute(page, f"use-{name}-name") or "", "")
            for name in _MARGINS
        }
        content.prose.margins = self._behind.prose.margins = margins
        shapes = [shape for shape in _filled(page) if name_of(shape) != "notes"]
        titles = [shape for shape in shapes if attribute(shape, "class") == "title"][:1]
        title = flattened(part for shape in titles for part in content.read(shape))
        yield Heading(title or f"Slide {number}", 1)
        has_text = False
        content.pictures = self._background(page)
        self._document.package.unread_pictures.update(content.pictures)
        for shape in shapes:
            if attribute(shape, "class") in _MARGINS:
                yield from self._once(content, shape)
            elif shape not in titles:
                for part in content.read(shape):
                    is_picture = (
                        shape.find("{*}image") is not None and shape.find(".//{*}p") is None
                    )
                    has_text = has_text or (not is_picture and bool(flattened([part])))
                    yield part
        if not has_text:
            yield from recognised(self._document, content.pictures)
        yield from self._master(page, tuple(margins.values()))
        notes = (shape for each in page.iterfind("{*}notes") for shape in _filled(each))
        if text := flattened(part for shape in notes for part in content.read(shape)):
            yield Paragraph(f"Notes: {text}")
        yield from (comment for _, comment in content.notes())

    def _master(self, page: Element, margins: tuple[str, ...]) -> Iterator[Part]:
        """It shows its own shapes, and the margins that the slide turns on, but no prompt."""
        name = attribute(page, "master-page-name")
        shown: list[str | None] = [
            m for m in _MARGINS if self._setting(page, f"display-{m}") == "true"
        ]
        if self._setting(page, "background-objects-visible") != "false":
            shown.append(None)
        if name in self._masters and (key := (name, *shown, margins)) not in self._read_masters:
            self._read_masters.add(key)
            for shape in self._masters[name]:
                is_drawn = name_of(shape) not in ("notes", "") and self._behind.is_shown(shape)
                if is_drawn and attribute(shape, "class") in shown and name_of(shape) != "theme":
                    yield from self._once(self._behind, shape)

    def _once(self, content: Content, shape: Element) -> Iterator[Part]:
        """A footer is given where it changes. A master's picture is the theme's ornament."""
        if shape.find("{*}image") is None or shape.find("{*}table") is not None:
            text = flattened(content.read(shape))
            if text not in self._before and text not in self._repeated:
                yield Paragraph(text)
            self._repeated.add(text)

    def _background(self, page: Element) -> list[str]:
        fill = self._document.styles.find("fill-image", self._setting(page, "fill-image-name"))
        return (
            [address(fill)] if fill is not None and self._setting(page, "fill") == "bitmap" else []
        )

    def _setting(self, page: Element, name: str) -> str | None:
        settings = self._document.styles.settings("drawing-page", attribute(page, "style-name"))
        return settings.get(f"drawing-page-properties/{name}")


def _filled(page: Element) -> list[Element]:
    return [
        shape
        for shape in page
        if name_of(shape)
        and attribute(shape, "placeholder") != "true"
        and not _is_page_number(shape)
    ]


def _is_page_number(shape: Element) -> bool:
    """Unless someone typed more beside the number."""
    if attribute(shape, "class") != "page-number":
        return False
    fields = "".join(field.text or "" for field in shape.iter("{*}page-number"))
    return sum(map(str.isalpha, "".join(shape.itertext()))) == sum(map(str.isalpha, fields))
