"""Gathers the text of an RTF paragraph into the runs of a Word paragraph."""

from typing import NamedTuple

from retrieval.reading.formats.package import Element, name_of
from retrieval.reading.formats.rtf.elements import add, storable
from retrieval.reading.formats.rtf.formatting import Characters, Paragraphs
from retrieval.reading.formats.rtf.header import Header

_ALPHABETS = dict(enumerate(("script", "fraktur", "double-struck", "sans-serif", "monospace"), 1))
_LONGEST_MARK = 4

MATHS_WORDS = ("mnor", "msty", "mscr")


class State(NamedTuple):
    characters: Characters = Characters()
    paragraphs: Paragraphs = Paragraphs()
    fallback: int = 1
    """How many characters follow each Unicode one, for readers that do not know it."""
    in_code: bool = False
    """Of a field."""
    maths: Element | None = None
    """The part of an equation that text goes to."""
    maths_words: frozenset[tuple[str, int | None]] = frozenset()


class Draft:
    def __init__(self, header: Header) -> None:
        self.label = ""
        self.state = State()
        """Of the last thing that was added."""
        self._header = header
        self._element = add(None, "p")
        self._text: list[str] = []

    def is_empty(self) -> bool:
        return not self._text and next(iter(self._element), None) is None

    def write(self, text: str, state: State) -> None:
        if state is not self.state and state._replace(fallback=self.state.fallback) != self.state:
            self._flush()
        self.state = state
        if not state.characters.has_moved:
            self._text.append(text)

    def add(self, path: str, state: State, **attributes: object) -> Element:
        """Something that is not text, in a run of its own."""
        self._flush()
        self.state = state
        run = add(None if state.characters.has_moved else self._element, "r")
        state.characters.write(run)
        return add(run, path, **attributes)

    def add_maths(self, name: str, state: State) -> Element:
        self._flush()
        self.state = state
        return add(self._element if state.maths is None else state.maths, name)

    def add_reference(self, kind: str, key: int, state: State, is_numbered: bool) -> None:
        """A note that is not numbered has for its mark the raised text before it."""
        self._flush()
        last = next(reversed(self._element), None)
        reference = self.add(f"{kind}Reference", state, id=key)
        if is_numbered or last is None or last.find("rPr/vertAlign") is None:
            return
        if 0 < len(last.findtext("t", "")) <= _LONGEST_MARK:
            reference.set("{w}customMarkFollows", "1")
            self._element.append(last)

    def finish(self, state: State, ends_section: bool = False) -> Element:
        self._flush()
        # Like a number that Word counts, it goes with the paragraph's mark.
        if self.label and not (state.characters.is_hidden or state.characters.has_moved):
            self._element.insert(0, label := add(None, "r"))
            Characters(is_deleted=state.characters.is_deleted).write(label)
            add(label, "t").text = self.label
        properties = state.paragraphs.write(self._element, bool(self.label))
        state.characters.write(properties)
        if ends_section:
            add(properties, "sectPr")
        return self._element

    def _flush(self) -> None:
        if not self._text:
            return
        text, state, self._text = storable("".join(self._text)), self.state, []
        maths = state.maths
        if maths is not None and _is_setting(maths):
            maths.set("{w}val", text.strip())
            return
        run = add(self._element if maths is None else maths, "r")
        state.characters.write(run, self._header.symbol_font(state.characters.font_in_use()))
        if state.maths_words:
            _write_maths(dict(state.maths_words), run[0] if len(run) else add(run, "rPr"))
        add(run, "instrText" if state.in_code else "t").text = text


def _is_setting(maths: Element) -> bool:
    return name_of(maths.getparent()).endswith("Pr")


def _write_maths(words: dict[str, int | None], properties: Element) -> None:
    if "mnor" in words:
        add(properties, "nor")
    if words.get("msty") == 0:
        add(properties, "sty", val="p")
    if alphabet := _ALPHABETS.get(words.get("mscr") or 0):
        add(properties, "scr", val=alphabet)
