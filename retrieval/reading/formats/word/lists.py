"""Word stores no numbers of lists and clauses, only the rules to count by."""

import re
from collections import defaultdict
from collections.abc import Sequence

from retrieval.reading.formats.numbering import spell_or_report
from retrieval.reading.formats.package import Element, attribute
from retrieval.reading.formats.word.styles import child, is_on, setting, whole
from retrieval.reading.parts import Source
from retrieval.reading.symbols import from_font

_LEVELS = 9
_LONGEST_PATTERN = 255
_TELLING_BULLETS = set("☐☑☒✓✔✗✘✅❌")

Levels = dict[int, Element]


def bullet(sign: str) -> str:
    """A box or a tick says something about its item. Other bullets are all alike."""
    return f"{sign} " if sign in _TELLING_BULLETS else "- "


class Lists:
    def __init__(self, root: Element | None, is_english: bool = False) -> None:
        self._is_english = is_english
        self._levels: dict[str | None, Levels] = {}
        self._counters: dict[str | None, str | None] = {}
        self._restarts: dict[tuple[str | None, int], int] = {}
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        if root is None:
            return
        rules = {attribute(each, "abstractNumId"): each for each in root.iterfind("{*}abstractNum")}
        by_style = {name: key for key in rules if (name := setting(rules[key], "styleLink"))}
        levels = {key: _levels(each.iterfind("{*}lvl")) for key, each in rules.items()}
        links = {key: setting(each, "numStyleLink") or "" for key, each in rules.items()}
        for each in root.iterfind("{*}num"):
            used, key = attribute(each, "numId"), setting(each, "abstractNumId")
            self._counters[used] = key = by_style.get(links.get(key, ""), key)
            self._levels[used] = levels.get(key, {}) | _levels(
                each.iterfind("{*}lvlOverride/{*}lvl")
            )
            for level in each.iterfind("{*}lvlOverride"):
                if start := setting(level, "startOverride"):
                    self._restarts[used, whole(attribute(level, "ilvl"))] = whole(start)

    def label(self, lineage: Sequence[Element], source: Source) -> str:
        """Counts a paragraph, which is given with its styles, and says what stands before it."""
        used = _first(lineage, "pPr/numPr/numId")
        levels = self._levels.get(used, {}) if used else {}
        if not levels or (level := levels.get(depth := _depth(lineage, levels))) is None:
            return ""
        pattern = (setting(level, "lvlText") or "")[:_LONGEST_PATTERN]
        if _style(level) == "bullet":
            return bullet(from_font(attribute(child(level, "rPr/rFonts"), "ascii"), pattern))
        counts = self._count(used, depth)

        def number(found: re.Match[str]) -> str:
            place = int(found[1]) - 1
            style = _style(levels.get(place))
            if style in ("bullet", "none"):
                return ""
            if style == "ordinal" and self._is_english:
                style = "englishOrdinal"
            is_legal = is_on(level, "isLgl") and style != "decimalZero"
            return spell_or_report(counts.get(place, 1), "decimal" if is_legal else style, source)

        return "" if is_on(level, "rPr/vanish") else re.sub(r"%(\d)", number, pattern) + " "

    def _count(self, used: str | None, depth: int) -> dict[int, int]:
        levels, counts = self._levels[used], self._counts[self._counters[used]]
        for place in range(depth + 1):
            if place not in counts:  # a level that was skipped counts as begun
                start = whole(setting(levels.get(place), "start"))
                counts[place] = self._restarts.pop((used, place), start)
            elif place == depth:
                counts[place] = self._restarts.pop((used, place), counts[place] + 1)
        for place in [each for each in counts if each > depth]:
            if depth < whole(setting(levels.get(place), "lvlRestart"), place):
                del counts[place]
        return counts


def _levels(levels: Sequence[Element]) -> Levels:
    return {d: each for each in levels if 0 <= (d := whole(attribute(each, "ilvl"))) < _LEVELS}


def _first(lineage: Sequence[Element], path: str) -> str | None:
    return next(filter(None, (setting(each, path) for each in lineage)), None)


def _depth(lineage: Sequence[Element], levels: Levels) -> int:
    """A style may leave it to the list to say which level is the style's."""
    for each in lineage:
        if own := setting(each, "pPr/numPr/ilvl"):
            return whole(own)
        if key := attribute(each, "styleId"):
            for depth, level in levels.items():
                if setting(level, "pStyle") == key:
                    return depth
    return 0


def _style(level: Element | None) -> str:
    newer = "AlternateContent/Fallback/numFmt"
    return setting(level, "numFmt") or setting(level, newer) or "decimal"
