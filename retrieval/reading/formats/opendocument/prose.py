"""The text of a paragraph, with its fields, its tracked changes and the marks of its notes."""

import re
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace

from retrieval.reading import marks
from retrieval.reading.formats.drawings.text import in_font
from retrieval.reading.formats.opendocument import forms, objects
from retrieval.reading.formats.opendocument.styles import Look, Styles
from retrieval.reading.formats.package import Element, Package, attribute, name_of
from retrieval.reading.omissions import Omitted

_PLAIN = {"s": " ", "tab": "\t", "line-break": "\n"}
_UNSHOWN = ("number", "script", "event-listeners", "change-info")
_DRAWN = (":drawing:1.0}", ":dr3d:1.0}")
_WRITTEN = (":text:1.0}", ":presentation:1.0}", ":loext:1.0}", ":field:1.0}")
_MARK_IN_WORD = re.compile(r"(?<=\w)((?:\[\^comment \d+]){1,9})(\w+(?:[.,]\d+)*)")
_SPACES = str.maketrans("\n\r\t", "   ")

Anchored = list[tuple[Element, Look]]
_Piece = tuple[str, Look]


@dataclass(frozen=True)
class Note:
    mark: str
    body: Element
    is_comment: bool = False


class Prose:
    def __init__(self, package: Package, styles: Styles) -> None:
        self._package = package
        self.styles = styles
        self.controls: dict[str, str] = {}
        self.notes: list[Note] = []
        """Those that were met, and that the caller has yet to take."""
        self.margins: dict[str, str] = {}
        """What the fields of a slide's header, footer and date show."""
        self._deletions: dict[str | None, Element] = {}
        self._deleting: set[str | None] = set()
        self._labels: Counter[str] = Counter()

    def track(self, changes: Element) -> None:
        for region in changes:
            if (deletion := region.find("{*}deletion")) is not None:
                self._deletions[attribute(region, "id")] = deepcopy(deletion)

    def text(self, paragraph: Element, around: Look, anchored: Anchored) -> str:
        """The shapes that are anchored in it are added to `anchored`."""
        look = self.styles.look("paragraph", attribute(paragraph, "style-name"), around)
        fields = (f for each in (paragraph, *paragraph.iterfind("{*}span")) for f in each)
        if any(name_of(field) == "hidden-paragraph" and is_hidden(field) for field in fields):
            self._hide(paragraph)
            return ""
        pieces = list(self._within(paragraph, look, anchored))
        was_hidden = False
        for text, each in pieces:
            if text.strip():
                if each.is_hidden and not was_hidden:
                    self._package.source.omit(Omitted.HIDDEN_TEXT)
                was_hidden = each.is_hidden
        line = marks.joined(
            marks.Run(in_font(each.font, text, self._package.source), each.script, each.is_struck)
            for text, each in pieces
            if not each.is_hidden
        )
        # A comment may start within a word or a number, which its mark must not cut in two.
        return _MARK_IN_WORD.sub(r"\2\1", line)

    def _hide(self, element: Element) -> None:
        has_object = next(element.iter("{*}image", "{*}object", "{*}object-ole"), None) is not None
        if has_object or any(map(str.strip, element.itertext())):
            self._package.source.omit(Omitted.HIDDEN_TEXT)

    def note(self, element: Element) -> str:
        """Keeps a footnote, an endnote or a comment, and gives its mark."""
        if is_comment := name_of(element) == "annotation":
            self._labels[""] += 1
            label = f"comment {self._labels['']}"
        else:
            label = (element.findtext("{*}note-citation") or "").strip() or "*"
            self._labels[label] += 1
            if self._labels[label] > 1:  # as where each page counts afresh
                label = f"{label}-{self._labels[label]}"
        body = element if is_comment else element.find("{*}note-body")
        if body is not None:
            self.notes.append(Note(marks.note_mark(label), deepcopy(body), is_comment))
        return marks.note_mark(label)

    def mark_change(self, mark: Element) -> Element | None:
        """Gives what was deleted at this place, unless it was only moved."""
        key = attribute(mark, "change-id")
        if name_of(mark) == "change-end":
            self._deleting.discard(key)
        elif name_of(mark) == "change-start":
            self._deleting |= {key} if key in self._deletions else set()
        elif (deletion := self._deletions.pop(key, None)) is not None:
            return deletion if deletion.find("*/{*}move-id") is None else None
        return None

    def _within(self, element: Element, look: Look, anchored: Anchored) -> Iterator[_Piece]:
        yield self._piece(element.text, look)
        for child in element:
            if name_of(child):
                yield from self._pieces(child, look, anchored)
            yield self._piece(child.tail, look)

    def _piece(self, text: str | None, look: Look) -> _Piece:
        return (text or "").translate(_SPACES), replace(
            look, is_struck=True
        ) if self._deleting else look

    def _pieces(self, element: Element, look: Look, anchored: Anchored) -> Iterator[_Piece]:
        name = name_of(element)
        upright = Look(is_struck=look.is_struck, is_hidden=look.is_hidden)
        if name in _PLAIN:
            yield _PLAIN[name], look
        elif name in _UNSHOWN or (name.startswith("page-") and (element.text or "")[:1] == "<"):
            return  # a master has "<number>" where each slide has its own
        elif name in ("change", "change-start", "change-end"):
            yield from self._deleted(self.mark_change(element), look, anchored)
        elif name == "ruby-text":
            yield f"({element.text})" if element.text else "", look
        elif name in ("note", "annotation"):
            yield "*" if look.is_hidden else self.note(element), upright
        elif is_drawn(element):
            yield "*" if look.is_hidden else self._shape(element, upright, anchored), upright
        elif name in ("fieldmark", "fieldmark-start"):
            yield forms.field(element), upright
        elif name in ("header", "footer", "date-time"):
            yield self.margins.get(name, ""), look
        elif any(space in element.tag for space in _WRITTEN):
            yield from self._span(element, look, anchored)
        elif any(map(str.strip, element.itertext())):
            self._package.source.omit(Omitted.UNKNOWN)

    def _span(self, element: Element, look: Look, anchored: Anchored) -> Iterator[_Piece]:
        """Or a link or a field, which holds the text that it last showed."""
        for name in (attribute(element, "class-names") or "").split():
            look = self.styles.look("text", name, look)
        look = self.styles.look("text", attribute(element, "style-name"), look)
        if attribute(element, "is-hidden") == "true" or attribute(element, "display") == "none":
            yield attribute(element, "string-value") or "", replace(look, is_hidden=True)
            look = replace(look, is_hidden=True)
        if name_of(element) == "sequence" and not element.text and not look.is_hidden:
            self._package.source.omit(Omitted.NUMBERING)
        yield from self._within(element, look, anchored)

    def _deleted(
        self, deletion: Element | None, look: Look, anchored: Anchored
    ) -> Iterator[_Piece]:
        paragraphs = [] if deletion is None else list(_paragraphs(deletion))
        # If only the end of a paragraph was deleted, its neighbours are one.
        divider = "\n" * any(len(paragraph) or paragraph.text for paragraph in paragraphs)
        for index, paragraph in enumerate(paragraphs):
            own = self.styles.look("paragraph", attribute(paragraph, "style-name"), look)
            yield divider * bool(index), look
            yield from self._within(paragraph, replace(own, is_struck=True), anchored)

    def _shape(self, shape: Element, look: Look, anchored: Anchored) -> str:
        """A control or a formula stands in its line. Anything else follows the paragraph."""
        if not is_hidden(shape):
            if name_of(shape) == "control":
                return f" {self.controls.get(attribute(shape, 'control') or '', '')} "
            if formula := objects.formula(self._package, shape):
                return formula
        anchored.append((shape, look))
        return ""


def is_drawn(element: Element) -> bool:
    return any(space in element.tag for space in _DRAWN)


def is_hidden(element: Element) -> bool:
    """Of a shape, a section or a layer."""
    is_off = attribute(element, "display") in ("none", "printer")
    return is_off or attribute(element, "is-hidden") == "true"


def _paragraphs(holder: Element) -> Iterator[Element]:
    for child in holder:
        if name_of(child) in ("p", "h"):
            yield child
        elif name_of(child) != "change-info":
            yield from _paragraphs(child)
