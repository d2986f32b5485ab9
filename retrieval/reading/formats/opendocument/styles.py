"""What named and automatic styles say, each with what it inherits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.marks import Script

_LONGEST_LINEAGE = 50
_LEAST_SHIFT = 10  # percent: less only lines the text up, unless that is also made smaller


@dataclass(frozen=True, slots=True)
class Look:
    """As much of it as bears on what text means."""

    font: str = ""
    script: Script | None = None
    is_struck: bool = False
    is_hidden: bool = False


class Styles:
    def __init__(self, groups: Iterable[Element]) -> None:
        """Of `office:styles`, `office:automatic-styles` and `office:font-face-decls`."""
        self._named: dict[tuple[str, str | None], Element] = {}
        self._settings: dict[tuple[str, str | None], dict[str, str]] = {}
        self._shown_as: dict[tuple[str, str], str | None] = {}
        self.outline: Element | None = None
        for style in (style for group in groups for style in group):
            kind = name_of(style)
            if kind == "outline-style":
                self.outline = style
            is_for_data = kind.endswith("-style") and kind != "list-style"
            family = attribute(style, "family") or ("data" if is_for_data else kind)
            self._named[family, attribute(style, "name")] = style
            if shown := attribute(style, "display-name"):
                self._shown_as[family, shown] = attribute(style, "name")

    def name_shown_as(self, family: str, shown: str) -> str | None:
        return self._shown_as.get((family, shown), shown)

    def find(self, family: str, name: str | None) -> Element | None:
        """The family may also be "list-style", "font-face", or "data" for a number's format."""
        return self._named.get((family, name)) if name else None

    def lineage(self, family: str, name: str | None) -> list[Element]:
        """The style, and then those that it inherits from."""
        styles: list[Element] = []
        while len(styles) < _LONGEST_LINEAGE and (style := self.find(family, name)) is not None:
            styles.append(style)
            name = attribute(style, "parent-style-name")
        return styles

    def settings(self, family: str, name: str | None) -> dict[str, str]:
        """Its attributes, and those of its properties as "text-properties/display"."""
        if (family, name) not in self._settings:
            found = self._settings[family, name] = {}
            for style in reversed(self.lineage(family, name)):
                found |= {key.rpartition("}")[2]: value for key, value in style.items()}
                for group in style:
                    for key, value in group.items():
                        found[f"{name_of(group)}/{key.rpartition('}')[2]}"] = value
        return self._settings[family, name]

    def look(self, family: str, name: str | None, around: Look) -> Look:
        if not name:
            return around
        settings, look = self.settings(family, name), around
        if face := settings.get("text-properties/font-name"):
            font = attribute(self.find("font-face", face), "font-family") or face
            look = replace(look, font=font.strip("'\""))
        elif font := settings.get("text-properties/font-family", ""):
            look = replace(look, font=font.strip("'\""))
        if position := settings.get("text-properties/text-position"):
            look = replace(look, script=_script(position))
        lines = [settings.get(f"text-properties/text-line-through-{s}") for s in ("style", "type")]
        if any(lines):
            look = replace(look, is_struck="none" not in lines)
        if display := settings.get("text-properties/display"):
            look = replace(look, is_hidden=display == "none")
        return look


def _script(position: str) -> Script | None:
    """Such as "super 58%" or "-33% 100%": a shift, and then a size."""
    word, _, size = position.strip().partition(" ")
    shift = {"super": 33.0, "sub": -33.0}.get(word) or float(word.rstrip("%") or 0)
    is_smaller = float(size.rstrip("% ") or 100) < 100
    if not shift or (abs(shift) < _LEAST_SHIFT and not is_smaller):
        return None
    return Script.RAISED if shift > 0 else Script.LOWERED
