"""The text of one paragraph."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby

from retrieval.reading import marks
from retrieval.reading.formats.equations import omml
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.formats.word import fields
from retrieval.reading.formats.word.content import Document, Within, holds_text, unwrapped
from retrieval.reading.formats.word.styles import OFF, Look, child
from retrieval.reading.marks import Run, Script
from retrieval.reading.omissions import Omitted
from retrieval.reading.symbols import UNKNOWN, from_font

_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_OBJECTS = ("drawing", "pict", "object", "contentPart")
_REFERENCES = {f"{kind}Reference": kind for kind in ("footnote", "endnote", "comment")}
_UNREAD = re.compile(f"[\uf021-\uf0ff{UNKNOWN}]")  # the first are codes of some symbol font
_LEAST_RISE = 3  # half points; less only evens out a line
_LONGEST_SCRIPT = 20  # characters; more text that is moved up or down is a matter of layout


@dataclass(frozen=True, slots=True)
class _Span:
    run: Run
    rise: float | None
    """None for a mark or an equation, which is never a superscript."""
    is_placeholder: bool


@dataclass
class _Field:
    form: Element | None
    start: int
    """How many spans come before it."""
    code: list[str] = field(default_factory=list)
    in_code: bool = True
    is_drawn: bool = False

    def add(self, element: Element, look: Look) -> None:
        """The code of an equation is shown, so there its font counts."""
        text = _symbol(element) if name_of(element) == "sym" else element.text or ""
        if self.code and self.code[0].lstrip()[:2].upper() == "EQ":
            text = look.shown(text)
        if self.code or text.strip():
            self.code.append(text)


class Line:
    def __init__(
        self, document: Document, content: Iterable[Element], style: str, within: Within
    ) -> None:
        self.objects: list[tuple[Element, Within]] = []
        self._document = document
        self._style = style
        self._spans: list[_Span] = []
        # A result needs no state, so a field that goes on in the next paragraph is forgotten.
        self._fields: list[_Field] = []
        self._muting = 0
        """How many of those show nothing at this point."""
        self._is_hiding = False
        self._unmarked: tuple[str, str] | None = None
        """A note whose mark is the text that comes next."""
        self._read(content, within)
        if self._unmarked:
            self._add_mark(*self._unmarked, within)

    def runs(self) -> list[Run]:
        rises = (span.rise for span in self._spans if span.run.text.strip())
        line = min((rise for rise in rises if rise is not None), key=abs, default=0)
        runs = []
        for is_placeholder, spans in groupby(self._spans, lambda span: span.is_placeholder):
            own = [
                run
                for rise, alike in groupby(spans, lambda span: span.rise)
                for run in _shifted([span.run for span in alike], (rise or line) - line)
            ]
            is_prompt = is_placeholder and any(run.text.strip() for run in own)
            runs += [Run("[placeholder: "), *own, Run("]")] if is_prompt else own
        return runs

    def _read(self, elements: Iterable[Element], around: Within) -> None:
        for element, within in unwrapped(elements, around):
            match name_of(element):
                case "r":
                    self._run(element, within)
                case "fldSimple":
                    self._simple_field(element, within)
                case "oMathPara":
                    for each in element.iter("{*}oMath"):
                        self._add("\n", within)
                        self._equation(each, within)
                    self._add("\n", within)
                case "oMath":
                    self._equation(element, within)
                case "p":  # against the rules, but Word shows it
                    self._add("\n", within)
                    self._read(element, within)
                case "tbl" | "altChunk" | "subDoc" | "contentPart":
                    self.objects.append((element, within))
                case "br":
                    self._add("\n", within)
                case _:
                    self._document.pass_over(element)

    def _look(self, run: Element, within: Within) -> Look:
        return self._document.styles.look(child(run, "rPr"), self._style, within.place)

    def _run(self, run: Element, around: Within) -> None:
        look = self._look(run, around)
        within = replace(around, is_deleted=True) if look.is_struck else around
        for element, _ in unwrapped(run, within):
            name = name_of(element)
            if name == "rPr":
                continue
            if name == "fldChar":
                self._field_character(element, look, within)
            elif name in ("instrText", "delInstrText") or self._muting:
                if self._fields and self._fields[-1].in_code:
                    self._fields[-1].add(element, look)
            # Early versions of Word hide the mark of every comment.
            elif look.is_hidden and (name != "commentReference" or self._is_hiding):
                self._hide(element)
            else:
                self._show(element, name, look, within)

    def _show(self, element: Element, name: str, look: Look, within: Within) -> None:
        if name in ("t", "delText"):
            self._add(look.shown(element.text or ""), within, look)
        elif name in ("sym", "symEx"):
            self._add(_symbol(element), within, look)
        elif name in _SIGNS:
            self._add(_SIGNS[name], within, look if name == "noBreakHyphen" else None)
        elif name in _REFERENCES:
            note = _REFERENCES[name], attribute(element, "id") or ""
            if attribute(element, "customMarkFollows") in (None, *OFF):
                self._add_mark(*note, within)
            else:
                self._unmarked = note
        elif name in _OBJECTS:
            self.objects.append((element, within))
        elif name == "ruby":
            self._read(element.iterfind("{*}rubyBase/*"), within)
            self._add("(", within)
            self._read(element.iterfind("{*}rt/*"), within)
            self._add(")", within)
        elif name in ("r", "oMath", "oMathPara"):
            self._read([element], within)
        else:
            self._document.pass_over(element)

    def _hide(self, element: Element) -> None:
        name = name_of(element)
        if name in _REFERENCES:
            self._document.notes.hidden.add((_REFERENCES[name], attribute(element, "id") or ""))
        elif name in ("sym", *_OBJECTS) or holds_text(element):
            self._count_hidden()

    def _count_hidden(self) -> None:
        if not self._is_hiding:
            self._document.source.omit(Omitted.HIDDEN_TEXT)
        self._is_hiding = True

    def _add(self, text: str, within: Within, look: Look | None = None) -> None:
        text, unread = _UNREAD.subn(UNKNOWN, text.replace("\uf020", " "))
        if unread:
            self._document.source.omit(Omitted.CHARACTER, unread)
        if text.strip():
            self._is_hiding = False
            if note := self._unmarked:
                self._unmarked = None
                label, space, rest = text.lstrip().partition(" ")
                self._add(self._document.notes.mark(*note, label), within)
                text = space + rest
        run = Run(text, look.script if look else None, within.is_deleted)
        self._spans.append(_Span(run, look.rise if look else None, within.is_placeholder))

    def _add_mark(self, kind: str, key: str, within: Within) -> None:
        self._unmarked = None
        # The notes that stay are numbered as they will be once the deletion is accepted.
        label = f"deleted {kind}" if within.is_deleted and kind != "comment" else ""
        self._add(self._document.notes.mark(kind, key, label), within)

    def _equation(self, equation: Element, within: Within) -> None:
        for run in list(equation.iter("{*}r")):
            own = next(reversed(run.findall("{*}rPr")), None)  # Word's follow those of the maths
            if self._document.styles.look(own, self._style, within.place).is_hidden:
                self._count_hidden()
                run.clear()
        if holds_text(equation) and not self._muting:
            self._add(marks.equation(omml.latex(equation)), within)

    def _simple_field(self, element: Element, within: Within) -> None:
        code, start = attribute(element, "instr") or "", len(self._spans)
        if holds_text(element) or not (shown := fields.drawn(code, None)):
            self._read(element, within)
        else:
            self._add(shown, within)
        self._count_unstored(code, start)

    def _count_unstored(self, code: str, start: int) -> None:
        if fields.is_counter(code) and len(self._spans) == start:
            self._document.source.omit(Omitted.NUMBERING)

    def _field_character(self, element: Element, look: Look, within: Within) -> None:
        kind = attribute(element, "fldCharType")
        if kind == "begin":
            self._fields.append(_Field(child(element, "ffData"), len(self._spans)))
            self._muting += 1
            return
        if not self._fields:
            return
        last = self._fields[-1]
        if last.in_code:
            shown = fields.drawn("".join(last.code), last.form)
            last.in_code, last.is_drawn = False, shown is not None
            if shown and self._muting == 1:
                self._count_hidden() if look.is_hidden else self._add(shown, within, look)
            self._muting -= not last.is_drawn
        if kind == "end":
            self._muting -= self._fields.pop().is_drawn
            self._count_unstored("".join(last.code), last.start)


def _symbol(element: Element) -> str:
    code = attribute(element, "char") or ""
    if not re.fullmatch("0*[0-9a-fA-F]{1,5}", code):
        return UNKNOWN
    return from_font(attribute(element, "font"), chr(int(code, 16)))


def _shifted(runs: list[Run], rise: float) -> list[Run]:
    if abs(rise) < _LEAST_RISE or sum(len(run.text) for run in runs) > _LONGEST_SCRIPT:
        return runs
    script = Script.RAISED if rise > 0 else Script.LOWERED
    return [replace(run, script=run.script or script) for run in runs]
