"""What the readers of a document's paragraphs, rows and runs share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from retrieval.reading import marks
from retrieval.reading.formats.package import Element, name_of
from retrieval.reading.formats.word.lists import Lists
from retrieval.reading.formats.word.notes import Notes
from retrieval.reading.formats.word.styles import Place, Styles, child, is_on
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Part, Source

_WRAPPERS = {"sdtContent", "customXml", "smartTag", "hyperlink", "ins", "moveTo", "dir", "bdo"}
# By the prefixes that Word and LibreOffice give them.
_KNOWN_EXTENSIONS = {"wps", "wpg", "wpc", "wp14", "w14", "w15", "w16se", "a14", "v", "cx"}

Objects = Callable[[Element], Iterator[Part | Element]]
"""Reads a drawing or an embedded file. The content of a text box is handed back unread."""


@dataclass(frozen=True)
class Document:
    source: Source
    styles: Styles
    lists: Lists
    notes: Notes

    def pass_over(self, element: Element) -> None:
        """An element that no reader knows. Those named `…Pr` only hold settings."""
        name = name_of(element)
        if name and not name.endswith("Pr") and holds_text(element):
            self.source.omit(Omitted.UNKNOWN)


@dataclass(frozen=True, slots=True)
class Within:
    """What the elements around something do to it."""

    is_deleted: bool = False
    is_placeholder: bool = False
    place: Place = field(default_factory=Place)


def holds_text(element: Element) -> bool:
    return any(map(str.strip, element.itertext()))


def unwrapped(elements: Iterable[Element], within: Within) -> Iterator[tuple[Element, Within]]:
    """The same few wrappers may lie around paragraphs, rows, cells and runs."""
    for element in elements:
        name = name_of(element)
        if name in _WRAPPERS:
            yield from unwrapped(element, within)
        elif name == "del":
            yield from unwrapped(element, replace(within, is_deleted=True))
        elif name == "sdt":
            is_prompt = not _settle_tick_box(element) and is_on(element, "sdtPr/showingPlcHdr")
            yield from unwrapped(element, replace(within, is_placeholder=is_prompt))
        elif name == "AlternateContent":
            yield from unwrapped(alternative(element), within)
        elif name != "moveFrom":
            yield element, within


def alternative(element: Element) -> list[Element]:
    """A file says some things twice, for new programs and for old ones."""
    for choice in element.iterchildren("{*}Choice"):
        needed = choice.get("Requires", "").split()
        if all(each in _KNOWN_EXTENSIONS or each[:2] == "cx" for each in needed):
            return list(choice)
    return list(element[-1]) if len(element) else []


def _settle_tick_box(control: Element) -> bool:
    """Its state is certain, but it may be drawn with any sign of any font."""
    box, content = child(control, "sdtPr/checkbox"), child(control, "sdtContent")
    if box is None or content is None:
        return False
    sign = next(content.iter("{*}t", "{*}sym"), None)
    if sign is not None and len((sign.text or "").strip()) <= 1:
        sign.tag, sign.text = "t", marks.tick_box(is_on(box, "checked"))
    return True
