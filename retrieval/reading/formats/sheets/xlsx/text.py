"""Strings, and the fonts and number formats that cells name."""

import re

from retrieval.reading.formats.number_formats.codes import BUILT_IN, GENERAL
from retrieval.reading.formats.package import Element, Package, name_of
from retrieval.reading.formats.sheets.styles import PLAIN, Font, Style, Text, font
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_SCRIPTS = {"superscript": 1, "subscript": 2}


def styles_of(package: Package, main: str) -> list[Style]:
    for root in map(package.tree, package.linked(main, "styles")):
        patterns = BUILT_IN | {
            int(own.get("numFmtId")): unescaped(own.get("formatCode"))
            for own in root.iterfind("{*}numFmts/{*}numFmt")
        }
        fonts = dict(enumerate(map(_font, _listed(root.find("{*}fonts"), "font"))))
        return [
            Style(
                patterns.get(int(style.get("numFmtId", 0)), GENERAL),
                fonts.get(int(style.get("fontId", 0)), PLAIN),
                is_tick_box=style.find(".//{*}xfComplement") is not None,
            )
            for style in _listed(root.find("{*}cellXfs"), "xf")
        ]
    return []


def changes_of(package: Package, main: str) -> list[Style]:
    """What conditional formats apply."""
    lists = (package.tree(part).find("{*}dxfs") for part in package.linked(main, "styles"))
    return [change_of(each) for listed in lists for each in _listed(listed, "dxf")]


def change_of(element: Element) -> Style:
    """Its pattern is empty if it leaves the cell's own."""
    number, own = element.find("{*}numFmt"), element.find("{*}font")
    pattern = "" if number is None else unescaped(number.get("formatCode"))
    return Style(pattern, PLAIN if own is None else _font(own))


def text_of(item: Element, source: Source) -> Text:
    if len(item) == 1 and name_of(item[0]) == "t":
        return unescaped(item[0].text)
    runs: list[tuple[str, Font | None]] = []
    for child in item:
        if (name := name_of(child)) == "t":
            runs.append((unescaped(child.text), None))
        elif name == "r":
            own = child.find("{*}rPr")
            text = "".join(unescaped(each.text) for each in child.iter("{*}t"))
            runs.append((text, None if own is None else _font(own)))
        elif name != "rPh":  # which only says how the text is pronounced
            count_unknown(child, source)
    return runs


def unescaped(text: str | None) -> str:
    if not text or "_x" not in text:
        return text or ""
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def count_unknown(element: Element, source: Source) -> None:
    if name_of(element) and any(map(str.strip, element.itertext())):
        source.omit(Omitted.UNKNOWN)


def _listed(parent: Element | None, name: str) -> list[Element]:
    """Some programs give an entry twice, as a choice and its fallback."""
    children = () if parent is None else parent
    firsts = (next(child.iter(f"{{*}}{name}"), None) for child in children)
    return [first for first in firsts if first is not None]


def _font(element: Element) -> Font:
    values = {name_of(child): child.get("val", "1") for child in element}
    script = _SCRIPTS.get(values.get("vertAlign", ""), 0)
    return font(
        values.get("rFont", values.get("name")), script, values.get("strike") in ("1", "true")
    )
