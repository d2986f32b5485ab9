"""Text as sentences, and as the stemmed words that a search matches."""

import re
import threading
import unicodedata
from functools import cache, lru_cache

import regex
import snowballstemmer

VERSION = 1
"""Raise it whenever a text's terms change, and indexes take in their files again."""

QUESTION_MARKS = ("?", "？", "؟")
STOP = r"[\p{Sentence_Terminal}…]"
"""A pattern of `regex` for the marks that end a sentence, in any script."""

# Scripts without spaces, and Korean, whose words carry their particles, match by pairs of letters.
_HAN, _HANGUL = r"\p{Han}", r"\p{Hangul}"
UNSPACED = _HAN + _HANGUL + r"\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)([[{UNSPACED}]&&\w]+)|([\w--[{UNSPACED}]]{{1,40}})")
# These are words by themselves: any Han character, and the syllable before a Korean particle.
_SINGLE = regex.compile(rf"{_HAN}|^{_HANGUL}")
# Accents, the vowel points of Hebrew and Arabic, and marks that only guide layout
_OPTIONAL = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Hebrew}\p{Arabic}])\p{Mn}+|[\u00ad\u0640\u200c\u200d]"
)
# By the script's name in Unicode. Of the languages that share one, the most written stands for all.
_LANGUAGES = {"CYRILLIC": "russian", "ARABIC": "arabic", "GREEK": "greek", "DEVANAGARI": "hindi"}
_SENTENCE_END = regex.compile(rf"(?<={STOP}[\"”’')]?)\s+|(?<=[。！？])|\n")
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

_stemmer = cache(snowballstemmer.stemmer)
_stemming = threading.Lock()  # a stemmer keeps its work in progress on itself


def terms(text: str) -> list[str]:
    found = []
    for unspaced, word in _WORD.findall(_folded(text)):
        if len(unspaced) == 1:
            found.append(unspaced)
        elif unspaced:
            found += [unspaced[at : at + 2] for at in range(len(unspaced) - 1)]
            found += _SINGLE.findall(unspaced)
        elif word not in STOP_WORDS:
            found.append(stem(word))
    return found


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def has_question_mark(text: str) -> bool:
    return any(mark in text for mark in QUESTION_MARKS)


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
    script = unicodedata.name(word[:1] or " ", "").partition(" ")[0]
    with _stemming:
        return str(_stemmer(_LANGUAGES.get(script, "english")).stemWord(word))
