"""What stands in a page's text without being text: form fields, pictures, equations and objects."""

import re
from collections import Counter
from collections.abc import Mapping
from xml.etree.ElementTree import Element

from retrieval.reading import marks
from retrieval.reading.formats.equations import mathml
from retrieval.reading.formats.html.flow import whole
from retrieval.reading.omissions import Omitted

_OBJECTS = ("iframe", "frame", "embed", "object", "video", "audio", "canvas")
_PICTURES = ("img", "image")
_LARGEST_ICON = 32  # pixels
_FILE_NAME = re.compile(r"\S+\.\w{3,4}")


def is_read_whole(tag: str, attributes: Mapping[str, str]) -> bool:
    if tag == "script":  # MathJax keeps an equation's source in one
        return attributes.get("type", "").startswith("math/tex")
    return (
        tag in ("style", "select", "iframe", "video", "audio")
        or tag.rsplit(":", maxsplit=1)[-1] == "math"
    )


def is_twin(attributes: Mapping[str, str]) -> bool:
    """KaTeX and MediaWiki write each equation twice, and the other one is read."""
    return attributes.get("class", "").startswith(("katex-html", "mwe-math-mathml"))


def text_of(
    tag: str, attributes: Mapping[str, str], omissions: Counter[Omitted], *, in_cell: bool
) -> str:
    """What an element shows by its attributes alone."""
    if tag == "input":
        return _field(attributes)
    if attributes.get("role") in ("checkbox", "radio", "switch"):
        return f" {marks.tick_box(attributes.get('aria-checked') == 'true')} "
    if tag in _OBJECTS and not _is_icon(attributes):
        omissions[Omitted.OBJECT] += 1
    if tag not in _PICTURES:
        return ""
    description = attributes.get("alt", "").strip()
    if attributes.get("class", "").startswith("mwe-math"):
        return marks.equation(description)
    if not _is_icon(attributes):
        omissions[Omitted.PICTURE] += 1
    # One word, such as "logo", is noise, unless it is an emoji or a cell's only content.
    is_telling = " " in description or in_cell or not description.isascii()
    return f" {description} " if is_telling and not _FILE_NAME.fullmatch(description) else ""


def text_of_whole(element: Element, omissions: Counter[Omitted]) -> str:
    if element.tag in _OBJECTS:  # what is within it is only for browsers that cannot show it
        return text_of(element.tag, element.attrib, omissions, in_cell=False)
    if element.tag == "select":
        return _choice(element, omissions)
    try:
        latex = (element.text or "") if element.tag == "script" else mathml.latex(element)
    except (RecursionError, ValueError):
        omissions[Omitted.EQUATION] += 1
        return " "
    return marks.equation(latex)


def _field(attributes: Mapping[str, str]) -> str:
    kind = attributes.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return f" {marks.tick_box('checked' in attributes)} "
    return "" if kind in ("hidden", "password") else f" {attributes.get('value', '')} "


def _choice(select: Element, omissions: Counter[Omitted]) -> str:
    options = list(select.iter("option"))
    chosen = [option for option in options if "selected" in option.attrib]
    if "multiple" not in select.attrib:
        chosen = chosen[-1:] or options[:1]
    if len(chosen) < len(options):
        omissions[Omitted.NAVIGATION] += 1
    texts = [option.get("label") or " ".join((option.text or "").split()) for option in chosen]
    return f" {', '.join(texts)} "


def _is_icon(attributes: Mapping[str, str]) -> bool:
    """Or a spacer, or a pixel that tracks its reader."""
    sides = [name for name in ("width", "height") if "%" not in attributes.get(name, "%")]
    sizes = [whole(attributes, side, _LARGEST_ICON + 1) for side in sides]
    return bool(sizes) and (max(sizes) <= _LARGEST_ICON or min(sizes) <= 1)
