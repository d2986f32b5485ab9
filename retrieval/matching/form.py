"""What two questions must share as they were typed, in any language: all but some plain words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from retrieval.terms import stem

_LETTER = r"[^\W\d_]"
_WITH_APOSTROPHE = re.compile(rf"(?<!{_LETTER}){_LETTER}+(?:['’]{_LETTER}+)+")
# "5!" is a factorial, and the point in "git add ." is a folder.
_CLOSING_MARK = re.compile(
    rf"(?:\s?[?？؟]!?|(?<=[^\s.])[.。।]|(?<={_LETTER}{{2}})(?:\s?[!！?？]{{1,3}}|\.{{3}}|…))\Z"
)
# Not the "X" of "X = 1", or the "P" of "Print(x)".
_FIRST_WORD = re.compile(
    rf"[¿¡]?(?:{_LETTER}(?:['’-]?{_LETTER})+(?=[,.:!?]?(?:\s|$))|{_LETTER}(?= {_LETTER}))"
)
_PAUSES = ",;:.?!"


@dataclass(frozen=True)
class _Token:
    text: str
    key: str  # what it shares with another spelling of the same word
    is_word: bool = False
    is_first: bool = False  # so the case of its first letter says nothing
    is_pause: bool = False  # punctuation at the end of a word


def plain(question: str) -> str:
    """Without what does not count: the first capital, a closing mark, apostrophes inside words,
    and extra spaces. Quoted text, brackets and further lines stay as they are."""
    before, verbatim, after = _parts(question)
    before, after = (re.sub(" +", " ", _apostrophes_as("", part)) for part in (before, after))
    return before + verbatim + after


def form_difference(one: str, other: str) -> str | None:
    """The first respect in which their forms differ, if there is one."""
    a, b = _tokens(one), _tokens(other)
    shared = {token.key for token in a if not token.is_pause} & {token.key for token in b}
    if _literals(a, shared) != _literals(b, shared):
        return "numbers and symbols"
    if not _same_case(a, b):
        return "case"
    fewer, more = sorted((_order(a, shared), _order(b, shared)), key=len)
    rest = iter(more)
    if not all(key in rest for key in fewer):
        return "order"
    # "Bored" is not "boring". A final s may go with a change of grammar, as in "what's".
    is_rebuilt = any(each[at].key not in shared for each in (a, b) for at in _inside(each, shared))
    in_a, in_b = (
        {t.text.lower().removesuffix("s" * is_rebuilt) for t in each if t.key in shared}
        for each in (a, b)
    )
    return "endings" if in_a != in_b else None


def _parts(question: str) -> tuple[str, str, str]:
    """The middle one runs from the first quotation mark, bracket or line break to the last."""
    text = unicodedata.normalize("NFC", question).replace("\r\n", "\n").rstrip()
    text = text.lstrip("\n")
    if "\n" not in text and not text.startswith(("  ", "\t")):  # one space is no indentation
        text = text.lstrip()
    text = _CLOSING_MARK.sub("", text).rstrip()
    if (first := _FIRST_WORD.match(text)) and not any(map(str.isupper, first[0].lstrip("¿¡")[1:])):
        text = first[0].lower() + text[first.end() :]  # "MW" and "mW" keep theirs
    masked = _apostrophes_as("_", text)
    edges = [place for place, sign in enumerate(masked) if _encloses(sign)]
    if "\n" in text or text[:1].isspace():
        edges += [0 if text[0].isspace() else text.index("\n"), len(text) - 1]
    if not edges:
        return text, "", ""
    start, end = min(edges), max(edges) + 1
    return text[:start], text[start:end], text[end:]


def _apostrophes_as(sign: str, text: str) -> str:
    """Those inside words. In A'BC and x'y they are primes, though not in "I'm"."""

    def replaced(word: re.Match[str]) -> str:
        parts = re.split("['’]", word[0])
        are_letters = max(map(len, parts)) == 1 and parts[0] not in "Ii"
        return word[0] if are_letters or word[0].isupper() else sign.join(parts)

    return _WITH_APOSTROPHE.sub(replaced, text)


def _encloses(sign: str) -> bool:
    return sign in "\"'`＂＇" or unicodedata.category(sign) in ("Ps", "Pe", "Pi", "Pf")


@lru_cache(maxsize=4096)
def _tokens(question: str) -> tuple[_Token, ...]:
    before, verbatim, after = _parts(question)
    heads, tails = (_apostrophes_as("", part).split(" ") for part in (before, after))
    # What touches a bracket, such as a function's name, belongs to it.
    chunks = [*heads[:-1], heads[-1] + verbatim + tails[0], *tails[1:]]
    tokens: list[_Token] = []
    for chunk in filter(None, chunks):
        word = chunk[:-1] if chunk[-1] in _PAUSES and chunk[1:] != "!" else chunk
        if word and all(unicodedata.category(sign)[0] in "LM" for sign in word):
            is_first = not tokens and word.islower()  # `_parts` has lowered it, if it could
            tokens.append(_Token(word, stem(word.lower()), is_word=True, is_first=is_first))
            tokens += [_Token(chunk[-1], chunk[-1], is_pause=True)] if word != chunk else []
        elif word and chunk[-1] in ",?":  # as in "in 1066, please"
            tokens += [_Token(word, word), _Token(chunk[-1], chunk[-1], is_pause=True)]
        else:
            tokens.append(_Token(chunk, chunk))
    return tuple(tokens)


def _inside(tokens: Sequence[_Token], shared: set[str]) -> range:
    """The places between the first token that both questions have and the last."""
    places = [place for place, token in enumerate(tokens) if token.key in shared] or [0]
    return range(places[0] + 1, places[-1])


def _core(tokens: Sequence[_Token], shared: set[str]) -> Iterable[_Token]:
    """Without the pauses that only set off a greeting or thanks, as in "Hello, how…"."""
    inside = _inside(tokens, shared)
    return (token for at, token in enumerate(tokens) if at in inside or not token.is_pause)


def _literals(tokens: Sequence[_Token], shared: set[str]) -> list[str]:
    return [token.text for token in _core(tokens, shared) if not token.is_word]


def _order(tokens: Sequence[_Token], shared: set[str]) -> list[str]:
    return [t.key for t in _core(tokens, shared) if t.key in shared or not t.is_word]


def _same_case(these: Sequence[_Token], those: Sequence[_Token]) -> bool:
    """Whether each word that both have is written with the same capitals, time after time."""
    for key in {token.key for token in these if token.is_word}:
        ours, theirs = ([token for token in each if token.key == key] for each in (these, those))
        is_paired = len(ours) == len(theirs)
        pairs = (
            zip(ours, theirs, strict=True) if is_paired else ((x, y) for x in ours for y in theirs)
        )
        for x, y in pairs:
            start = int((x.is_first or y.is_first) and len(x.text) > 1)
            if _capitals(x.text[start:]) != _capitals(y.text[start:]):
                return False
    return True


def _capitals(word: str) -> list[int]:
    return [place for place, letter in enumerate(word) if letter.isupper()]
