"""The tables at the start of an RTF file, and the settings that hold for all of it."""

import codecs
from collections.abc import Collection
from dataclasses import dataclass, field

from retrieval.reading.formats.numbering import style_of
from retrieval.reading.formats.package import Element
from retrieval.reading.formats.rtf.elements import add
from retrieval.reading.formats.rtf.groups import Group, Text, Word
from retrieval.reading.formats.word.notes import USUAL_STYLES, Counting
from retrieval.reading.symbols import is_symbol_font

_CHARSETS = {
    0: 1252, 77: 10000, 78: 932, 79: 949, 80: 936, 81: 950, 85: 10006, 86: 10081, 88: 10029,
    89: 10007, 128: 932, 129: 949, 130: 1361, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258,
    177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 254: 437, 255: 850,
}  # fmt: skip
_CODECS = {
    10000: "mac_roman", 10006: "mac_greek", 10007: "mac_cyrillic", 10029: "mac_latin2",
    10081: "mac_turkish", 20866: "koi8_r", 54936: "gb18030",
    **{28590 + part: f"iso8859_{part}" for part in (*range(1, 10), 13, 15)},
}  # fmt: skip
_PLATFORMS = {"mac": 10000, "pc": 437, "pca": 850}
_UTF_8 = 65001
_NOTE_STYLES = {
    "nar": "decimal", "nalc": "lowerLetter", "nauc": "upperLetter", "nrlc": "lowerRoman",
    "nruc": "upperRoman", "nchi": "chicago",
}  # fmt: skip
_RESTARTS = ("restart", "rstpg", "rstcont")
_OF_SECTIONS = ("sftn", "saftn")

TABLES = ("fonttbl", "stylesheet", "listtable", "listoverridetable")
SETTINGS = {"ansicpg", "deff", "facingp", "titlepg", "sectd", *_PLATFORMS} | {
    prefix + rule
    for prefix in ("ftn", "aftn", *_OF_SECTIONS)
    for rule in ("start", *_RESTARTS, *_NOTE_STYLES)
}


@dataclass
class _Font:
    name: str = ""
    code_page: int | None = None


@dataclass
class Header:
    settings: dict[str, int] = field(default_factory=dict)
    styles: Element = field(default_factory=lambda: add(None, "styles"))
    numbering: Element = field(default_factory=lambda: add(None, "numbering"))
    _sections: list[dict[str, int]] = field(default_factory=lambda: [{}])
    """How each numbers its notes, where it differs from the document."""
    _fonts: dict[int, _Font] = field(default_factory=dict)

    def set(self, name: str, value: int) -> None:
        if name == "sectd":
            self._sections[-1] = {}
        elif name.startswith(_OF_SECTIONS):
            self._sections[-1][name[1:]] = value
        else:
            self.settings[name] = value

    def end_section(self) -> None:
        self._sections.append(dict(self._sections[-1]))

    def read(self, table: Group) -> None:
        if table.name == "fonttbl":
            self._read_fonts(table)
            return
        for entry in table:
            if not isinstance(entry, Group):
                continue
            if table.name == "stylesheet":
                self._read_style(entry)
            elif entry.name in ("list", "listoverride"):
                self._read_list(entry)

    def symbol_font(self, font: int | None) -> str:
        name = self._font(font).name
        return name if is_symbol_font(name) else ""

    def codec(self, font: int | None = None) -> str:
        if self.symbol_font(font):
            return "latin-1"
        platform = next((_PLATFORMS[name] for name in _PLATFORMS if name in self.settings), 1252)
        usual = self.settings.get("ansicpg") or platform
        page = self._font(font).code_page or usual
        page = _UTF_8 if (page, usual) == (1252, _UTF_8) else page
        try:
            return codecs.lookup(_CODECS.get(page, f"cp{page}")).name
        except LookupError:
            return "ascii"  # so that the other characters are counted as unknown

    def counting(self, kind: str, section: int) -> Counting:
        prefix = "ftn" if kind == "footnote" else "aftn"
        layers = self._sections[min(section, len(self._sections) - 1)], self.settings

        def chosen(rules: Collection[str]) -> str:
            return next((r for layer in layers for r in rules if prefix + r in layer), "")

        return Counting(
            _NOTE_STYLES.get(chosen(_NOTE_STYLES), USUAL_STYLES[kind]),
            (layers[1] | layers[0]).get(f"{prefix}start", 1),
            chosen(_RESTARTS) == "restart",
            chosen(_RESTARTS) == "rstpg",
        )

    def _font(self, number: int | None) -> _Font:
        return self._fonts.get(self.settings.get("deff", 0) if number is None else number, _Font())

    def _read_fonts(self, table: Group) -> None:
        """Each may have a group of its own, or not."""
        font = _Font()
        for item in table:
            match item:
                case Group(is_optional=False):
                    self._read_fonts(item)
                case Word("f", int(number)):
                    font = self._fonts[number] = _Font()
                case Word("fcharset", int(charset)):
                    font.code_page = font.code_page or _CHARSETS.get(charset)
                case Word("cpg", page):
                    font.code_page = page
                case Text():
                    font.name = (font.name + item.unescaped().decode("latin-1"))[:100]

    def _read_style(self, entry: Group) -> None:
        """Only for its name, since the text repeats all the formatting of its style."""
        if entry.is_optional:
            return
        items = [item for item in entry if not isinstance(item, Group)]
        words = dict(item for item in items if isinstance(item, Word))
        name = b"".join(item.unescaped() for item in items if isinstance(item, Text))
        style = add(self.styles, "style", styleId=words.get("s") or 0)
        add(style, "name", val=name.decode("latin-1").replace(",", ";").partition(";")[0])

    def _read_list(self, entry: Group) -> None:
        words = {}
        levels: list[Element] = []
        for item in entry:
            if isinstance(item, Word):
                words[item.name] = item.value
            elif isinstance(item, Group) and item.name == "listlevel":
                levels.append(self._level(item, len(levels)))
        if entry.name == "list":
            add(self.numbering, "abstractNum", abstractNumId=words.get("listid")).extend(levels)
        else:
            used = add(self.numbering, "num", numId=words.get("ls"))
            add(used, "abstractNumId", val=words.get("listid"))

    def _level(self, entry: Group, depth: int) -> Element:
        level = add(None, "lvl", ilvl=depth)
        for item in entry:
            match item:
                case Word("levelnfc" | "levelnfcn", int(style)):
                    add(level, "numFmt", val=style_of(style))
                case Word("levelstartat", start):
                    add(level, "start", val=start)
                case Group(name="leveltext"):
                    # Its length comes first, and the characters 0 to 8 stand for the levels.
                    pattern = item.text(self.codec())[1:].removesuffix(";")
                    add(level, "lvlText", val=pattern.translate({n: f"%{n + 1}" for n in range(9)}))
        return level
