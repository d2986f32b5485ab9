"""The numbers of lists and headings, of which a file stores only the rules."""

import re
from dataclasses import dataclass, field

from retrieval.reading.formats.drawings.text import telling_bullet
from retrieval.reading.formats.numbering import spell_or_report
from retrieval.reading.formats.opendocument.styles import Styles
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.parts import Source

_DEEPEST = 10
_COUNTING = {
    "1": "decimal", "１": "decimal",
    "a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman",
    "а": "russianLower", "А": "russianUpper", "一": "chineseCounting", "①": "decimalEnclosedCircle",
}  # fmt: skip
_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"

Counts = dict[int, int]
"""The last number of each level, from 1."""


@dataclass(frozen=True)
class Level:
    style: Element | None
    depth: int
    counts: Counts = field(default_factory=dict)


class Lists:
    def __init__(self, styles: Styles, source: Source, are_on_slides: bool) -> None:
        self._source = source
        self._styles = styles
        self._are_on_slides = are_on_slides
        self._by_id: dict[str | None, Counts] = {}
        self._by_style: dict[str | None, Counts] = {}
        self._headings: Counts = {}
        self._running: Counts = {}

    def enter(self, listed: Element, around: Level | None) -> Level:
        name = attribute(listed, "style-name")
        if not name and not around:
            first = next(listed.iter("{*}p", "{*}h"), None)
            settings = self._styles.settings("paragraph", attribute(first, "style-name"))
            name = settings.get("list-style-name")
        style = self._styles.find("list-style", name)
        if around:
            return Level(around.style if style is None else style, around.depth + 1, around.counts)
        if self._are_on_slides:
            return Level(style, 1, self._running)
        if identity := attribute(listed, "continue-list") or attribute(listed, "list-id"):
            counts = self._by_id.setdefault(identity, {})
        elif attribute(listed, "continue-numbering") == "true":
            counts = self._by_style.get(name, {})
        else:
            counts = {}
        if style is None and name == attribute(self._styles.outline, "name"):
            style, counts = self._styles.outline, self._headings
        self._by_id[listed.get(_XML_ID)] = self._by_style[name] = counts
        return Level(style, int(attribute(listed, "level") or 1), counts)

    def interrupt(self) -> None:
        """On a slide, neighbouring lists count as one, until something else comes."""
        self._running = {}

    def heading(self, heading: Element, depth: int) -> str:
        settings = self._styles.settings("paragraph", attribute(heading, "style-name"))
        outline = self._styles.outline
        # A style that names another list, or an empty one, takes its headings out of the outline.
        is_apart = settings.get("list-style-name") not in (None, attribute(outline, "name"))
        if is_apart or attribute(heading, "is-list-header") == "true":
            return ""
        if attribute(heading, "restart-numbering") == "true":
            self._headings.pop(depth, None)
        return self.label(Level(outline, depth, self._headings), attribute(heading, "start-value"))

    def label(self, level: Level, start: str | None) -> str:
        """Counts an item, and says what stands before it."""
        rules = {
            int(attribute(rule, "level") or 1): rule
            for rule in (() if level.style is None else level.style[:_DEEPEST])
        }
        depth, counts = min(level.depth, _DEEPEST), level.counts
        rule = rules.get(depth)
        is_bullet = rule is None or name_of(rule).endswith(("bullet", "image"))
        for ended in [
            each for each in counts if each > depth - (is_bullet and self._are_on_slides)
        ]:
            del counts[ended]
        for above in range(1, 1 if self._are_on_slides else depth):
            counts.setdefault(above, _first(rules.get(above)))
        if is_bullet:
            return self._bullet(rule) if level.style is not self._styles.outline else ""
        counts[depth] = (
            int(start) if start else counts[depth] + 1 if depth in counts else _first(rule)
        )
        numbers = {
            each: _spelled(counts[each], rules.get(each), self._source) for each in sorted(counts)
        }
        if pattern := attribute(rule, "num-list-format"):
            label = re.sub(r"%(\d+)%", lambda found: numbers.get(int(found[1]), ""), pattern)
        else:
            shown = list(numbers.values())[-int(attribute(rule, "display-levels") or 1) :]
            before, after = (attribute(rule, f"num-{end}") or "" for end in ("prefix", "suffix"))
            label = before + (".".join(filter(None, shown)) if numbers[depth] else "") + after
        return f"{label} " if label.strip() else ""

    def _bullet(self, rule: Element | None) -> str:
        face = None if rule is None else rule.find("{*}text-properties")
        font = attribute(face, "font-name") or attribute(face, "font-family") or ""
        sign = telling_bullet(font, attribute(rule, "bullet-char") or "")
        return sign or ("" if self._are_on_slides else "- ")


def _spelled(number: int, rule: Element | None, source: Source) -> str:
    form = attribute(rule, "num-format") or ""
    form = form.partition(",")[0]  # LibreOffice's own are samples, as "01, 02, 03, ..."
    if form.startswith("0"):
        return str(number).zfill(len(form))
    return spell_or_report(number, _COUNTING.get(form, "other"), source) if form else ""


def _first(rule: Element | None) -> int:
    return int(attribute(rule, "start-value") or 1)
