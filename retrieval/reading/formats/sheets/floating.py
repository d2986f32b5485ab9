"""What floats over a sheet of an .xlsx or .xlsb file: shapes, controls and embedded files."""

import re
from collections.abc import Iterator

from lxml import etree

from retrieval.reading import marks
from retrieval.reading.formats import drawings
from retrieval.reading.formats.package import Element, Package, name_of
from retrieval.reading.formats.sheets.areas import Area, area_of
from retrieval.reading.formats.sheets.sheet import Comment, Sheet
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part

_ANCHORS = ("{*}twoCellAnchor", "{*}oneCellAnchor", "{*}absoluteAnchor")
_ROW_PIXELS = 20


def read(package: Package, part: str, sheet: Sheet) -> Iterator[Part]:
    """Puts the tick boxes and threads in `sheet` at once, and gives the rest as it is asked for."""
    _add_threads(package, part, sheet)
    labels = [
        label
        for drawing in package.linked(part, "vmlDrawing")
        for shape in _old_shapes(package, drawing)
        if (label := _control(package, shape, sheet))
    ]
    return _shapes(package, part, sheet, labels)


def _shapes(package: Package, part: str, sheet: Sheet, labels: list[str]) -> Iterator[Part]:
    yield from map(Paragraph, labels)
    for drawing in package.linked(part, "drawing"):
        for anchor in package.tree(drawing).iter(*_ANCHORS):
            name = anchor.getparent().tag
            if name.endswith("}Fallback") or anchor.find(".//{*}compatExt") is not None:
                continue  # the twin of another anchor, or of a control
            if (area := _area(anchor)) and sheet.hides(area):
                package.source.omit(Omitted.HIDDEN_TEXT)
                continue
            yield from drawings.read(package, drawing, anchor)
    for stored in dict.fromkeys(package.linked(part, "oleObject", "package")):
        yield from drawings.embedded(package, stored)
    if controls := package.linked(part, "control"):
        package.source.omit(Omitted.OBJECT, len(controls))


def _area(anchor: Element) -> Area | None:
    """Only of a shape that shrinks with its cells."""
    if name_of(anchor) != "twoCellAnchor" or anchor.get("editAs", "twoCell") != "twoCell":
        return None
    paths = [f"{{*}}{end}/{{*}}{axis}" for axis in ("row", "col") for end in ("from", "to")]
    return Area(*(int(anchor.findtext(path) or 0) for path in paths))


def _add_threads(package: Package, part: str, sheet: Sheet) -> None:
    if not (threads := package.linked(part, "threadedComment")):
        return
    people = {
        person.get("id"): person.get("displayName", "")
        for listing in package.linked(package.main_part() or "", "person")
        for person in package.tree(listing)
    }
    seen = set()
    for comment in (each for listing in threads for each in package.tree(listing)):
        if not comment.get("ref"):
            continue
        row, _, column, _ = area_of(comment.get("ref"))
        if (row, column) not in seen:  # its note is a copy of the thread, for older programs
            seen.add((row, column))
            sheet.comments.get(row, {}).pop(column, None)
        author = people.get(comment.get("personId"), "")
        sheet.add_comment(row, column, Comment(author, comment.findtext("{*}text") or ""))


def _old_shapes(package: Package, drawing: str) -> list[Element]:
    with package.open(drawing) as file:
        content = file.read().replace(b"<br>", b"<br/>")  # Excel writes these as HTML
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    root = etree.fromstring(content or b"<xml/>", parser)
    return [] if root is None else list(root.iter("{*}shape", "{*}rect"))


def _control(package: Package, shape: Element, sheet: Sheet) -> str:
    """Its label, unless it is a tick box that has found a place in the sheet."""
    data = shape.find("{*}ClientData")
    kind = "" if data is None else data.get("ObjectType")
    if kind == "Note":
        return ""
    if data is None and shape.find("{*}imagedata") is not None:  # in a page's header
        package.source.omit(Omitted.PICTURE)
    box = shape.find("{*}textbox")
    label = "" if box is None else " ".join("".join(box.itertext()).split())
    if re.search(r"visibility:\s*hidden", shape.get("style", "")):
        if label:
            package.source.omit(Omitted.HIDDEN_TEXT)
        return ""
    if kind not in ("Checkbox", "Radio"):
        return label
    is_ticked = (data.findtext("{*}Checked") or "").strip() == "1"
    text = f"{marks.tick_box(is_ticked)} {label}"
    match [int(number) for number in re.findall(r"\d+", data.findtext("{*}Anchor") or "")]:
        case [column, _, top, below_top, _, _, bottom, below_bottom]:
            middle = (top + bottom + min((below_top + below_bottom) / _ROW_PIXELS, 1.9)) / 2
            sheet.add_tick_box(int(middle), column, text)
            return ""
    return text
