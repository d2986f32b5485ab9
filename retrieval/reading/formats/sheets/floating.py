"""What floats over a sheet of an .xlsx or .xlsb file: shapes, controls and embedded files."""

import re
from collections.abc import Iterator
from itertools import chain, compress

from lxml import etree

from retrieval.reading import marks
from retrieval.reading.formats import drawings
from retrieval.reading.formats.package import Element, Package, name_of
from retrieval.reading.formats.sheets.areas import Area, area_of
from retrieval.reading.formats.sheets.sheet import Comment, Sheet
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Paragraph, Part

_ANCHORS = ("{*}twoCellAnchor", "{*}oneCellAnchor", "{*}absoluteAnchor")
_TICK_BOXES = ("Checkbox", "Radio")
_ROW_PIXELS = 20


def read(package: Package, part: str, sheet: Sheet) -> Iterator[Part]:
    """Puts the tick boxes and threads in `sheet` at once, and gives the rest as it is asked for."""
    _add_threads(package, part, sheet)
    old = [
        s for drawing in package.linked(part, "vmlDrawing") for s in _old_shapes(package, drawing)
    ]
    ticked = _ticked(package, part, [shape for shape in old if _kind(shape) in _TICK_BOXES])
    loose = [text for shape in old if (text := _control(package, shape, shape in ticked, sheet))]
    return chain(map(Paragraph, loose), _shapes(package, part, sheet, set(map(_label, old)) - {""}))


def _shapes(package: Package, part: str, sheet: Sheet, labels: set[str]) -> Iterator[Part]:
    for drawing in package.linked(part, "drawing"):
        for anchor in package.tree(drawing).iter(*_ANCHORS):
            if _is_twin(anchor, labels):
                continue
            if (area := _area(anchor)) and sheet.hides(area):
                package.source.omit(Omitted.HIDDEN_TEXT)
                continue
            yield from drawings.read(package, drawing, anchor)
    for stored in dict.fromkeys(package.linked(part, "oleObject", "package")):
        yield from drawings.embedded(package, stored)
    if controls := package.linked(part, "control"):
        package.source.omit(Omitted.OBJECT, len(controls))


def _is_twin(anchor: Element, labels: set[str]) -> bool:
    """Of another anchor, or of the old shape that has a control's state."""
    holder = name_of(anchor.getparent())
    text = " ".join("".join(each.text or "" for each in anchor.iter("{*}t")).split())
    is_control = anchor.find(".//{*}compatExt") is not None or (
        holder == "Choice" and text in labels
    )
    return is_control or holder == "Fallback"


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


def _ticked(package: Package, part: str, boxes: list[Element]) -> set[Element]:
    if ticked := {box for box in boxes if box.findtext("*/{*}Checked", "").strip() == "1"}:
        return ticked
    # LibreOffice gives the states only in these parts, which are in the same order.
    states = (
        each.get("checked") == "Checked"
        for each in map(package.tree, package.linked(part, "ctrlProp"))
        if each.get("objectType", "").capitalize() in _TICK_BOXES
    )
    return set(compress(boxes, states))


def _kind(shape: Element) -> str:
    data = shape.find("{*}ClientData")
    return "" if data is None else str(data.get("ObjectType"))


def _control(package: Package, shape: Element, is_ticked: bool, sheet: Sheet) -> str:
    """Its label, unless it is a tick box that has found a place in the sheet."""
    if (kind := _kind(shape)) == "Note":
        return ""
    if not kind and shape.find("{*}imagedata") is not None:  # in a page's header
        package.source.omit(Omitted.PICTURE)
    label = _label(shape)
    if re.search(r"visibility:\s*hidden", shape.get("style", "")):
        if label:
            package.source.omit(Omitted.HIDDEN_TEXT)
        return ""
    if kind not in _TICK_BOXES:
        return label
    text = f"{marks.tick_box(is_ticked)} {label}"
    match [int(number) for number in re.findall(r"\d+", shape.findtext("*/{*}Anchor", ""))]:
        case [column, _, top, below_top, _, _, bottom, below_bottom]:
            middle = (top + bottom + min((below_top + below_bottom) / _ROW_PIXELS, 1.9)) / 2
            sheet.add_tick_box(int(middle), column, text)
            return ""
    return text


def _label(shape: Element) -> str:
    box = shape.find("{*}textbox")
    return "" if box is None else " ".join("".join(box.itertext()).split())
