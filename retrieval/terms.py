"""Text as sentences, and as the stemmed words that a search matches."""

import re
import threading
import unicodedata
from functools import lru_cache

import snowballstemmer

# Scripts written without spaces are matched by pairs of characters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W{_UNSPACED}]{{1,40}})")
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[.!?][\"”’')])\s+|(?<=[。！？])|\n")
_ABBREVIATION = re.compile(
    r"(?:\b(?:Dr|Mrs?|Ms|Prof|St|Mt|No|Jr|Sr|vs|approx|[A-Z])|\b\w\.\w|^\s*\d{1,2})\.$"
)

STOP_WORDS = frozenset(
    """a about after again all also am an and any anyway are as at be because been before being
    both but by can could d did didn do does doesn doing don down each even ever for from get got
    had has have having he hello her here hers hey hi him his how i if in into is isn it its just
    let ll m may me might mine more most much must my no not now of off oh ok okay on once one only
    or other our ours out over please re really s shall she should so some such t than thank thanks
    that the their them then there these they this those to too up us ve very was wasn we well were
    what when where which while who whom whose why will with would yes you your yours
    """.split()
)

_stemmer = snowballstemmer.stemmer("english")
_stemming = threading.Lock()  # the stemmer keeps its work in progress on itself


def terms(text: str) -> list[str]:
    found = []
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        if unspaced:
            found += [unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1))]
        elif word not in STOP_WORDS:
            found.append(stem(word))
    return found


def sentences(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence or line, without the space around it."""
    spans = []
    start = 0
    for end in [*(gap.start() for gap in _SENTENCE_END.finditer(text)), len(text)]:
        if text[end : end + 1] == " " and _ABBREVIATION.search(text[max(start, end - 8) : end]):
            continue
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
        start = end
    return spans


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(word))
