"""The fonts, lists and sections of a Word 97 file."""

from collections.abc import Iterator, Sequence

from retrieval.reading.formats.numbering import style_of
from retrieval.reading.formats.ole.doc.file import File, Table, counted_string
from retrieval.reading.formats.ole.doc.formatting import Code, Settings, applied
from retrieval.reading.formats.ole.records import integer, wide
from retrieval.reading.formats.package import Element
from retrieval.reading.formats.rtf.elements import add
from retrieval.reading.formats.word.notes import USUAL_STYLES, Counting

_LEVELS = 9
_LEVEL_SIGNS = {level: f"%{level + 1}" for level in range(_LEVELS)}
_IS_LEGAL, _HAS_OWN_RESTART = 0x4, 0x8
_OWN_START, _OWN_LEVEL = 0x10, 0x20
# Where the document's settings have the first number and the style, and a section's own codes.
_NOTES = {
    "footnote": (2, 492, Code.FIRST_FOOTNOTE, Code.FOOTNOTE_STYLE, Code.FOOTNOTES_RESTART),
    "endnote": (52, 494, Code.FIRST_ENDNOTE, Code.ENDNOTE_STYLE, Code.ENDNOTES_RESTART),
}


def fonts(file: File) -> dict[int, str]:
    table, at = file.table(Table.FONTS), 4
    names: dict[int, str] = {}
    while size := integer(table, at, 1):
        names[len(names)] = wide(table[at + 40 : at + 1 + size])
        at += 1 + size
    return names


def numbering(file: File, names: dict[int, str]) -> Element:
    root, table = add(None, "numbering"), file.table(Table.LISTS, with_rest=True)
    at = 2 + 28 * integer(table, 0, 2)
    for entry in range(2, min(at, len(table)), 28):
        rules = add(root, "abstractNum", abstractNumId=integer(table, entry))
        for depth in range(1 if integer(table, entry + 26, 1) & 1 else _LEVELS):
            at = _level(table, at, add(rules, "lvl", ilvl=depth), names)
    table = file.table(Table.LIST_USES)
    at = 4 + 16 * integer(table)
    for number, entry in enumerate(range(4, min(at, len(table)), 16), 1):
        used = add(root, "num", numId=number)
        add(used, "abstractNumId", val=integer(table, entry))
        at += 4
        for _ in range(min(integer(table, entry + 12, 1), _LEVELS)):
            start, flags = integer(table, at), integer(table, at + 4)
            own, at = add(used, "lvlOverride", ilvl=flags & 0xF), at + 8
            if flags & _OWN_LEVEL:
                start = integer(table, at)
                at = _level(table, at, add(own, "lvl", ilvl=flags & 0xF), names)
            if flags & _OWN_START:
                add(own, "startOverride", val=start)
    return root


def _level(table: memoryview, at: int, level: Element, names: dict[int, str]) -> int:
    """Fills the element in, and says where the next level begins."""
    add(level, "start", val=integer(table, at))
    add(level, "numFmt", val=style_of(integer(table, at + 4, 1)))
    flags = integer(table, at + 5, 1)
    add(level, "isLgl", val=int(bool(flags & _IS_LEGAL)))
    if flags & _HAS_OWN_RESTART:
        add(level, "lvlRestart", val=integer(table, at + 26, 1))
    start = at + 28 + integer(table, at + 25, 1)
    end = start + integer(table, at + 24, 1)
    look, own = applied(bytes(table[start:end]), {}), add(level, "rPr")
    add(own, "rFonts", ascii=names.get(look.get(Code.ASCII_FONT, -1), ""))
    add(own, "vanish", val=look.get(Code.HIDDEN, 0))
    pattern, end = counted_string(table, end)
    add(level, "lvlText", val=pattern.translate(_LEVEL_SIGNS))
    return end


class Sections:
    def __init__(self, file: File) -> None:
        self._document = file.table(Table.SETTINGS)
        entries = file.entries(Table.SECTIONS, 12)
        self.ends = {end for _, end, _ in entries[:-1]}
        self._sections: list[Settings] = [
            applied(file.main[at + 2 : at + 2 + integer(file.main, at, 2)], {})
            for at in (integer(entry, 2) for _, _, entry in entries)
        ] or [{}]

    def counting(self, kind: str, section: int) -> Counting:
        own = self._sections[min(section, len(self._sections) - 1)]
        start_at, style_at, first, style, restart = _NOTES[kind]
        start, restarts = divmod(integer(self._document, start_at, 2), 4)
        usual = integer(self._document, style_at, 2) if self._document[style_at:] else -1
        code = own.get(style, usual)
        return Counting(
            USUAL_STYLES[kind] if code < 0 else style_of(code),
            own.get(first, start) or 1,
            own.get(restart, restarts) == 1,
            own.get(restart, restarts) == 2,
        )

    def margins(self, stories: Sequence[range]) -> Iterator[tuple[range, bool]]:
        """Each with whether a page shows it. A section that lacks one keeps the one before."""
        has_even_pages = bool(integer(self._document, 0, 1) & 1)
        current: dict[int, range] = {}
        shown: dict[range, bool] = {}
        # The first six are the lines above notes. Each section then has six.
        for at, section in zip(range(6, len(stories), 6), self._sections, strict=False):
            has_title = bool(section.get(Code.HAS_TITLE_PAGE))
            is_on = (has_even_pages, True, has_even_pages, True, has_title, has_title)
            current |= {kind: story for kind, story in enumerate(stories[at : at + 6]) if story}
            for kind, story in current.items():
                shown[story] = shown.get(story) or is_on[kind]
        return iter(shown.items())
