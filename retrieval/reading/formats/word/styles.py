"""What a paragraph or a run is like, once all that it inherits is applied."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.marks import Script
from retrieval.reading.symbols import from_font, is_symbol_font

OFF = ("0", "false", "off")

_TOGGLES = ("strike", "vanish")
_SWITCHES = (*_TOGGLES, "dstrike")
_VALUES = ("vertAlign", "position", "rStyle")
_FONTS = ("ascii", "hAnsi", "cs", "eastAsia")
_SCRIPTS = {"superscript": Script.RAISED, "subscript": Script.LOWERED}
_HALF_POINTS = {"pt": 2, "pc": 24, "pi": 24, "in": 144, "cm": 56.7, "mm": 5.67}
_DEEPEST = 30
_BODY_TEXT = 9  # the outline level that is none

Properties = frozenset[tuple[str, str]]


def child(element: Element | None, path: str) -> Element | None:
    for name in path.split("/"):
        if element is not None:
            element = next(element.iterchildren("{*}" + name), None)
    return element


def setting(element: Element | None, path: str) -> str | None:
    return attribute(child(element, path), "val")


def is_on(element: Element | None, path: str) -> bool:
    found = child(element, path)
    return found is not None and attribute(found, "val") not in OFF


def whole(value: str | None, default: int = 0) -> int:
    """Some programs write 1.0, or nothing, where a whole number belongs."""
    figures = (value or "").strip().partition(".")[0]
    return int(figures) if figures.removeprefix("-").isdecimal() else default


@dataclass(frozen=True, slots=True)
class Look:
    script: Script | None
    rise: float
    """Above the line, in half points."""
    is_struck: bool
    is_hidden: bool
    symbol_fonts: tuple[str, ...]
    """For each of `_FONTS`, or none at all."""

    def shown(self, text: str) -> str:
        if not self.symbol_fonts:
            return text
        plain, accented, *_ = self.symbol_fonts
        private = accented or next(filter(None, self.symbol_fonts))
        return "".join(
            from_font(plain if sign < "\x80" else accented if sign < "\uf000" else private, sign)
            for sign in text
        )


@dataclass(frozen=True, slots=True)
class Place:
    """Of a cell: its table's style, and the parts of that style that apply, the weakest first."""

    style: str = ""
    regions: tuple[str, ...] = ()


class Styles:
    def __init__(self, root: Element | None) -> None:
        styles = [] if root is None else root.findall("{*}style")
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._usual = {
            attribute(style, "type"): attribute(style, "styleId") or ""
            for style in styles
            if attribute(style, "default") not in (None, *OFF)
        }
        self._defaults = _properties(child(root, "docDefaults/rPrDefault/rPr"))
        self._lineage = cache(self._find_lineage)
        self._look = cache(self._find_look)
        self._level = cache(self._find_level)

    def of(self, paragraph: Element) -> str:
        own = setting(paragraph, "pPr/pStyle") or ""
        return own if own in self._styles else self._usual.get("paragraph", "")

    def lineage(self, paragraph: Element) -> list[Element]:
        """The paragraph, then its style and those that this is based on."""
        return [paragraph, *self._lineage(self.of(paragraph))]

    def heading_level(self, paragraph: Element) -> int | None:
        own = _level(paragraph)
        level = self._level(self.of(paragraph)) if own is None else own
        return None if level >= _BODY_TEXT else level + 1

    def look(self, own: Element | None, paragraph_style: str, place: Place) -> Look:
        """Of a run or a paragraph's mark, whose `rPr` is given."""
        return self._look(frozenset(_properties(own).items()), paragraph_style, place)

    def _find_lineage(self, key: str) -> list[Element]:
        lineage: list[Element] = []
        style = self._styles.get(key)
        while style is not None and style not in lineage and len(lineage) < _DEEPEST:
            lineage.append(style)
            style = self._styles.get(setting(style, "basedOn") or "")
        return lineage

    def _find_level(self, key: str) -> int:
        levels = map(_level, self._lineage(key))
        return next((level for level in levels if level is not None), _BODY_TEXT)

    def _find_look(self, own: Properties, paragraph_style: str, place: Place) -> Look:
        direct = dict(own)
        table = self._lineage(place.style)
        regions = [
            each
            for region in reversed(place.regions)
            for style in table
            for each in style.iterfind("{*}tblStylePr")
            if attribute(each, "type") == region
        ]
        kinds = [
            _inherited([*regions, *table]),
            _inherited(self._lineage(paragraph_style)),
            _inherited(self._lineage(direct.get("rStyle", ""))),
        ]
        found = self._defaults | kinds[0] | kinds[1] | kinds[2]
        for name in _TOGGLES:
            # Each kind of style that sets one turns it over. Only the run's own is absolute.
            if settings := [kind[name] for kind in kinds if name in kind]:
                found[name] = "on" * (settings.count("on") % 2)
        found |= direct
        fonts = tuple(font * is_symbol_font(font) for font in (found.get(n, "") for n in _FONTS))
        return Look(
            _SCRIPTS.get(found.get("vertAlign", "")),
            _half_points(found.get("position", "")),
            bool(found.get("strike") or found.get("dstrike")),
            bool(found.get("vanish")),
            fonts if any(fonts) else (),
        )


def _inherited(lineage: Sequence[Element]) -> dict[str, str]:
    each = (_properties(child(style, "rPr")) for style in reversed(lineage))
    return {name: value for properties in each for name, value in properties.items()}


def _properties(settings: Iterable[Element] | None) -> dict[str, str]:
    found = {}
    for each in () if settings is None else settings:
        name = name_of(each)
        if name in _SWITCHES:
            found[name] = "" if attribute(each, "val") in OFF else "on"
        elif name in _VALUES:
            found[name] = attribute(each, "val") or ""
        elif name == "rFonts":
            given = {key.rpartition("}")[2].lower(): font for key, font in each.items()}
            for kind in _FONTS:
                if font := given.get(f"{kind.lower()}theme") or given.get(kind.lower()):
                    found[kind] = font
    return found


def _half_points(measure: str) -> float:
    unit = _HALF_POINTS.get(measure[-2:])
    return whole(measure) if unit is None else float(measure[:-2]) * unit


def _level(element: Element) -> int | None:
    """A style's name is in English whatever the language of Word."""
    if level := setting(element, "pPr/outlineLvl"):
        return whole(level, _BODY_TEXT)
    match (setting(element, "name") or "").lower().split():
        case ["title"]:
            return -1
        case ["heading", number] if number.isdecimal():
            return int(number) - 1
    return None
