"""Paragraphs, lists, tables and shapes, each of which may hold the others."""

from collections.abc import Iterator
from dataclasses import replace

from retrieval.reading import marks
from retrieval.reading.formats.nesting import flattened, without_headings
from retrieval.reading.formats.opendocument import forms, objects, tables
from retrieval.reading.formats.opendocument.document import Document
from retrieval.reading.formats.opendocument.lists import Level, Lists
from retrieval.reading.formats.opendocument.prose import Anchored, Note, Prose, is_drawn, is_hidden
from retrieval.reading.formats.opendocument.styles import Look, Styles
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Heading, Paragraph, Part

_PLAIN = Look()
_HOLDERS = set(
    "text section index-body index-title table-of-content alphabetical-index bibliography "
    "illustration-index object-index table-index user-index note-body shapes deletion "
    "region-left region-center region-right".split()
)
_UNSHOWN = set(
    "change-info number creator creator-initials date date-string sender-initials parent-name "
    "binary-data event-listeners title desc image-map calculation-settings content-validations "
    "label-ranges named-expressions database-ranges".split()
)


class Content:
    def __init__(self, document: Document, styles: Styles | None = None) -> None:
        """`styles` are the masters', for what a master page holds."""
        self._document = document
        self._styles = styles or document.styles
        self._lists = Lists(self._styles, document.source, are_on_slides=document.kind != "text")
        self._hidden_layers = {
            attribute(layer, "name")
            for layers in document.masters
            for layer in layers.iterfind("{*}layer")
            if is_hidden(layer)
        }
        self.prose = Prose(document.package, self._styles)
        self.pictures: list[str] = []
        """The stored ones that were met, in order."""
        self.page_styles: dict[str, None] = {}
        """The master pages that paragraphs and tables have asked for, in order."""

    def within(self, holder: Element, look: Look = _PLAIN) -> Iterator[Part]:
        for child in self._document.children(holder):
            yield from self.read(child, look)

    def text(self, holder: Element, look: Look = _PLAIN) -> str:
        """All that a cell or a note holds."""
        return flattened(self.within(holder, look))

    def read(self, element: Element, look: Look = _PLAIN) -> Iterator[Part]:
        match name := name_of(element):
            case "p" | "h":
                yield from self._paragraph(element, look)
            case "list" | "numbered-paragraph":
                yield from self._list(element, look, None)
            case "table":
                yield from self._table(element, look)
            case "annotation":
                self.prose.note(element)
            case "forms":
                self.prose.controls |= forms.controls(element)
            case "tracked-changes":
                self.prose.track(element)
            case "change" | "change-start" | "change-end":
                if (deletion := self.prose.mark_change(element)) is not None:
                    yield from self.within(deletion, replace(look, is_struck=True))
            case _ if name not in _UNSHOWN and not name.endswith(("-source", "-decls", "-decl")):
                yield from self._holder(element, look)

    def notes(self) -> Iterator[tuple[Note, Paragraph]]:
        """Those that were met since the last call."""
        while self.prose.notes:  # a note may have a comment of its own
            notes, self.prose.notes = self.prose.notes, []
            for note in notes:
                author = note.body.findtext("{*}creator")
                text = (f"{author}: " if author else "") + self.text(note.body)
                yield note, Paragraph(f"{note.mark} {text}")

    def is_shown(self, element: Element) -> bool:
        return not is_hidden(element) and attribute(element, "layer") not in self._hidden_layers

    def _holder(self, element: Element, look: Look) -> Iterator[Part]:
        if not self.is_shown(element):
            self._leave_out(element, Omitted.HIDDEN_TEXT)
        elif is_drawn(element):
            yield from self._shape(element, Look(is_struck=look.is_struck))
        elif name_of(element) in _HOLDERS:
            yield from self.within(element, look)
        else:
            self._leave_out(element, Omitted.UNKNOWN)

    def _leave_out(self, element: Element, kind: Omitted) -> None:
        if self._holds_content(element):
            self._document.source.omit(kind)

    def _holds_content(self, element: Element) -> bool:
        found = [self._holds_content(child) for child in self._document.children(element)]
        texts = (element.text, *(child.tail for child in element))
        is_object = name_of(element) in ("image", "object", "object-ole")
        return is_object or any(found) or any(text and text.strip() for text in texts)

    def _paragraph(self, element: Element, look: Look, label: str | None = None) -> Iterator[Part]:
        style = attribute(element, "style-name")
        self._note_page_style("paragraph", style)
        depth = int(attribute(element, "outline-level") or 1) if name_of(element) == "h" else None
        if label is None:
            self._lists.interrupt()
            label = self._lists.heading(element, depth) if depth else ""
        if saved := element.findtext("{*}number"):
            label = f"{saved} "
        anchored: Anchored = []
        if (text := self.prose.text(element, look, anchored)).strip():
            lineage = self._styles.lineage("paragraph", style)
            if depth is None and any(attribute(each, "name") == "Title" for each in lineage):
                depth = 0
            label = marks.struck(label) if look.is_struck else label
            yield Paragraph(label + text) if depth is None else Heading(label + text, depth)
        for shape, around in anchored:
            yield from self.read(shape, around)

    def _note_page_style(self, family: str, style: str | None) -> None:
        name = self._styles.settings(family, style).get("master-page-name")
        if name or not self.page_styles:
            self.page_styles[name or "Standard"] = None

    def _list(self, element: Element, look: Look, around: Level | None) -> Iterator[Part]:
        level = self._lists.enter(element, around)
        for item in element if name_of(element) == "list" else [element]:
            is_due = name_of(item) != "list-header"
            for child in self._document.children(item):
                if name_of(child) == "list":
                    yield from self._list(child, look, level)
                elif name_of(child) in ("p", "h"):
                    # An empty item has a number on a page, and none on a slide.
                    is_due &= self._document.kind == "text" or self._holds_content(child)
                    start = attribute(item, "start-value")
                    label = self._lists.label(level, start) if is_due else ""
                    yield from self._paragraph(child, look, label)
                else:
                    yield from self.read(child, look)
                    continue
                is_due = False

    def _table(self, table: Element, look: Look) -> Iterator[Part]:
        style = attribute(table, "style-name")
        self._note_page_style("table", style)
        if self._styles.settings("table", style).get("table-properties/display") == "false":
            self._leave_out(table, Omitted.HIDDEN_TEXT)
        else:
            yield from tables.rows(self._document, table, lambda cell: self.within(cell, look))

    def _shape(self, shape: Element, look: Look) -> Iterator[Part]:
        self._lists.interrupt()
        style = attribute(shape, "style-name")
        look = self._styles.look("graphic", style, self._styles.look("presentation", style, look))
        if name_of(shape) == "control":
            yield Paragraph(self.prose.controls.get(attribute(shape, "control") or "", ""))
        elif name_of(shape) != "frame":
            yield from without_headings(self.within(shape, look))
        # What follows a frame's first content stands in for it, as a picture does for a chart.
        elif (first := next((c for c in shape if name_of(c) not in _UNSHOWN), None)) is not None:
            yield from objects.read(self._document.package, first)
            if name_of(first) == "image":
                self.pictures.append(objects.address(first))
                names = (shape.findtext(f"{{*}}{name}") or "" for name in ("title", "desc"))
                yield Paragraph("\n".join(dict.fromkeys(names)))
            if name_of(first) != "object":
                yield from without_headings(self.read(first, look))
