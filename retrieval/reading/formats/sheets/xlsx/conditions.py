"""A sheet's conditional formats, and the styles that they apply."""

from collections.abc import Iterator, Sequence

from retrieval.reading.formats.package import Element
from retrieval.reading.formats.sheets.areas import area_of
from retrieval.reading.formats.sheets.conditions import Condition
from retrieval.reading.formats.sheets.styles import Style
from retrieval.reading.formats.sheets.xlsx.text import change_of

SIGNS = {
    "equal": "=",
    "lessThan": "<",
    "lessThanOrEqual": "<=",
    "notEqual": "<>",
    "greaterThanOrEqual": ">=",
    "greaterThan": ">",
}


def conditions_of(root: Element, changes: Sequence[Style]) -> Iterator[Condition]:
    for rule in sorted(root.iter("{*}cfRule"), key=lambda rule: int(rule.get("priority", 0))):
        # A rule that refers to another sheet is kept in an extension, with its own style.
        own, index = rule.find("{*}dxf"), int(rule.get("dxfId", -1))
        if own is None and not 0 <= index < len(changes):
            continue
        pattern, font, _ = changes[index] if own is None else change_of(own)
        if not (pattern or font.is_struck):
            continue
        group = rule.getparent()
        areas = list(map(area_of, (group.get("sqref") or group.findtext("{*}sqref", "")).split()))
        if areas:
            origin = min(area.top for area in areas), min(area.left for area in areas)
            yield Condition(areas, _test(rule), pattern, font.is_struck, origin)


def _test(rule: Element) -> str:
    formula: str = rule.findtext("{*}formula", "")
    if rule.get("type") == "cellIs" and rule.get("operator") in SIGNS:
        return SIGNS[rule.get("operator")] + formula
    return formula if rule.get("type") == "expression" else ""
