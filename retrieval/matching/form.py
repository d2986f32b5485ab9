"""What makes two texts the same question: all but a few habits of typing."""

import re
import unicodedata

_LETTER = r"[^\W\d_]"
_APOSTROPHE = re.compile(rf"(?<={_LETTER})['’](?={_LETTER})")
# Only after a word: "$?" is a variable, and the point in "git add ." a folder. "!" may be a
# factorial or a macro.
_CLOSING_MARK = re.compile(r"(?<=[^\x00-/:-@\[-`{-~])(?:\s?[?？؟]|[.。।])\Z")
# Not the "Mg" of "Mg to g", the "None" of "None == 0", or the "Print" of "Print(x)".
_FIRST_WORD = re.compile(rf"[¿¡]?{_LETTER}(?:['-]?{_LETTER}){{2,}}(?=,? +\w)")
_MATERIAL = re.compile(r":\s|：|\n|\A\s")  # what follows is text or code to work on


def is_same_text(one: str, other: str) -> bool:
    return plain(one) == plain(other)


def plain(question: str) -> str:
    """Without the first capital, a closing mark, extra spaces and the curl of an apostrophe."""
    return "".join(parts(question))


def parts(question: str) -> tuple[str, str, str]:
    """The middle one is as it was typed: from the first quotation mark or bracket to the last,
    and all that follows a colon or a line break."""
    text = unicodedata.normalize("NFC", question).replace("\r\n", "\n").rstrip().lstrip("\n")
    if "\n" not in text and not text.startswith(("  ", "\t")):  # one space is no indentation
        text = text.lstrip()
    masked = _APOSTROPHE.sub("_", text)
    edges = [place for place, sign in enumerate(masked) if _encloses(sign)]
    if material := _MATERIAL.search(text):
        edges += [material.start(), len(text) - 1]
    start, end = (min(edges), max(edges) + 1) if edges else (len(text), len(text))
    before, after = (_tidied(part) for part in (text[:start], text[end:]))
    first = _FIRST_WORD.match(before)
    if first and not any(map(str.isupper, first[0].lstrip("¿¡")[1:])):
        before = first[0].lower() + before[first.end() :]
    if not edges:
        return _CLOSING_MARK.sub("", before), "", ""
    return before, text[start:end], _CLOSING_MARK.sub("", after)


def _tidied(text: str) -> str:
    return re.sub(" +", " ", _APOSTROPHE.sub("'", text))


def _encloses(sign: str) -> bool:
    return sign in "\"'`＂＇" or unicodedata.category(sign) in ("Ps", "Pe", "Pi", "Pf")
