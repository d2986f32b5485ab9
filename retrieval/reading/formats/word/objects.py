"""What lies among a Word document's text: drawings, the older VML shapes, and embedded files."""

import re
from collections.abc import Iterator

from retrieval.reading.formats import drawings
from retrieval.reading.formats.drawings.shapes import holds_content, is_hidden
from retrieval.reading.formats.package import Element, Package, attribute, name_of
from retrieval.reading.formats.word.content import alternative
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part

_INVISIBLE = re.compile(r"visibility\s*:\s*hidden")
_FILES = ("OLEObject", "objectEmbed", "objectLink", "altChunk", "subDoc")


def read(package: Package, part: str, element: Element) -> Iterator[Part | Element]:
    if name_of(element) in ("drawing", "contentPart"):
        found = list(drawings.read(package, part, element))
        yield from found
        for names in element.iterfind("*/{*}docPr"):
            description = Paragraph(names.get("descr", ""))
            if description not in found and not is_hidden(names.getparent()):
                yield description
        yield from _text_boxes(element)
    else:
        # The picture of an embedded file is only a preview of it.
        is_preview = any(name_of(each) in (*_FILES, "control") for each in element)
        yield from _legacy(package, part, element, is_preview)


def _text_boxes(element: Element) -> Iterator[Element]:
    name = name_of(element)
    if name == "txbxContent":
        yield element
    elif not is_hidden(element):
        for each in alternative(element) if name == "AlternateContent" else element:
            yield from _text_boxes(each)


def _legacy(
    package: Package, part: str, element: Element, is_preview: bool
) -> Iterator[Part | Element]:
    source = package.source
    match name_of(element):
        case _ if _INVISIBLE.search(element.get("style") or "") and holds_content(element):
            source.omit(Omitted.HIDDEN_TEXT)
        case "txbxContent":
            yield element
        case "textpath":  # WordArt and watermarks
            yield Paragraph(element.get("string", ""))
        case "imagedata" if not is_preview and (key := attribute(element, "id")):
            package.unread_pictures.add(package.target(part, element) or f"{part}#{key}")
        case name if name in _FILES and (stored := package.target(part, element)):
            yield from drawings.embedded(package, stored)
        case name if name in (*_FILES, "control"):
            source.omit(Omitted.OBJECT)
        case "drawing" | "shapetype" | "binData" | "ClientData":
            pass
        case _:
            if (element.text or "").strip():
                source.omit(Omitted.UNKNOWN)
            yield Paragraph(element.get("alt") or "")
            for each in element:
                yield from _legacy(package, part, each, is_preview)
