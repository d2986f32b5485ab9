"""OpenDocument's number formats, put into Excel's notation so that both read alike."""

import re

from retrieval.reading.formats.number_formats.codes import GENERAL
from retrieval.reading.formats.opendocument.styles import Styles
from retrieval.reading.formats.package import Element, attribute, name_of

_MOST_PLACES = 30
_CODES = {
    "text-content": "@",
    "boolean": GENERAL,
    "year": "yyyy",
    "month": "mmm",
    "day": "dd",
    "day-of-week": "dddd",
    "quarter": "dd",
    "week-of-year": "dd",
    "hours": "hh",
    "minutes": "mm",
    "seconds": "ss",
}
_BY_SIGN = ([">=0"], [">0", "<0"], [">=0", "<0"], [">0", "<0", "=0"], ["<=1.7976931348623157E+308"])
"""The conditions that Excel's sections have when they name none."""


def pattern(styles: Styles, name: str | None) -> str:
    """Empty if there is no such style."""
    if (style := styles.find("data", name)) is None:
        return ""
    conditions, sections = [], []
    for each in style.iterfind("{*}map"):
        if (other := styles.find("data", attribute(each, "apply-style-name"))) is not None:
            condition = (attribute(each, "condition") or "").removeprefix("value()")
            conditions.append(condition.replace(" ", "").replace("!=", "<>"))
            sections.append(_section(other))
    if conditions not in _BY_SIGN:
        sections = [f"[{a}]{b}" for a, b in zip(conditions, sections, strict=True)]
    return ";".join([*sections, _section(style)])


def _section(style: Element) -> str:
    section = "".join(map(_piece, style))
    if attribute(style, "truncate-on-overflow") == "false":
        return re.sub(r"hh|mm|ss", r"[\g<0>]", section, count=1)
    return section or '""'


def _piece(piece: Element) -> str:
    match name := name_of(piece):
        case "number":
            scale = "," * ((len(attribute(piece, "display-factor") or "1") - 1) // 3)
            is_general = attribute(piece, "decimal-places") is None and not len(piece)
            is_general &= name_of(piece.getparent()) == "number-style" and not _is_grouped(piece)
            return GENERAL if is_general else _digits(piece) + scale
        case "scientific-number":
            whole = "#" * (_count(piece, "exponent-interval", 1) - 1)
            return f"{whole}{_digits(piece)}E+{'0' * max(_count(piece, 'min-exponent-digits'), 1)}"
        case "fraction":
            whole = "" if attribute(piece, "min-integer-digits") is None else "# "
            width = len(attribute(piece, "max-denominator-value") or "")
            free = "?" * (width or _count(piece, "min-denominator-digits", 1))
            return f"{whole}?/{attribute(piece, 'denominator-value') or free}"
        case "text" if name_of(piece.getparent()) == "percentage-style":
            return "%".join(map(_quoted, (piece.text or "").split("%")))
        case "text" | "currency-symbol":
            return _quoted(piece.text or "")
        case "seconds" if places := _count(piece, "decimal-places"):
            return "ss." + "0" * places
    return _CODES.get(name, "")


def _digits(number: Element) -> str:
    places = _count(number, "decimal-places", 2)
    kept = _count(number, "min-decimal-places", places)
    if attribute(number, "decimal-replacement") == "":
        kept = 0
    texts = {_count(each, "position"): each.text or "" for each in number}
    zeros = _count(number, "min-integer-digits") - _count(number, "max-blank-integer-digits")
    width = max(zeros, 1, *(place + 1 for place in texts))
    whole = "".join(
        ("0" if place < zeros else "#") + _quoted(texts.get(place, ""))
        for place in reversed(range(width))
    )
    decimals = "." + ("0" * kept).ljust(places, "#") if places else ""
    return "#,##" * _is_grouped(number) + whole + decimals


def _is_grouped(number: Element) -> bool:
    return attribute(number, "grouping") == "true"


def _count(element: Element, name: str, otherwise: int = 0) -> int:
    return min(int(attribute(element, name) or otherwise), _MOST_PLACES)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '"\\""') + '"' if text else ""
