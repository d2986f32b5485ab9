"""Walks the body of an RTF file, or a note, header or text box in it, and gives Word's blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from retrieval.reading.formats.package import Element, attribute
from retrieval.reading.formats.rtf import forms, objects
from retrieval.reading.formats.rtf.elements import add
from retrieval.reading.formats.rtf.formatting import CHARACTER_WORDS, PARAGRAPH_WORDS, Characters
from retrieval.reading.formats.rtf.groups import Group, Item, Text, Word
from retrieval.reading.formats.rtf.header import SETTINGS, TABLES, Header
from retrieval.reading.formats.rtf.paragraph import MATHS_WORDS, Draft, State
from retrieval.reading.formats.rtf.tables import ROW_WORDS, Blocks, Layout
from retrieval.reading.formats.rtf.vocabulary import (
    MARGINS,
    PARAGRAPH_ENDS,
    SIGNS,
    TRANSPARENT,
    WITHOUT_CONTENT,
)
from retrieval.reading.formats.word.lists import bullet
from retrieval.reading.formats.word.styles import child
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source
from retrieval.reading.symbols import from_font


@dataclass
class Asides:
    """What stands within the text, and is read after it."""

    notes: list[Element] = field(default_factory=list)
    comments: list[Element] = field(default_factory=list)
    margins: list[tuple[Element, str]] = field(default_factory=list)
    """Each header or footer, with the setting that it needs to be shown, if any."""


class Flow:
    def __init__(self, source: Source, header: Header, asides: Asides, is_body: bool) -> None:
        self._source, self._header, self._asides = source, header, asides
        self._blocks = Blocks(is_streamed=is_body)
        self._draft = Draft(header)
        self._layout = Layout()
        self._to_skip = 0
        self._field: Element | None = None
        self._author = ""
        self._is_numbered = False
        """The next note."""
        self._is_endnote = False

    def read(self, group: Group, state: State) -> Iterator[Element]:
        yield from self._walk(group, state)
        if not self._draft.is_empty():
            self._end_paragraph(self._draft.state, "par")
        self._blocks.close()
        yield from self._blocks.ready

    def _walk(self, group: Group, state: State) -> Iterator[Element]:
        for item in group:
            if isinstance(item, Group):
                self._to_skip = 0
                yield from self._group(item, state)
                self._to_skip = 0
            else:
                state = self._take(item, state)
            if self._blocks.ready:
                ready, self._blocks.ready = self._blocks.ready, []
                for block in ready:
                    yield block
                    if block.tag == "tr":
                        block.getparent().remove(block)

    def _take(self, item: Item, state: State) -> State:
        if isinstance(item, Text):
            content = item.unescaped()
            content, self._to_skip = content[self._to_skip :], max(self._to_skip - len(content), 0)
            codec = self._header.codec(state.characters.font_in_use())
            if content:
                self._draft.write(content.decode(codec, "replace"), state)
        elif self._to_skip and isinstance(item, Word) and item.name in SIGNS:
            self._to_skip -= 1
        elif isinstance(item, Word):
            self._to_skip = 0
            return self._word(item, state)
        return state

    def _word(self, word: Word, state: State) -> State:
        name, value = word
        if name in CHARACTER_WORDS:
            return state._replace(characters=state.characters.after(word))
        if name in PARAGRAPH_WORDS:
            return state._replace(paragraphs=state.paragraphs.after(word))
        if name == "uc":
            return state._replace(fallback=max(value or 0, 0))
        if name in MATHS_WORDS:
            return state._replace(maths_words=state.maths_words | {word})
        if name in _ACTIONS:
            self._act(word, state)
        return state

    def _act(self, word: Word, state: State) -> None:
        name, value = word
        if name == "u":
            self._draft.write(chr((value or 0) % 0x10000), state)
            self._to_skip = state.fallback
        elif name in SIGNS:
            self._draft.write(SIGNS[name], state)
        elif name in PARAGRAPH_ENDS and not state.in_code and state.maths is None:
            self._end_paragraph(state, name)
        elif name in ROW_WORDS:
            self._layout = self._layout.after(word)
        elif name in ("row", "nestrow"):
            depth = _depth(state, name)
            if not self._draft.is_empty():
                self._blocks.add(self._take_paragraph(state), depth)
            self._blocks.end_row(depth, self._layout)
        elif name in SETTINGS:
            self._header.set(name, value or 0)
        self._is_numbered |= name == "chftn"
        self._is_endnote |= name == "ftnalt"

    def _take_paragraph(self, state: State, ends_section: bool = False) -> Element:
        draft, self._draft = self._draft, Draft(self._header)
        return draft.finish(state, ends_section)

    def _end_paragraph(self, state: State, end: str) -> None:
        depth = _depth(state, end)
        self._blocks.add(self._take_paragraph(state, end == "sect"), depth)
        if end == "sect":
            self._header.end_section()
        if end in ("cell", "nestcell"):
            self._blocks.end_cell(depth)

    def _group(self, group: Group, state: State) -> Iterator[Element]:
        name = group.name
        if name in WITHOUT_CONTENT:
            return
        if name == "field":
            self._field = self._draft.add("fldChar", state, fldCharType="begin")
            yield from self._walk(group, state)
            self._draft.add("fldChar", state, fldCharType="end")
        elif name == "fldinst":
            yield from self._walk(group, state._replace(in_code=True))
            self._draft.add("fldChar", state, fldCharType="separate")
        elif name == "upr":  # the same twice, first without Unicode
            for each in group:
                if isinstance(each, Group) and each.name == "ud":
                    yield from self._walk(each, state)
        elif name == "nesttableprops":
            outer, self._layout = self._layout, Layout()
            yield from self._walk(group, state)
            self._layout = outer
        elif _is_maths(name, state):
            yield from self._walk(
                group, state._replace(maths=self._draft.add_maths(name[1:], state))
            )
        elif self._aside(group, state):
            return
        elif name in TRANSPARENT or not group.is_optional:
            yield from self._walk(group, state)
        elif group.text().strip():
            self._source.omit(Omitted.UNKNOWN)

    def _aside(self, group: Group, state: State) -> bool:
        """Reads a group that is no part of the running text, if this is one."""
        name, codec = group.name, self._header.codec(state.characters.font_in_use())
        if name in TABLES:
            self._header.read(group)
        elif name in objects.NAMES:
            drawing = self._draft.add("drawing", state)
            objects.translate(group, drawing, lambda each: self._story(each, state)[0], codec)
        elif name in ("listtext", "pntext"):
            self._label(group, state)
        elif name == "footnote":
            self._note(group, state)
        elif name == "atnauthor":
            self._author = group.text(codec).strip()
        elif name == "annotation":
            comment = add(None, "comment", id=len(self._asides.comments), author=self._author)
            self._draft.add("commentReference", state, id=len(self._asides.comments))
            self._asides.comments.append(comment)
            comment.extend(self._story(group, state)[0])
        elif name in MARGINS:
            self._asides.margins.append((margin := add(None, "hdr"), MARGINS[name]))
            margin.extend(self._story(group, state)[0])
        elif name == "formfield":
            forms.translate(group, self._field, codec)
        else:
            return False
        return True

    def _story(self, group: Group, state: State) -> tuple[list[Element], bool]:
        """Its blocks, and whether it says that it is an endnote."""
        flow = Flow(self._source, self._header, self._asides, is_body=False)
        fresh = State(Characters(state.characters.font), fallback=state.fallback)
        return list(flow.read(group, fresh)), flow._is_endnote

    def _note(self, group: Group, state: State) -> None:
        content, is_endnote = self._story(group, state)
        kind, key = "endnote" if is_endnote else "footnote", len(self._asides.notes)
        self._asides.notes.append(note := add(None, kind, id=key))
        note.extend(content)
        self._draft.add_reference(kind, key, state, self._is_numbered)
        self._is_numbered = False

    def _label(self, group: Group, state: State) -> None:
        """The number or bullet of a list's item, as the program that wrote the file drew it."""
        label = "".join(
            from_font(attribute(child(run, "rPr/rFonts"), "ascii"), run.findtext("t", ""))
            for block in self._story(group, state)[0]
            for run in block.iter("r")
            if child(run, "rPr/vanish") is None
        ).strip()
        if len(label) == 1 and (label == "o" or not label.isalnum()):
            label = bullet(label)
        self._draft.label = f"{label} "


_ACTIONS = {
    "u",
    "row",
    "nestrow",
    "chftn",
    "ftnalt",
    *SIGNS,
    *PARAGRAPH_ENDS,
    *ROW_WORDS,
    *SETTINGS,
}


def _depth(state: State, end: str) -> int:
    if end in ("cell", "row"):
        return 1
    return max(state.paragraphs.depth, 2 if end.startswith("nest") else 0)


def _is_maths(name: str, state: State) -> bool:
    if state.maths is None:
        return name in ("moMath", "moMathPara")
    if name == "mr":  # a matrix's row, or else a run
        return bool(state.maths.tag == "m")
    return name.startswith("m") and name not in ("mvf", "mvt", *MATHS_WORDS)
