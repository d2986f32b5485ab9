"""The shapes, pictures and embedded files of an RTF file."""

import io
import re
from collections.abc import Callable, Iterator

from retrieval.reading.formats.drawings.objects import read_object
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.formats.rtf.elements import add, storable
from retrieval.reading.formats.rtf.groups import Binary, Group, Text
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part, Source

NAMES = ("shp", "shpgrp", "do", "pict", "object")

_FOR_OLD_READERS = ("shprslt", "nonshppict")
_SHOWN_PROPERTIES = ("gtextUNICODE", "wzDescription")  # WordArt, and what a picture shows
_OLE = b"\xd0\xcf\x11\xe0"

Stories = Callable[[Group], list[Element]]


def translate(group: Group, drawing: Element, story: Stories, codec: str) -> None:
    """Adds to `drawing` what `read` will take from it, unless its run turns out to be hidden."""
    if group.name == "object":
        _embedded(group, drawing, story)
        return
    if group.name in NAMES:
        drawing = add(drawing, "shape")
    if group.name == "pict":
        add(drawing, "unread", kind=Omitted.PICTURE)
    for item in group:
        if not isinstance(item, Group) or item.name in _FOR_OLD_READERS:
            continue
        if item.name in ("shptxt", "dptxbxtext"):
            add(drawing, "txbxContent").extend(story(item))
        elif item.name == "sp":
            _property(item, drawing, codec)
        else:
            translate(item, drawing, story, codec)


def read(source: Source, drawing: Element) -> Iterator[Part | Element]:
    for element in drawing:
        match name_of(element):
            case "shape" if attribute(element, "hidden"):
                if len(element):
                    source.omit(Omitted.HIDDEN_TEXT)
            case "shape":
                yield from read(source, element)
            case "unread":
                source.omit(Omitted(attribute(element, "kind") or ""))
            case "words":
                yield Paragraph(element.text)
            case "file":
                yield from read_object(source, io.BytesIO(bytes.fromhex(element.text)), "object")
            case _:
                yield element


def _property(group: Group, shape: Element, codec: str) -> None:
    name = ""
    for item in group:
        if not isinstance(item, Group):
            continue
        if item.name == "sn":
            name = item.text().strip()
        elif name in _SHOWN_PROPERTIES:
            add(shape, "words").text = storable(item.text(codec))
        elif name == "fHidden" and item.text().strip() == "1":
            shape.set("{w}hidden", "1")
        elif name == "pib":
            add(shape, "unread", kind=Omitted.PICTURE)


def _embedded(group: Group, drawing: Element, story: Stories) -> None:
    content, kind = b"", Omitted.OBJECT
    for item in group:
        if not isinstance(item, Group):
            continue
        if item.name == "objclass" and item.text().strip().startswith("Equation"):
            kind = Omitted.EQUATION
        elif item.name == "objdata":
            content = _native(b"".join(map(_bytes_of, item)))
        elif item.name == "result" and not content:
            shown = add(None, "txbxContent")
            shown.extend(story(item))
            if shown.find(".//t") is not None:  # or it is only a preview
                drawing.append(shown)
    if content:
        add(drawing, "file").text = content.hex()
    else:
        add(drawing, "unread", kind=kind)


def _bytes_of(item: object) -> bytes:
    if isinstance(item, Text):
        figures = re.sub(rb"[^0-9a-fA-F]", b"", item.written)
        return bytes.fromhex(figures[: len(figures) // 2 * 2].decode())
    return item.content if isinstance(item, Binary) else b""


def _native(record: bytes) -> bytes:
    """After a version and a kind come three names and the file, each after its length."""
    start, value = 8, b""
    for _ in range(4):
        end = start + 4 + int.from_bytes(record[start : start + 4], "little")
        start, value = end, record[start + 4 : end]
    return value if value.startswith(_OLE) else b""
