"""Word documents, a paragraph or a table's row at a time, with tracked changes accepted."""

from collections.abc import Iterator

from retrieval.reading.formats.numbering import Numbering, setting
from retrieval.reading.formats.package import Element, Package, attribute, name_of
from retrieval.reading.parts import END_OF_TABLE, Heading, Paragraph, Part, Row

_UNSEEN = {"pPr", "rPr", "del", "moveFrom", "Fallback", "rt"}
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_BODY_TEXT = 9  # the outline level that is none
_APPENDICES = {
    "Notes": ("footnotes", "endnotes"),
    "Comments": ("comments",),
    "Headers and footers": ("header", "footer"),
}


def read(package: Package, main: str) -> Iterator[Part]:
    has_text = False
    for part in _body(package, main):
        has_text = has_text or isinstance(part, Row) or bool(part.text.strip())
        yield part
    if not has_text:
        from retrieval.reading.formats.pictures import read_embedded

        yield from read_embedded(package, main)
    for title, kinds in _APPENDICES.items():
        notes = (text for part in package.linked(main, *kinds) for text in _notes(package, part))
        if distinct := dict.fromkeys(filter(str.strip, notes)):
            yield Heading(title, 0)
            yield from map(Paragraph, distinct)


def _body(package: Package, main: str) -> Iterator[Heading | Paragraph | Row]:
    styles = _styles(package, main)
    numbering = Numbering(package, main)
    above: list[str] = []
    for element in package.stream(main, "p", "tr", "tblPr", span=(0, 1)):
        if name_of(element) == "p":
            yield _paragraph(element, styles, numbering)
        elif name_of(element) == "tblPr":
            yield END_OF_TABLE
        elif element.find("{*}trPr/{*}del") is None:
            above = _cells(element, above, numbering)
            yield Row(above, is_header=element.find("{*}trPr/{*}tblHeader") is not None)


def _styles(package: Package, main: str) -> dict[str | None, Element]:
    return {
        attribute(style, "styleId"): style
        for part in package.linked(main, "styles")
        for style in package.tree(part).iterfind("{*}style")
    }


def _paragraph(
    element: Element, styles: dict[str | None, Element], numbering: Numbering
) -> Heading | Paragraph:
    lineage = [element]
    style = styles.get(setting(element, "pPr/pStyle") or "")
    while style is not None and style not in lineage:
        lineage.append(style)
        style = styles.get(setting(style, "basedOn") or "")
    text = numbering.label(lineage) + _text(element)
    level = next((level for each in lineage if (level := _level(each)) is not None), _BODY_TEXT)
    return Paragraph(text) if level == _BODY_TEXT else Heading(text, level + 1)


def _level(element: Element) -> int | None:
    """A style's name is in English whatever the language of Word."""
    if level := setting(element, "pPr/outlineLvl"):
        return int(level)
    match (setting(element, "name") or "").lower().split():
        case ["title"]:
            return -1
        case ["heading", number] if number.isdecimal():
            return int(number) - 1
    return None


def _cells(row: Element, above: list[str], numbering: Numbering) -> list[str]:
    """A cell that spans rows is repeated in each."""
    cells = [""] * int(setting(row, "trPr/gridBefore") or 0)
    for cell in row.iter("{*}tc"):
        if next(cell.iterancestors("{*}tr")) is not row:
            continue
        merged = cell.find("{*}tcPr/{*}vMerge") is not None
        if merged and setting(cell, "tcPr/vMerge") != "restart" and len(cells) < len(above):
            cells.append(above[len(cells)])
        else:
            cells.append(numbering.label(cell.findall("{*}p")[:1]) + _text(cell))
        cells += [""] * (int(setting(cell, "tcPr/gridSpan") or 1) - 1)
    return cells


def _notes(package: Package, part: str) -> Iterator[str]:
    return map(_text, package.stream(part, "footnote", "endnote", "p"))


def _text(element: Element) -> str:
    match name := name_of(element):
        case "t":
            return element.text or ""
        case "footnoteReference" | "endnoteReference":
            return f"[{attribute(element, 'id')}]"
        case "footnoteRef" | "endnoteRef":
            *_, note = element.iterancestors("{*}footnote", "{*}endnote")
            return f"[{attribute(note, 'id')}]"
        case "docPr":
            return f"\n{description}\n" if (description := element.get("descr")) else ""
        case _ if name in _UNSEEN:
            return ""
    inner = _MARKS.get(name) or "".join(map(_text, element))
    return f"\n{inner}\n" if name == "txbxContent" else inner + "\n" * (name == "p")
