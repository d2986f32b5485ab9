"""Translates a stretch of the text into the paragraphs and tables that the Word reader takes."""

import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from retrieval.reading.formats.ole.doc import forms
from retrieval.reading.formats.ole.doc.definitions import Sections
from retrieval.reading.formats.ole.doc.file import File
from retrieval.reading.formats.ole.doc.formatting import Code, Formatting, Settings, instructions
from retrieval.reading.formats.ole.records import integer
from retrieval.reading.formats.package import Element
from retrieval.reading.formats.rtf.elements import add, storable
from retrieval.reading.formats.rtf.tables import Blocks, Layout
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source
from retrieval.reading.symbols import is_symbol_font

_PARAGRAPH_END = re.compile("[\r\x07\x0c]")
_TOKEN = re.compile("[\x00-\x1f]|[^\x00-\x1f]+")
_PICTURE, _CELL_END, _SHAPE, _PAGE_END = "\x01", "\x07", "\x08", "\x0c"
_BEGIN, _SEPARATE, _END = "\x13", "\x14", "\x15"
_SIGNS = {
    "\t": "tab",
    "\n": "br",
    "\x0b": "br",
    "\x0c": "br",
    "\x0e": "br",
    "\x1e": "noBreakHyphen",
}
_SWITCHES = {
    Code.DELETED: "dstrike", Code.DOUBLY_STRUCK: "dstrike", Code.STRUCK: "strike",
    Code.HIDDEN: "vanish", Code.JOINS_HEADING: "specVanish",
}  # fmt: skip
_SCRIPTS = {1: "superscript", 2: "subscript"}
_LONGEST_NAME = 20
_FORMS = re.compile("FORMCHECKBOX|FORMDROPDOWN", re.IGNORECASE)
_PARAGRAPHS_BETWEEN_REPORTS = 500


@dataclass
class _Field:
    begin: Element
    code: str = ""
    """Only its start."""
    in_code: bool = True
    embedded: int | None = None


@dataclass
class _Fields:
    open: list[_Field] = field(default_factory=list)
    in_code: int = 0
    """How many of them."""


class Flow:
    def __init__(
        self,
        source: Source,
        file: File,
        fonts: dict[int, str],
        sections: Sections,
        marks: dict[int, tuple[str, int]],
    ) -> None:
        """`marks` has the kind and the number of the note that is marked at each position."""
        self._source, self._file, self._fonts = source, file, fonts
        self._sections, self._marks = sections, marks
        self._formatting = Formatting(file)
        self._places = sorted(marks)
        self._look = lru_cache(1024)(self._find_look)
        self._count = 0

    def within(self, name: str, story: range, **attributes: object) -> Element:
        element = add(None, name, **attributes)
        element.extend(self.blocks(story, is_streamed=False))
        return element

    def blocks(self, story: range, *, is_streamed: bool = True) -> Iterator[Element]:
        blocks, fields, start = Blocks(is_streamed), _Fields(), story.start
        for end in self._paragraph_ends(story):
            listed = self._formatting.paragraph_ending_at(end)
            own = self._formatting.of_paragraph(listed)
            is_cell_end = self._file.text[end] == _CELL_END
            depth = max(own.get(Code.TABLE_DEPTH, 0), own.get(Code.IN_TABLE, 0), is_cell_end)
            if depth and (own.get(Code.ENDS_INNER_ROW) or (is_cell_end and own.get(Code.ENDS_ROW))):
                blocks.end_row(depth, _layout(listed))
            else:
                blocks.add(self._paragraph(start, end, own, fields), depth)
                if is_cell_end or (depth > 1 and own.get(Code.ENDS_INNER_CELL)):
                    blocks.end_cell(depth)
            yield from blocks.ready
            blocks.ready, start, self._count = [], end + 1, self._count + 1
            if self._count % _PARAGRAPHS_BETWEEN_REPORTS == 0:
                self._source.report(end / len(self._file.text) if is_streamed else 0)
        blocks.close()
        yield from blocks.ready
        if fields.in_code:  # so the rest was taken for a field's code
            self._source.omit(Omitted.DAMAGED)

    def _paragraph_ends(self, story: range) -> Iterator[int]:
        for found in _PARAGRAPH_END.finditer(self._file.text, story.start, story.stop - 1):
            if found[0] != _PAGE_END or found.end() in self._sections.ends:
                yield found.start()
        yield from story[-1:]

    def _paragraph(self, start: int, end: int, own: Settings, fields: _Fields) -> Element:
        paragraph, style = add(None, "p"), own[Code.PARAGRAPH_STYLE]
        settings = add(paragraph, "pPr")
        if Code.OUTLINE_LEVEL in own:
            add(settings, "outlineLvl", val=own[Code.OUTLINE_LEVEL])
        if used := own.get(Code.LIST):
            numbering = add(settings, "numPr")
            add(numbering, "numId", val=min(used, 0x10000 - used))  # it may be stored as negative
            add(numbering, "ilvl", val=own.get(Code.LIST_LEVEL, 0))
        if own.get(Code.DROP_CAP, 0) & 0x7:
            add(settings, "framePr", dropCap="drop")
        if end + 1 in self._sections.ends:
            add(settings, "sectPr")
        _, _, mark = next(self._formatting.runs(end, end + 1, style))
        settings.append(copy(self._look(tuple(mark.items()))))
        if mark.get(Code.DELETED):
            add(settings[-1], "del")
        end += not _PARAGRAPH_END.match(self._file.text, end)
        for first, last, look in self._formatting.runs(start, end, style):
            run = add(paragraph, "r")
            run.append(copy(self._look(tuple(look.items()))))
            # A mark that its author typed need not be formatted apart from the text before it.
            cuts = self._places[bisect_right(self._places, first) : bisect_left(self._places, last)]
            for bounds in pairwise([first, *cuts, last]):
                for token in _TOKEN.finditer(self._file.text, *bounds):
                    self._add(run, token, look, fields)
        return paragraph

    def _find_look(self, settings: tuple[tuple[int, int], ...]) -> Element:
        look, element = dict(settings), add(None, "rPr")
        for code, name in _SWITCHES.items():
            if look.get(code):
                add(element, name)
        if script := _SCRIPTS.get(look.get(Code.SCRIPT, 0)):
            add(element, "vertAlign", val=script)
        if rise := look.get(Code.RISE):
            add(element, "position", val=rise)
        fonts = [self._fonts.get(look.get(c, -1), "") for c in (Code.ASCII_FONT, Code.OTHER_FONT)]
        if any(map(is_symbol_font, fonts)):
            add(element, "rFonts", ascii=fonts[0], hAnsi=fonts[1])
        return element

    def _add(self, run: Element, token: re.Match[str], look: Settings, fields: _Fields) -> None:
        text, position = token[0], token.start()
        if text in (_BEGIN, _SEPARATE, _END):
            self._field_character(run, text, look, fields)
        elif fields.in_code:
            last = fields.open[-1]
            if text == _PICTURE and Code.LOCATION in look and _FORMS.match(last.code):
                forms.translate(self._file.data, look[Code.LOCATION], last.begin)
            elif text >= " ":
                last.code = (last.code + text).lstrip()[:_LONGEST_NAME]
                add(run, "instrText").text = storable(text)
        elif position in self._marks:
            kind, number = self._marks[position]
            is_typed = text >= " " and kind != "comment"
            add(run, f"{kind}Reference", id=number, customMarkFollows=int(is_typed))
            if text >= " ":
                self._add_text(run, text, look)
        elif text in _SIGNS:
            add(run, _SIGNS[text])
        elif text == _SHAPE:
            add(run, "drawing", anchor=position)
        elif text == _PICTURE and fields.open and fields.open[-1].embedded is not None:
            add(run, "drawing", embedded=fields.open[-1].embedded)
        elif text == _PICTURE and Code.LOCATION in look and not look.get(Code.IS_FORM):
            kind = "embedded" if look.get(Code.IS_OBJECT) else "picture"
            add(run, "drawing", **{kind: look[Code.LOCATION]})
        elif text >= " ":
            self._add_text(run, text, look)

    def _add_text(self, run: Element, text: str, look: Settings) -> None:
        if Code.SYMBOL not in look:
            add(run, "t").text = storable(text)
            return
        code, font = divmod(look[Code.SYMBOL], 0x10000)
        for _ in text:  # each only holds the symbol's place
            add(run, "sym", font=self._fonts.get(font, ""), char=f"{code:x}")

    def _field_character(self, run: Element, sign: str, look: Settings, fields: _Fields) -> None:
        if sign == _BEGIN:
            fields.open.append(_Field(add(run, "fldChar", fldCharType="begin")))
            fields.in_code += 1
        elif fields.open:
            last = fields.open[-1]
            add(run, "fldChar", fldCharType="end" if sign == _END else "separate")
            fields.in_code -= last.in_code
            last.in_code = False
            if sign == _END:
                fields.open.pop()
            elif look.get(Code.IS_OBJECT):
                last.embedded = look.get(Code.LOCATION)


def _layout(listed: bytes) -> Layout:
    layout = Layout()

    def merge(column: int, name: str, state: int) -> None:
        if state:
            layout.merges.setdefault(column, {})[name] = "continue" if state == 1 else "restart"

    for code, operand in instructions(listed):
        if code == Code.IS_HEADER_ROW:
            layout.is_header = any(operand)
        elif code == Code.MERGED_DOWN:
            merge(integer(operand, 0, 1), "vMerge", integer(operand, 1, 1))
        elif code == Code.CELLS and len(operand) > 2 * (count := integer(operand, 0, 1)) + 2:
            layout.left, *layout.edges = struct.unpack_from(f"<{count + 1}h", operand, 1)
            for column in range(count):
                flags = integer(operand, 3 + 2 * count + 20 * column, 2)
                merge(column, "hMerge", flags & 0x3 == 2)
                merge(column, "vMerge", flags >> 5 & 0x3)
    return layout
