"""Text that states something and asks nothing. The reply is a comment, which hangs less on a word.

A statement that was put wholly another way may therefore keep some words with no partner. One that
was changed in a single place may not: that change is the point.
"""

import re
from difflib import SequenceMatcher

from retrieval.matching import vocabulary as words
from retrieval.matching.direction import has_swap
from retrieval.matching.reading import Reading, Word
from retrieval.terms import sentences

_ASKS = re.compile(
    r"[?¿]|\b(?:i|me|my|please)\b|(?:^|[,:;] )(?:how|why|what|where|who|is|are|do|does|can|should"
    r"|write|explain|tell|give|show|list|make|find|describe|summari[sz]e|compare|help)\b",
    re.IGNORECASE,
)
_STATES = re.compile(
    r"(?:the|an?|this|these|it|there|you|yes|no|some|by|if)\b|[^\w\s]"
    r"|(?:(?!(?:that|which|what|how|why|if|an?|the) )\S+ ){1,4}(?:is|are|can|has|does|provides)\b",
    re.IGNORECASE,
)
_FEWEST_WORDS = 4
_WORDS_PER_STRAY = 12  # counting both texts


def is_statement(text: str) -> bool:
    parts = [text[start:end] for start, end in sentences(text)]
    return bool(parts and _STATES.match(parts[0])) and not any(map(_ASKS.search, parts))


def is_restated(a: Reading, b: Reading) -> bool:
    """Whether they differ in several places, yet in nothing that is known to matter."""
    if min(len(a.content), len(b.content)) < _FEWEST_WORDS:
        return False
    alone_a, alone_b = _alone(a, b), _alone(b, a)
    strays = {word.key for word in alone_a + alone_b} - words.VAGUE
    return (
        len(strays) <= (len(a.content) + len(b.content)) // _WORDS_PER_STRAY
        and a.figures == b.figures
        and a.literals == b.literals
        and not any(word.name for word in alone_a + alone_b)
        and a.negations == b.negations
        and (a.times, a.decisive) == (b.times, b.decisive)
        and (a.tense == "past") == (b.tense == "past")
        and not _are_opposed(_keys(a) - _keys(b), _keys(b) - _keys(a))
        and _changes(a, b) > 1
        and not has_swap(a, b)
    )


def _changes(a: Reading, b: Reading) -> int:
    one, other = ([word.key for word in each.words] for each in (a, b))
    steps = SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
    return sum(step[0] != "equal" for step in steps)


def _alone(one: Reading, other: Reading) -> list[Word]:
    return [word for word in one.content if word.senses.isdisjoint(other.senses)]


def _keys(one: Reading) -> frozenset[str]:
    return one.stems | one.small


def _are_opposed(these: frozenset[str], those: frozenset[str]) -> bool:
    if any(these & contrast and those & contrast for contrast in words.CONTRASTS):
        return True
    return any(
        prefix + word in others
        for ones, others in ((these, those), (those, these))
        for word in ones
        for prefix in ("un", "in", "im", "il", "ir", "dis", "de", "non", "anti")
    )
