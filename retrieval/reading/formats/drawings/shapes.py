"""Walks a drawing, and hands each thing in it to what reads that."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from retrieval.reading.formats.drawings import charts, diagrams
from retrieval.reading.formats.drawings.objects import embedded
from retrieval.reading.formats.drawings.text import chosen, text_in
from retrieval.reading.formats.package import Element, Package, attribute, is_on, name_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Paragraph, Part, Row
from retrieval.tables.cells import Cell, Merged, text_of

Styles = Callable[[Element], Sequence[Element]]
"""Gives the list styles that a shape inherits, the nearest first."""

# The last two are Word's own paragraphs, which its reader takes.
_WITHOUT_CONTENT = set(
    "extLst style xfrm from to positionH positionV sizeRelH sizeRelV clientData slicer timeslicer "
    "sldZm sectionZm summaryZm txbx linkedTxbx".split()
)
_CONTENT = tuple(f"{{*}}{name}" for name in ("blip", "chart", "relIds", "oleObj"))


def read(
    package: Package, part: str, element: Element, styles: Styles = lambda _: ()
) -> Iterator[Part]:
    """Any shape, group, frame or graphic of `part`, or anything that holds such."""
    name = name_of(element)
    if name in _WITHOUT_CONTENT:
        return
    if is_hidden(element):
        if holds_content(element):
            package.source.omit(Omitted.HIDDEN_TEXT)
    elif name in _READERS:
        yield from _READERS[name](package, part, element)
    elif name in ("txBody", "rich"):
        yield Paragraph(text_in(element, package.source, styles(element.getparent())))
    else:
        if (element.text or "").strip():
            package.source.omit(Omitted.UNKNOWN)
        elif name == "graphicData" and _is_foreign(element):
            package.source.omit(Omitted.OBJECT)
            return
        for child in chosen(element):
            yield from read(package, part, child, styles)


def is_hidden(shape: Element) -> bool:
    for child in islice(shape, 8):  # properties come first, and a group may be long
        if name_of(child).startswith("nv"):
            return is_on(child.find("{*}cNvPr"), "hidden")
        if name_of(child) in ("docPr", "cNvPr") and is_on(child, "hidden"):
            return True
    return False


def holds_content(element: Element) -> bool:
    has_text = any((text.text or "").strip() for text in element.iter("{*}t"))
    return has_text or next(element.iter(*_CONTENT), None) is not None


def _is_foreign(graphic: Element) -> bool:
    known = ("wsp", "wgp", "wpc", "lockedCanvas", "AlternateContent", *_READERS, *_WITHOUT_CONTENT)
    return any(name_of(child) not in known for child in graphic)


def _picture(package: Package, part: str, picture: Element) -> Iterator[Part]:
    if not is_on(picture.find(".//{*}decorative")):
        yield from _fill(package, part, picture)
    if (names := picture.find("*/{*}cNvPr")) is not None:
        yield Paragraph(names.get("descr", ""))
    if picture.find("*/{*}nvPr/{*}videoFile") is not None or (
        picture.find("*/{*}nvPr/{*}audioFile") is not None
    ):
        package.source.omit(Omitted.OBJECT)


def _fill(package: Package, part: str, element: Element) -> Iterator[Part]:
    for blip in element.iter("{*}blip"):
        if stored := package.target(part, blip, "embed"):
            package.unread_pictures.add(stored)
        elif attribute(blip, "link") or attribute(blip, "embed"):
            package.source.omit(Omitted.PICTURE)
    return iter(())


def _ink(package: Package, part: str, ink: Element) -> Iterator[Part]:
    package.unread_pictures.add(f"{part}#ink")  # each stroke is an element
    return iter(())


def _table(package: Package, part: str, table: Element) -> Iterator[Part]:
    has_header = is_on(table.find("{*}tblPr"), "firstRow")
    above: list[str | Cell] = []
    yield END_OF_TABLE
    for number, row in enumerate(table.iterfind("{*}tr")):
        cells: list[str | Cell] = []
        for column, cell in enumerate(row.iterfind("{*}tc")):
            is_under = is_on(cell, "vMerge") and column < len(above)
            is_beside = is_on(cell, "hMerge") and column > 0
            if is_under:
                cells.append(Cell(text_of(above[column]), merged=Merged.ABOVE))
            elif is_beside:
                cells.append(Cell(text_of(cells[-1]), merged=Merged.LEFT))
            else:
                cells.append(text_in(cell.find("{*}txBody"), package.source))
            if (is_under or is_beside) and holds_content(cell):
                package.source.omit(Omitted.HIDDEN_CELL)
        # PowerPoint styles the first row of every new table, be it a header or a title across it.
        is_named = all(isinstance(cell, str) and not cell[:1].isdigit() for cell in cells)
        yield Row(cells, is_header=has_header and not number and is_named)
        above = cells
    yield END_OF_TABLE
    yield from _fill(package, part, table)


def _chart(package: Package, part: str, reference: Element) -> Iterator[Part]:
    if not (chart := package.target(part, reference)):
        package.source.omit(Omitted.CHART)
        return
    yield from charts.read(package.as_plotted(package.tree(chart)), package.source)
    for overlay in package.linked(chart, "chartUserShapes"):
        yield from read(package, overlay, package.tree(overlay))


def _diagram(package: Package, part: str, reference: Element) -> Iterator[Part]:
    if not (data := package.target(part, reference, "dm")):
        package.source.omit(Omitted.OBJECT)
        return
    model = package.tree(data)
    yield Paragraph(diagrams.outline(model, package.source))
    yield from _fill(package, data, model)


def _object(package: Package, part: str, reference: Element) -> Iterator[Part]:
    if stored := package.target(part, reference):
        yield from embedded(package, stored)
    else:
        package.source.omit(Omitted.OBJECT)


_READERS: dict[str, Callable[[Package, str, Element], Iterator[Part]]] = {
    "pic": _picture,
    "spPr": _fill,
    "bgPr": _fill,
    "contentPart": _ink,
    "tbl": _table,
    "chart": _chart,
    "relIds": _diagram,
    "oleObj": _object,
    "control": lambda package, part, _: _object(package, part, None),
}
