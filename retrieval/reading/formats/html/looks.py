"""How an element shows its text, from its tag, its attributes and its CSS properties."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from retrieval.reading.formats.html.disguises import is_off_screen
from retrieval.reading.marks import Script
from retrieval.reading.omissions import Omitted

_SCRIPTS = {"sup": Script.RAISED, "super": Script.RAISED, "sub": Script.LOWERED}
_SHIFT = re.compile(r"(-?\d{0,3}\.?\d{1,9})(em|ex|%)")
_LEAST_SHIFT = {"em": 0.2, "ex": 0.4, "%": 20}  # less only lines something up
_ZERO = re.compile(r"0+(\.0*)?[a-z%]*")
_PHRASES = ("span", "a", "small", "font", "i", "b", "em", "strong", "tspan")
_HIDDEN_AS = {"tr": Omitted.HIDDEN_ROW, "td": Omitted.HIDDEN_CELL, "th": Omitted.HIDDEN_CELL}
_NEVER_SHOWN = ("template", "noscript", "noembed")


class Look(NamedTuple):
    """What an element hands down to those within it."""

    script: Script | None = None
    is_struck: bool = False
    font: str = ""
    is_invisible: bool = False
    has_no_size: bool = False


def look_of(tag: str, attributes: Mapping[str, str], css: Mapping[str, str], outer: Look) -> Look:
    # Many sheets set `sup` on the baseline and then move it up, so the tag outranks them.
    script = _SCRIPTS.get(tag)
    if tag in _PHRASES:
        script = _script(css.get("vertical-align") or attributes.get("baseline-shift", ""))
    font = css.get("font-family") or attributes.get("face", "")
    visibility, size = css.get("visibility"), css.get("font-size")
    if tag in ("html", "body"):  # hidden only until a script has run
        visibility = None
    return Look(
        script or outer.script,
        outer.is_struck
        or tag in ("s", "del", "strike")
        or "line-through" in css.get("text-decoration", ""),
        font.partition(",")[0] or outer.font,
        visibility in ("hidden", "collapse") or (outer.is_invisible and visibility != "visible"),
        # A sheet that we do not have may give a class its size back.
        bool(_ZERO.fullmatch(size)) if size else outer.has_no_size and "class" not in attributes,
    )


def left_out_as(tag: str, attributes: Mapping[str, str], css: Mapping[str, str]) -> Omitted | None:
    """If it is left out with all that is within it."""
    if tag in ("html", "body", "head", "title"):
        return None
    if tag == "nav" or attributes.get("role") in ("navigation", "search"):
        return Omitted.NAVIGATION
    is_hidden = (
        tag in _NEVER_SHOWN
        or (tag == "dialog" and "open" not in attributes)
        or attributes.get("hidden") not in (None, "until-found")
        # Such text has a twin for screen readers, which is read instead. A picture has none.
        or (attributes.get("aria-hidden") == "true" and tag not in ("img", "svg"))
        or css.get("display", attributes.get("display")) == "none"
        or is_off_screen(attributes)
    )
    return _HIDDEN_AS.get(tag, Omitted.HIDDEN_TEXT) if is_hidden else None


def _script(alignment: str) -> Script | None:
    if (shift := _SHIFT.fullmatch(alignment)) and abs(float(shift[1])) >= _LEAST_SHIFT[shift[2]]:
        return Script.RAISED if float(shift[1]) > 0 else Script.LOWERED
    return _SCRIPTS.get(alignment)
