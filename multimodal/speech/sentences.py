"""The sentences of a reply in Markdown, as it is written: without code, reasoning or markup."""

import re
import unicodedata
from collections.abc import Iterator

import regex
from markdown_it import MarkdownIt

_INLINE = MarkdownIt("commonmark").enable("strikethrough")

_NESTING = re.compile(r"(?:[ \t]*(?:>|(?:[-*+•]|\d{1,3}[.)])[ \t]+(?:\[[ xX]\] )?))*[ \t]*")
_HEADING = re.compile(r"#{1,6}(?:[ \t]+|$)")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_ASIDES = {"<think>": "</think>", "$$": "$$", "\\[": "\\]"}  # what opens each, and what closes it
_DEFINITION = re.compile(r"\[[^\]]+\]:\s")
_STOP = regex.compile(r"""[\p{Sentence_Terminal}…]+["'”’)*_]*(?=\s)|[。！？]""")
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|Mt|vs|cf|approx|Fig|[A-HJ-Z])|\b\w\.\w)\.\Z"
)
_MATHS = re.compile(r"\$\$[^$]+\$\$|\$(?=\S)[^$]*[^\s$]\$(?!\d)|\\\(.{1,500}?\\\)")
_TO_THE = " to the power of "
_POWER = re.compile(r"(?<=[\w)]) ?\^ ?(?=[-\w(])")
_SPELLED = {
    r"\\frac\{([^{}]*)\}\{([^{}]*)\}": r"\1/\2",
    r"\^\{?2\}?(?!\d)": "²",
    r"\^(?!\{?\\circ)": _TO_THE,
    r"\\(?:times|cdot)": "×",
    r"\\(?:text\w*|math\w+|left|right)|\\[()]|[$\\{}^_]": " ",
}
_UNSPOKEN = re.compile(r"\[\^?\d+(?:[,–-] ?\d+)*\]|(?<!\w)#+(?!\w)|`+|~~|(?<!\d )\*+(?! ?\d)")
_ADDRESS = re.compile(r"\bhttps?://(?:www\.)?([\w-]+(?:\.[\w-]+)*)(?:[/:?#]\S*[^\s.,;:!?)])?/?")
_LONGEST_LINE = 2000  # characters that may wait for a sentence's end


class SentenceSplitter:
    """What comes out does not depend on how the text was divided on its way in."""

    def __init__(self) -> None:
        self._unread = ""
        self._in_paragraph = False  # `_unread` is the rest of a line of prose
        self._in_list = False
        self._after_text = False
        self._fence = ""
        self._closer = ""

    def feed(self, text: str) -> list[str]:
        """Returns the sentences that are now whole."""
        *lines, self._unread = (self._unread + text.replace("\r", "")).split("\n")
        found = [sentence for line in lines for sentence in self._line(line)]
        if not self._in_paragraph and self._has_begun_as_prose(self._unread):
            self._unread, self._in_paragraph = self._words(self._unread), True
        if self._in_paragraph:
            sentences, self._unread = _split(self._unread)
            found += sentences
        return list(filter(None, map(_spoken, found)))

    def finish(self) -> list[str]:
        return self.feed("\n")

    def _has_begun_as_prose(self, line: str) -> bool:
        if self._fence or self._closer or self._is_indented_code(line):
            return False
        return bool(re.match(r"""(?:#{1,6} )?[*_"“¿¡(]*[^\W_]\D.""", _inside(line)))

    def _line(self, line: str) -> Iterator[str]:
        if not self._in_paragraph:
            line = self._outside_blocks(line)
        self._in_paragraph = False
        sentences, rest = _split(line + " ")
        yield from (*sentences, rest)

    def _outside_blocks(self, line: str) -> str:
        if not self._fence:
            line = self._after_asides(line)
        inside = _inside(line)
        if self._fence:
            if inside.startswith(self._fence) and not inside.strip(self._fence[0] + " \t"):
                self._fence = ""
        elif fence := _FENCE.match(inside):
            self._fence = fence[0]
        elif not inside:
            self._after_text = False
        elif not (self._is_indented_code(line) or _DEFINITION.match(inside)):
            return self._words(line)
        return ""

    def _after_asides(self, line: str) -> str:
        while True:
            if self._closer:
                _, closed, rest = line.partition(self._closer)
                if not closed:
                    return ""
                line, self._closer = rest.lstrip(), ""
            inside = _inside(line)
            if not (opener := next(filter(inside.startswith, _ASIDES), None)):
                return line
            line, self._closer = inside.removeprefix(opener), _ASIDES[opener]

    def _is_indented_code(self, line: str) -> bool:
        return line.startswith(("    ", "\t")) and not (self._in_list or self._after_text)

    def _words(self, line: str) -> str:
        inside = _inside(line)
        is_item = bool(line[: len(line) - len(inside)].strip("> \t"))
        self._in_list = is_item or (self._in_list and line[0] in " \t")
        self._after_text = not (heading := _HEADING.match(inside))
        if inside.startswith("|"):
            return ", ".join(filter(None, (cell.strip() for cell in inside.split("|"))))
        return inside[heading.end() :] if heading else inside


def _inside(line: str) -> str:
    """Without the marks of the quotes and lists that it is in."""
    return _NESTING.sub("", line, count=1)


def _split(text: str) -> tuple[list[str], str]:
    """Whole sentences, and the rest."""
    sentences, start = list[str](), 0
    while True:
        ends = (stop.end() for stop in _STOP.finditer(text, start, start + _LONGEST_LINE))
        end = next((end for end in ends if _is_whole(text[start:end])), None)
        if end is None and len(text) - start <= _LONGEST_LINE:
            return sentences, text[start:]
        end = end or text.rfind(" ", start + 1, start + _LONGEST_LINE) + 1 or start + _LONGEST_LINE
        sentences.append(text[start:end])
        start = end


def _is_whole(sentence: str) -> bool:
    in_markup = sentence.count("`") % 2 or sentence.count("[") > sentence.count("]")
    return not (in_markup or _ABBREVIATION.search(sentence[-10:]))


def _spoken(sentence: str) -> str:
    sentence = _MATHS.sub(lambda maths: _spelled(maths[0]), sentence.strip())
    text = "".join(
        token.content if token.type in ("text", "code_inline") else " " * (token.nesting == 0)
        for token in _INLINE.parseInline(sentence)[0].children or ()
    )
    text = _UNSPOKEN.sub("", _ADDRESS.sub(r"\1", text)).replace("_", " ")
    text = _POWER.sub(_TO_THE, text)  # Dropping the sign would make 210 of 2^10.
    text = "".join(c for c in text if c == "°" or unicodedata.category(c) not in ("So", "Sk"))
    text = re.sub(r" (?=[.,;:!?])", "", " ".join(text.replace("\ufe0f", "").split()))
    return text if any(map(str.isalnum, text)) else ""


def _spelled(maths: str) -> str:
    for notation, words in _SPELLED.items():
        maths = re.sub(notation, words, maths)
    return maths
