"""What a frame holds besides text: a picture, a formula, a chart or another document."""

import base64
import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from hashlib import sha256

from lxml import etree

from retrieval.reading import marks
from retrieval.reading.formats.drawings.objects import embedded, read_object
from retrieval.reading.formats.equations import mathml
from retrieval.reading.formats.opendocument import charts
from retrieval.reading.formats.opendocument.document import CONTENT
from retrieval.reading.formats.package import Element, Package, attribute, beside, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part


def read(package: Package, held: Element) -> Iterator[Part]:
    """Of the first child of a frame."""
    stored, inline = address(held), held.findtext("{*}binary-data")
    match name_of(held):
        case "image" if stored or inline:
            package.unread_pictures.add(stored or sha256((inline or "").encode()).hexdigest())
        case "object":
            yield from _document(package, held)
        case "object-ole" if stored in package:
            yield from embedded(package, stored)
        case "object-ole" if inline:
            yield from read_object(package.source, io.BytesIO(base64.b64decode(inline)), "object")
        case "object-ole" | "plugin" | "applet" | "floating-frame":
            package.source.omit(Omitted.OBJECT)


def formula(package: Package, frame: Element) -> str:
    """Empty unless the frame holds one."""
    if (held := frame.find("{*}object")) is None:
        return ""
    part = f"{address(held)}/{CONTENT}"
    is_stored = part in package and package.size(part) and package.root_name(part) == "math"
    math = package.tree(part) if is_stored else held.find("{*}math")
    return "" if math is None else marks.equation(mathml.latex(math))


def address(held: Element) -> str:
    return beside("", attribute(held, "href") or "")


def _document(package: Package, held: Element) -> Iterator[Part]:
    folder, inline = address(held), held.find("{*}document")
    part = f"{folder}/{CONTENT}"
    is_stored = part in package and package.size(part)
    if written := formula(package, held.getparent()):
        yield Paragraph(written)
    elif inline is not None and inline.find("{*}body/{*}chart") is not None:
        yield from charts.read(inline, package.source)
    elif inline is not None:
        yield from read_object(package.source, io.BytesIO(etree.tostring(inline)), "object")
    elif folder in package:
        yield from embedded(package, folder)
    elif not is_stored:
        if held.find("{*}math") is None:
            package.source.omit(Omitted.OBJECT)
    elif _is_chart(package, part):
        yield from charts.read(package.tree(part), package.source)
    elif package.root_name(part) != "math":  # that one is empty
        yield from _repacked(package, folder)


def _is_chart(package: Package, part: str) -> bool:
    """Without parsing the whole of what may be a long sheet."""
    found = map(name_of, package.stream(part, "automatic-styles", "chart", "p", "table-row"))
    return next((name for name in found if name != "automatic-styles"), "") == "chart"


def _repacked(package: Package, folder: str) -> Iterator[Part]:
    """A document within another is a folder, with the layout of a file of its own."""
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name in package.under(folder):
                with package.open(f"{folder}/{name}") as old, archive.open(name, "w") as new:
                    shutil.copyfileobj(old, new)
        file.seek(0)
        yield from read_object(package.source, file, folder)
