"""Decides what each element of a page adds to its text, and counts those that are left out."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, TreeBuilder

from retrieval.reading import marks, symbols
from retrieval.reading.formats.html import css, disguises, inserts
from retrieval.reading.formats.html.flow import STRUCTURAL, Flow, has_unknown_numbers
from retrieval.reading.formats.html.looks import Look, left_out_as, look_of
from retrieval.reading.marks import Run, Script
from retrieval.reading.omissions import Omitted

_SPACE = re.compile(r"\s+")
_WORD = re.compile(r"[^\W_]")
_NO_CONTENT = set("script style datalist rp annotation defs symbol metadata desc".split())
_EDGES = {
    "rt": ("(", ")"),
    "q": ("“", "”"),
    "text": ("\n", "\n"),
    **dict.fromkeys(("button", "textarea", "label", "svg", "option"), (" ", " ")),
}
_NOTE_REFERENCE = re.compile(r"noteref|footnote-?ref", re.IGNORECASE)
_LONGEST_LABEL = 12


@dataclass(slots=True)
class _Open:
    look: Look
    colours: disguises.Colours
    closing: str = ""
    parts_children: bool = False
    """It lays them out as boxes, so their texts do not run together."""


@dataclass
class _Link:
    """It leads within the document, so it may turn out to be a note's mark."""

    depth: int
    target: str
    is_note: bool
    runs: list[Run]


class Page:
    """The parser's target. It is told of every end tag, even one that the page left out."""

    def __init__(
        self, omissions: Counter[Omitted], titled: bool, linked: Callable[[str], Sequence[css.Rule]]
    ) -> None:
        self.flow = Flow()
        self._omissions, self._titled, self._linked = omissions, titled, linked
        self._cascade = css.Cascade()
        self._css_left = css.LONGEST_SHEET
        self._open = [_Open(Look(), disguises.Colours())]
        self._has_sheets = False
        self._skipped: list[str] = []  # the open tags of what is left out or gathered
        self._uncounted: Omitted | None = None  # until it is seen to hold text
        self._gathered: TreeBuilder | None = None
        self._link: _Link | None = None
        self._notes: dict[str, str] = {}  # the mark of each, by its id
        self._in_invisible_text = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._skipped:
            self._skip(tag, attributes)
            return
        style = self._cascade.enter(tag, attributes)
        outer = self._open[-1]
        self._has_sheets |= tag == "style" or "stylesheet" in attributes.get("rel", "").lower()
        around = disguises.UNKNOWN if self._has_sheets else outer.colours
        colours = disguises.colours_of(tag, attributes, around)
        self._open.append(opened := _Open(look_of(tag, attributes, style, outer.look), colours))
        if kind := left_out_as(tag, attributes, style):
            self._uncounted = None if inserts.is_twin(attributes) else kind
            self._skip(tag, attributes)
        elif inserts.is_read_whole(tag, attributes):
            self._gathered = TreeBuilder()
            self._skip(tag, attributes)
        elif tag in _NO_CONTENT or (tag == "title" and not self._titled):
            self._skip(tag, attributes)
        else:
            self._titled &= tag not in ("title", "svg")  # a drawing's title is only a tooltip
            display = style.get("display", "inline")
            opened.parts_children = "flex" in display or "grid" in display
            if tag in STRUCTURAL:
                self._end_link()
                self.flow.start(tag, attributes, style)
            else:
                is_box = outer.parts_children or display not in ("inline", "contents", "ruby")
                is_placed = tag == "tspan" and ("x" in attributes or "y" in attributes)
                gap = " " if is_box or is_placed else ""
                opening, opened.closing = _EDGES.get(tag, (gap, gap))
                self._add(opening)
            self._attend_to(tag, attributes)

    def end(self, tag: str) -> None:
        if self._skipped:
            self._skipped.pop()
            element = self._gathered.end(tag) if self._gathered else None
            if self._skipped:
                return
            self._gathered = self._uncounted = None
            if element is not None:
                self._read_whole(element)
        else:
            self._add(self._open[-1].closing)
            if self._link and self._link.depth == len(self._open):
                self._end_link()
            self.flow.end(tag)
        self._open.pop()
        self._cascade.leave()

    def data(self, text: str) -> None:
        if self._gathered:
            self._gathered.data(text)
        elif self._skipped:
            if self._uncounted and self._skipped[-1] not in _NO_CONTENT and _WORD.search(text):
                self._omissions[self._uncounted] += 1
                self._uncounted = None
        else:
            text = text if self.flow.preformatted else _SPACE.sub(" ", text)
            shown = symbols.from_font(self._open[-1].look.font, text)
            if unknown := shown.count(symbols.UNKNOWN) - text.count(symbols.UNKNOWN):
                self._omissions[Omitted.CHARACTER] += unknown
            self._add(shown)

    def comment(self, text: str) -> None:
        if text.startswith("[CDATA[") and not self._skipped:  # which is text in a book's XHTML
            self._omissions[Omitted.UNKNOWN] += 1

    def close(self) -> None:
        self._end_link()
        self.flow.close()
        if self.flow.credit.cut_spans:
            self._omissions[Omitted.DAMAGED] += 1

    def _skip(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._skipped.append(tag)
        if self._gathered:
            self._gathered.start(tag, dict(attributes))

    def _add(self, text: str, *, is_mark: bool = False) -> None:
        if not text:
            return
        look = self._open[-1].look
        if text.strip():
            is_invisible = look.is_invisible or look.has_no_size or self._open[-1].colours.blend
            if is_invisible and not self._in_invisible_text:
                self._omissions[Omitted.HIDDEN_TEXT] += 1
            self._in_invisible_text = is_invisible
            text = " " if is_invisible else text
        run = Run(text, None if is_mark else look.script, look.is_struck)
        if self._link:
            self._link.runs.append(run)
        else:
            self.flow.add(run)

    def _attend_to(self, tag: str, attributes: Mapping[str, str]) -> None:
        if not attributes:
            return
        mark = self._notes.pop(attributes.get("id") or attributes.get("name", ""), "")
        if tag == "a" and "#" in (address := attributes.get("href", "")):
            self._end_link()
            roles = " ".join(attributes.get(name, "") for name in ("role", "epub:type", "class"))
            is_note = bool(mark or _NOTE_REFERENCE.search(roles))
            self._link = _Link(
                len(self._open), "" if mark else address.partition("#")[2], is_note, []
            )
        elif mark:
            self.flow.marker = f"{mark} "
        if tag == "link" and attributes.get("rel", "").lower() == "stylesheet":
            if css.is_for_screen(attributes.get("media", "")):
                self._cascade.add(self._linked(attributes.get("href", "")))
        elif has_unknown_numbers(tag, attributes):
            self._omissions[Omitted.UNKNOWN] += 1
        text = inserts.text_of(tag, attributes, self._omissions, in_cell=self.flow.in_cell)
        self._add(text)

    def _end_link(self) -> None:
        if not (link := self._link):
            return
        self._link, runs = None, link.runs
        label = "".join(run.text for run in runs).strip().strip("[]()")
        is_raised = all(run.script is Script.RAISED for run in runs if run.text.strip())
        if (link.is_note or is_raised) and _WORD.search(label) and len(label) <= _LONGEST_LABEL:
            mark = marks.note_mark(label)
            if link.target:
                self._notes[link.target] = mark
            runs = [Run(mark if link.target else f"{mark} ", None, runs[0].is_struck)]
        for run in runs:
            self.flow.add(run)

    def _read_whole(self, element: Element) -> None:
        if element.tag != "style":
            self._add(inserts.text_of_whole(element, self._omissions), is_mark=True)
        elif css.is_for_screen(element.get("media", "")):
            sheet = (element.text or "")[: self._css_left]
            self._css_left -= len(sheet)
            self._cascade.add(css.rules_of(re.sub(r"<!\[CDATA\[|]]>", "", sheet)))
