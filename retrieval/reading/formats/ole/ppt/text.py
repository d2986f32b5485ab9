"""The paragraphs of a shape, with their numbers and what their formatting means."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from retrieval.reading import marks
from retrieval.reading.formats.drawings.text import in_font, telling_bullet
from retrieval.reading.formats.numbering import spell
from retrieval.reading.formats.ole.ppt.kinds import Kind
from retrieval.reading.formats.ole.records import Record, integer
from retrieval.reading.parts import Source
from retrieval.reading.symbols import is_symbol_font

# A mask says which fields follow it. Here are each one's bits and its size, in their order.
_BULLET_FLAGS, _BULLET, _BULLET_FONT, _TABS = 0xF, 0x80, 0x10, 0x100000
_PARAGRAPH = {
    _BULLET_FLAGS: 2, _BULLET: 2, _BULLET_FONT: 2, 0x40: 2, 0x20: 4, 0x800: 2, 0x1000: 2,
    0x2000: 2, 0x4000: 2, 0x100: 2, 0x400: 2, 0x8000: 2, _TABS: 2, 0x10000: 2, 0xE0000: 2,
    0x200000: 2,
}  # fmt: skip
_STYLE, _FONT, _SYMBOL_FONT, _POSITION = 0xFFFF, 0x10000, 0x800000, 0x80000
_CHARACTER = {
    _STYLE: 2, _FONT: 2, 0x200000: 2, 0x400000: 2, _SYMBOL_FONT: 2, 0x20000: 2, 0x40000: 4,
    _POSITION: 2,
}  # fmt: skip
_IS_NUMBERED, _NUMBERING = 0x2000000, 0x1000000
_LATER_PARAGRAPH = {0x800000: 2, _IS_NUMBERED: 2, _NUMBERING: 4}
_LATER_CHARACTER = {0x100000: 4}
_SMART_TAGS = 0x200
_LANGUAGE = {0x1: 2, 0x2: 2, 0x4: 2, 0x40: 2, 0x20: 4, _SMART_TAGS: 4}

_INDEXES = 16  # a run names its later style by four bits, which go round in a long text
_SCHEMES = "a. A. 1) 1. (i) i) i. I. (a) a) (A) A) (1) 1 (I) I)".split()
_COUNTING = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_USUAL_NUMBERING = 1 << 16 | _SCHEMES.index("1.")
_SYMBOL_CODES = re.compile("([\uf020-\uf0ff]+)")
_TITLES = (0, 6)

Fields = dict[int, int]


@dataclass(frozen=True)
class Text:
    atoms: Sequence[Record]
    later_styles: Record
    """What PowerPoint 2000 added: the numbers of lists."""

    @property
    def is_title(self) -> bool:
        return any(a.kind == Kind.TEXT_HEADER and integer(a.body) in _TITLES for a in self.atoms)

    def units(self) -> str:
        """A character for each UTF-16 code unit, which is what positions count."""
        for atom in self.atoms:
            if atom.kind == Kind.TEXT_BYTES:
                return str(atom.body, "latin-1")
            if atom.kind == Kind.TEXT_CHARACTERS:
                return "".join(
                    chr(integer(atom.body, at, 2)) for at in range(0, len(atom.body) - 1, 2)
                )
        return ""

    def read(
        self, fonts: Mapping[int, str], fields: Mapping[int, str], struck: set[int], source: Source
    ) -> str:
        """`fields` has the text for each kind of field, such as the slide's number."""
        units = self.units()
        styles = next((a.body for a in self.atoms if a.kind == Kind.TEXT_STYLES), memoryview(b""))
        reader = _Reader(styles)
        paragraphs = _Spans(reader.spans(len(units), _PARAGRAPH))
        later = list(_Reader(self.later_styles.body).later_styles())
        characters = _Spans(_indexed(reader.spans(len(units), _CHARACTER), len(later)))
        filled = {integer(a.body): fields[a.kind] for a in self.atoms if a.kind in fields}
        counts: dict[int, tuple[int, int]] = {}
        lines = []
        for line in re.finditer("[^\r]+", units):
            runs = (
                _run(
                    "".join(filled.get(at, units[at]) for at in alike),
                    style,
                    fonts,
                    source,
                    is_struck,
                )
                for start, end, style in characters.within(*line.span())
                for is_struck, alike in groupby(range(start, end), struck.__contains__)
            )
            if (text := marks.joined(runs).replace("\v", "\n")).strip():
                index = characters.at(line.start()).get(0, 0)
                style = paragraphs.at(line.start())
                lines.append(_label(style, later[index : index + 1], counts, fonts) + text)
        return "\n".join(lines)


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._at = 0

    def spans(self, length: int, layout: Fields) -> Iterator[tuple[int, Fields]]:
        """They also cover the end of the last paragraph. A paragraph's level is field 0."""
        while length >= 0 and self._at < len(self._data):
            count = self._take(4)
            level = self._take(2) if layout is _PARAGRAPH else 0
            yield count, {0: level} | self._fields(layout)
            length -= count

    def later_styles(self) -> Iterator[Fields]:
        while self._at < len(self._data):
            yield self._fields(_LATER_PARAGRAPH)
            self._fields(_LATER_CHARACTER)
            tags = self._fields(_LANGUAGE).get(_SMART_TAGS, 0)
            self._at += 4 * tags

    def _fields(self, layout: Fields) -> Fields:
        mask, fields = self._take(4), {}
        for bits, size in layout.items():
            if mask & bits:
                fields[bits] = self._take(size)
                if layout is _PARAGRAPH and bits == _TABS:
                    self._at += 4 * fields[bits]
        if _BULLET_FLAGS in fields and not mask & 1:
            del fields[_BULLET_FLAGS]
        return fields

    def _take(self, size: int) -> int:
        self._at += size
        return integer(self._data, self._at - size, size)


class _Spans:
    def __init__(self, spans: Iterator[tuple[int, Fields]]) -> None:
        listed = list(spans)
        self._ends = list(accumulate(count for count, _ in listed))
        self._styles = [*(style for _, style in listed), {}]

    def at(self, position: int) -> Fields:
        return self._styles[bisect_right(self._ends, position)]

    def within(self, start: int, end: int) -> Iterator[tuple[int, int, Fields]]:
        while start < end:
            index = bisect_right(self._ends, start)
            stop = min([end, *self._ends[index : index + 1]])
            yield start, stop, self._styles[index]
            start = stop


def _indexed(spans: Iterator[tuple[int, Fields]], styles: int) -> Iterator[tuple[int, Fields]]:
    """With the index of each run's later style as field 0."""
    index = 0
    for count, style in spans:
        bits = (style.get(_STYLE, 0) >> 10) % _INDEXES
        index = index + (bits - index) % _INDEXES if styles > _INDEXES else bits
        yield count, style | {0: index}


def _run(
    units: str, style: Fields, fonts: Mapping[int, str], source: Source, is_struck: bool
) -> marks.Run:
    stored = units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    font, for_codes = (fonts.get(style.get(each, -1), "") for each in (_FONT, _SYMBOL_FONT))
    both = font, for_codes if is_symbol_font(for_codes) else font
    pieces = enumerate(_SYMBOL_CODES.split(stored))
    text = "".join(in_font(both[index % 2], piece, source) for index, piece in pieces)
    shift = (style.get(_POSITION, 0) ^ 0x8000) - 0x8000
    script = marks.Script.RAISED if shift > 0 else marks.Script.LOWERED
    return marks.Run(text, script if shift else None, is_struck)


def _label(
    style: Fields,
    later: Sequence[Fields],
    counts: dict[int, tuple[int, int]],
    fonts: Mapping[int, str],
) -> str:
    """A list counts on until its level has another scheme or start, or a higher level comes."""
    level = style.get(0, 0)
    before = counts.get(level)
    for ended in [each for each in counts if each >= level]:
        del counts[ended]
    if not style.get(_BULLET_FLAGS, 1) & 1:
        return ""
    if not (later and later[0].get(_IS_NUMBERED)):
        font = fonts.get(style.get(_BULLET_FONT, -1), "")
        return telling_bullet(font, chr(style.get(_BULLET, 0)))
    rule = later[0].get(_NUMBERING, _USUAL_NUMBERING)
    start, scheme = divmod(rule, 1 << 16)
    number = before[1] + 1 if before and before[0] == rule else start
    counts[level] = rule, number
    pattern = _SCHEMES[scheme] if scheme < len(_SCHEMES) else "1."
    return re.sub(r"\w", lambda sign: spell(number, _COUNTING.get(sign[0], "")), pattern) + " "
