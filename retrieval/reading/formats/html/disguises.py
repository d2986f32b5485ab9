"""Text that has the colour of its ground, or is moved off the screen.

Only an element's own attributes count. Sheets move text away for screen readers, whose twin on
the screen is left out, and a rule that we do not apply may give it any ground.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import tinycss2
from tinycss2.color3 import RGBA, parse_color

from retrieval.reading.formats.html import css

_FAR = re.compile(r"-(\d{3,9})(\.\d*)?(px|pt|r?em)")
_LEAST_FAR = 999
_HAVE_OWN_COLOURS = ("a", "button", "mark", "select", "svg", "textarea")
_OUTLINES = ("text-shadow", "-webkit-text-stroke", "-webkit-text-fill-color")

Colour = tuple[float, ...]


class Colours(NamedTuple):
    """None where it is not known."""

    ink: Colour | None = None
    ground: Colour | None = (1, 1, 1)

    @property
    def blend(self) -> bool:
        return self.ink is not None and self.ink == self.ground


UNKNOWN = Colours(None, None)


def colours_of(tag: str, attributes: Mapping[str, str], outer: Colours) -> Colours:
    style = _declared(attributes.get("style", ""))
    ink, ground = UNKNOWN if tag in _HAVE_OWN_COLOURS else outer
    if "position" in style or any(
        name.startswith("margin") and "-" in style[name] for name in style
    ):
        ground = None  # it may lie over anything
    if given := style.get("color") or (tag == "font" and attributes.get("color")):
        ink = _colour(given)
    if (
        given := style.get("background-color")
        or style.get("background")
        or attributes.get("bgcolor")
    ):
        ground = _colour(given)
    has_picture = "background" in attributes or "(" in style.get("background-image", "")
    if has_picture or "url(" in style.get("background", "") or style.keys() & _OUTLINES:
        ground = None
    return Colours(ink, ground)


def is_off_screen(attributes: Mapping[str, str]) -> bool:
    style = _declared(attributes.get("style", ""))
    is_placed = style.get("position") in ("absolute", "fixed", "relative")
    shifts = ("text-indent", "margin-left", *(("left", "top") if is_placed else ()))
    found = (_FAR.fullmatch(style.get(name, "")) for name in shifts)
    return any(int(far[1]) >= _LEAST_FAR for far in found if far)


@lru_cache(maxsize=1024)
def _declared(style: str) -> dict[str, str]:
    return {
        node.lower_name: css.text_of(node.value).lower()
        for node in tinycss2.parse_blocks_contents(style, skip_comments=True)
        if node.type == "declaration"
    }


def _colour(text: str) -> Colour | None:
    found = parse_color(text)
    return tuple(found[:3]) if isinstance(found, RGBA) and found.alpha == 1 else None
