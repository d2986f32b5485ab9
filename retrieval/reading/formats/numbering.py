"""Word stores no numbers of lists and clauses, only the rules to count by."""

import re
from collections import defaultdict
from collections.abc import Sequence

from retrieval.reading.formats.package import Element, Package, attribute

_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip


def setting(element: Element, path: str) -> str | None:
    return attribute(element.find("{*}" + path.replace("/", "/{*}")), "val")


class Numbering:
    def __init__(self, package: Package, main: str) -> None:
        self._levels: dict[tuple[str | None, int], Element] = {}
        self._lists: dict[str | None, str | None] = {}
        self._restarts: dict[tuple[str | None, int], int] = {}
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        for root in map(package.tree, package.linked(main, "numbering")):
            for level in root.iterfind("{*}abstractNum/{*}lvl"):
                self._levels[attribute(level.getparent(), "abstractNumId"), _depth(level)] = level
            for each in root.iterfind("{*}num"):
                self._lists[attribute(each, "numId")] = setting(each, "abstractNumId")
                for level in each.iterfind("{*}lvlOverride"):
                    if start := setting(level, "startOverride"):
                        self._restarts[attribute(each, "numId"), _depth(level)] = int(start)

    def label(self, lineage: Sequence[Element]) -> str:
        """Counts a paragraph, which is given with its styles, and says what stands before it."""
        owner = next((each for each in lineage if setting(each, "pPr/numPr/numId")), None)
        if owner is None:
            return ""
        used, depth = setting(owner, "pPr/numPr/numId"), int(setting(owner, "pPr/numPr/ilvl") or 0)
        rules = self._lists.get(used)
        if (level := self._levels.get((rules, depth))) is None:
            return ""
        if setting(level, "numFmt") == "bullet":
            return "- "
        counts = {each: count for each, count in self._counts[rules].items() if each <= depth}
        following = counts[depth] + 1 if depth in counts else int(setting(level, "start") or 1)
        counts[depth] = self._restarts.pop((used, depth), following)
        self._counts[rules] = counts

        def number(found: re.Match[str]) -> str:
            place = int(found[1]) - 1
            style = setting(self._levels.get((rules, place), level), "numFmt")
            return _spell(counts.get(place, 1), style or "")

        return re.sub(r"%(\d)", number, setting(level, "lvlText") or "") + " "


def _depth(level: Element) -> int:
    return int(attribute(level, "ilvl") or 0)


def _spell(number: int, style: str) -> str:
    if style.endswith("Letter"):
        spelled = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman"):
        spelled = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            spelled += letters * times
    else:
        return str(number)
    return spelled.upper() if style.startswith("upper") else spelled
