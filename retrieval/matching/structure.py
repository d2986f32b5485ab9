"""The strict check on two wordings: they may differ in one place, by a few ordinary words.

Whether those words matter takes an understanding of the language, which is the judge's part.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, takewhile

from retrieval.matching.form import parts

LONGEST = 100
"""In characters. In a longer text, one word is lost on the embedder and on the judge."""

_MOST_CHANGED = 4
_STEM = _SHORT = 4  # letters
_ALIKE = 0.6  # of two words' letters
_UNSPACED = frozenset({"CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"})
_COMMAS = (",", "，", "、", "،")
_PIECE = re.compile(r"[¿¡]|[^ ¿¡]+?(?=[,،]?(?: |\Z))|[,،]")


def difference(one: str, other: str) -> str | None:
    """The first respect in which their structure differs, if there is one."""
    if max(len(one), len(other)) > LONGEST:
        return "length"
    a, b = _tokens(one), _tokens(other)
    dropped, added, beside = _changed(a, b)
    changed = [*dropped, *added]
    words = [token for token in changed if token not in _COMMAS]
    # A comma may only set off a greeting or a "please".
    is_at_an_end = a[: len(b)] == b[: len(a)] or a[-len(b) :] == b[-len(a) :]
    if {*map(str.lower, dropped)} & {*map(str.lower, added)}:
        return "order or case"
    if not all(map(_is_word, words)) or (words != changed and not (words and is_at_an_end)):
        return "numbers and symbols"
    if changed and any(sign.isdigit() for token in beside for sign in token):
        return "units"
    if any(word != word.lower() for word in words):
        return "names"
    if _scripts(a) != _scripts(b):
        return "script"
    if max(len(dropped), len(added)) > _MOST_CHANGED or len(a) - len(dropped) < 2:
        return "too many words"
    return _grammar(dropped, added) if dropped and added else None


def _tokens(question: str) -> list[str]:
    """Words, and whatever else stands between spaces. What touches a bracket belongs to it."""
    before, verbatim, after = parts(question)
    tokens = _split(before)
    if verbatim:
        head = tokens.pop() if tokens and not before.endswith(" ") else ""
        rest = _split(after)
        tail = rest.pop(0) if rest and not after.startswith(" ") else ""
        tokens += [head + verbatim + tail, *rest]
    return tokens


def _split(text: str) -> list[str]:
    return [token for piece in _PIECE.findall(text) for token in _unjoined(piece)]


def _unjoined(piece: str) -> Iterator[str]:
    """In a script without spaces, each character stands for a word."""
    for is_unspaced, run in groupby(piece, lambda sign: _script(sign) in _UNSPACED):
        text = "".join(run)
        yield from text if is_unspaced else [text]


def _changed(a: Sequence[str], b: Sequence[str]) -> tuple[Sequence[str], ...]:
    """What is left of each without the start and the end that they share, and its neighbours."""
    start = _shared_start(a, b)
    end = _shared_start(a[start:][::-1], b[start:][::-1])
    beside = [*a[:start][-1:], *a[len(a) - end :][:1]]
    return a[start : len(a) - end], b[start : len(b) - end], beside


def _shared_start(a: Sequence[str], b: Sequence[str]) -> int:
    return sum(takewhile(bool, (x == y for x, y in zip(a, b, strict=False))))


def _is_word(token: str) -> bool:
    """A lone Latin or Greek letter may be a variable, and some characters are numerals."""
    letters = token.replace("'", "")
    if len(letters) == 1 and _script(letters) in ("LATIN", "GREEK"):
        return False
    return all(unicodedata.category(sign)[0] in "LM" and not sign.isnumeric() for sign in letters)


def _script(sign: str) -> str:
    return unicodedata.name(sign, "").partition(" ")[0]


def _scripts(tokens: Sequence[str]) -> set[str]:
    return {_script(sign) for token in tokens for sign in token if sign.isalpha()}


def _grammar(dropped: Sequence[str], added: Sequence[str]) -> str | None:
    """Languages mark person, time, direction and negation with short words and parts of words.
    Both the embedder and a small judge overlook an exchange of those.
    """
    shorter = dropped if len(dropped) < len(added) else added
    if abs(len(dropped) - len(added)) == 1 and "'" in "".join(shorter):
        return None  # a contraction, written out
    if _scripts([*dropped, *added]) <= _UNSPACED:
        return "small words" if len(dropped) == len(added) == 1 else None
    these, those = ([unicodedata.normalize("NFD", w) for w in each] for each in (dropped, added))
    if any(_are_alike(*sorted((x, y))) for x in these for y in those):
        return "form of a word"
    return "small words" if max(map(len, [*these, *those])) <= _SHORT else None


def _are_alike(one: str, other: str) -> bool:
    if one in other or other in one or one[:_STEM] == other[:_STEM]:
        return True
    return SequenceMatcher(None, one, other).ratio() >= _ALIKE
