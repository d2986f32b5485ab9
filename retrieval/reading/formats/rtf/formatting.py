"""The formatting in force at a point of an RTF file. A group's end undoes what the group set."""

from typing import Any, NamedTuple

from retrieval.reading.formats.package import Element
from retrieval.reading.formats.rtf.elements import add
from retrieval.reading.formats.rtf.groups import Word

_USUAL_RISE = 6  # half points
_SWITCHES = {
    "strike": "is_struck",
    "striked": "is_struck",
    "v": "is_hidden",
    "deleted": "is_deleted",
}
_SCRIPTS = {"super": "superscript", "sub": "subscript", "nosupersub": ""}
_PARAGRAPH = {
    "s": "style", "itap": "depth", "outlinelevel": "outline", "ls": "list_used",
    "ilvl": "list_level", "dropcapt": "drop_cap",
}  # fmt: skip
_RANGES = ("loch", "hich", "dbch")


class Characters(NamedTuple):
    font: int | None = None
    script: str = ""
    rise: int = 0
    is_struck: bool = False
    is_hidden: bool = False
    is_deleted: bool = False
    has_moved: bool = False
    font_range: str = "loch"
    """Low, high or double-byte characters, of which the last two may have fonts of their own."""
    hich: int | None = None
    dbch: int | None = None

    def after(self, word: Word) -> "Characters":
        name, value = word
        changes: dict[str, Any]
        if name in _SWITCHES:
            changes = {_SWITCHES[name]: value != 0}
        elif name in _SCRIPTS:
            changes = {"script": "" if value == 0 else _SCRIPTS[name]}
        elif name in ("up", "dn"):
            changes = {"rise": (_USUAL_RISE if value is None else value) * (name == "up" or -1)}
        elif name in _RANGES:
            changes = {"font_range": name}
        elif name == "f":
            changes = {"font": value} | (
                {} if self.font_range == "loch" else {self.font_range: value}
            )
        elif name == "af":
            changes = {} if self.font_range == "loch" else {self.font_range: value}
        elif name == "mvf":
            changes = {"has_moved": value != 0}
        else:
            return Characters()
        return self._replace(**changes)

    def font_in_use(self) -> int | None:
        own = {"hich": self.hich, "dbch": self.dbch}.get(self.font_range)
        return self.font if own is None else own

    def write(self, parent: Element, symbol_font: str = "") -> None:
        found = {
            "vertAlign": self.script,
            "position": self.rise,
            "strike": self.is_struck or self.is_deleted,
            "vanish": self.is_hidden,
            "del": self.is_deleted or self.has_moved,
        }
        if symbol_font or any(found.values()):
            properties = add(parent, "rPr")
            add(properties, "rFonts", ascii=symbol_font, hAnsi=symbol_font)
            for name in filter(found.get, found):
                add(properties, name, val=found[name])


class Paragraphs(NamedTuple):
    style: int = 0
    depth: int = 0
    """In tables."""
    outline: int | None = None
    list_used: int = 0
    list_level: int = 0
    drop_cap: int = 0

    def after(self, word: Word) -> "Paragraphs":
        if word.name == "intbl":
            return self._replace(depth=max(self.depth, 1))
        if word.name == "pard":
            return Paragraphs()
        return self._replace(**{_PARAGRAPH[word.name]: max(word.value or 0, 0)})

    def write(self, paragraph: Element, has_label: bool) -> Element:
        properties = add(paragraph, "pPr")
        add(properties, "pStyle", val=self.style)
        if self.outline is not None:
            add(properties, "outlineLvl", val=self.outline)
        if self.drop_cap:
            add(properties, "framePr", dropCap="drop")
        if self.list_used and not has_label:
            numbering = add(properties, "numPr")
            add(numbering, "numId", val=self.list_used)
            add(numbering, "ilvl", val=self.list_level)
        return properties


CHARACTER_WORDS = {"plain", "up", "dn", "f", "af", "mvf", *_SWITCHES, *_SCRIPTS, *_RANGES}
PARAGRAPH_WORDS = {"pard", "intbl", *_PARAGRAPH}
