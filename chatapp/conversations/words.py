"""What the search of chats takes for the same word, in an index and in a query.

SQLite's triggers call `indexed`, and PostgreSQL has a function that is made from the same tables.
A change here therefore needs a migration that builds both indexes again.
"""

import re
import unicodedata
from typing import Any

LONGEST = 64  # characters of a word that count
WINDOW = 4

# These go between brackets, in Python's patterns and in PostgreSQL's.
# Accents, the vowel points of Hebrew and Arabic, and marks that only guide layout.
OPTIONAL = (
    r"\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u061c\u0640"
    r"\u064b-\u065f\u0670\u06d6-\u06ed\u200b-\u200f\u2060\ufe00-\ufe0f"
)
SEPARATORS = (
    r"\u0001-\u002f\u003a-\u0040\u005b-\u0060\u007b-\u00bf\u00d7\u00f7\u02b9-\u02ff\u055a-\u055f"
    r"\u0589\u05be\u05c0\u05c3\u05f3\u05f4\u060c\u061b\u061f\u066a-\u066d\u06d4\u0964\u0965"
    r"\u0f04-\u0f14\u1361-\u1368\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020\u3030\u30fb"
    r"\ue000-\uf8ff\ufeff\ufffc\ufffd\U0001f000-\U0001faff"
)
# A word can begin anywhere in a run of these, so each of its windows is indexed. Thai, Lao,
# Myanmar, Khmer, kana and Han have no spaces, Hebrew and Arabic attach articles in front, and
# Korean joins its compounds.
JOINED = (
    r"\u05d0-\u05f2\u0620-\u064a\u066e-\u06d3\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007"
    r"\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
# What Unicode keeps apart, and people type one for the other.
ALIKE = {
    **dict(zip("ıøłđħςةىیک", "ioldhσهييك", strict=True)),
    **{chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)},
}
SPELT_OUT = {"ß": "ss", "æ": "ae", "œ": "oe"}
RUN = f"([{JOINED}]+)|([^{JOINED}{SEPARATORS}]+)"

_OPTIONAL = re.compile(f"[{OPTIONAL}]+")
_RUN = re.compile(RUN)
_REPLACEMENTS = ALIKE | SPELT_OUT
_REPLACED = re.compile(f"[{''.join(_REPLACEMENTS)}]")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text))
    lower = unicodedata.normalize("NFC", bare).lower()
    return _REPLACED.sub(lambda found: _REPLACEMENTS[found.group()], lower)


def runs(text: str) -> list[str]:
    return [joined or word for joined, word in _RUN.findall(fold(text))]


def indexed(text: str) -> str:
    """The terms of a message, with spaces between."""
    return " ".join(dict.fromkeys(_terms(text, shortest_window=1)))


def wanted(query: str) -> list[str]:
    """Each begins a term of any message that matches. None means anything to a query language."""
    return list(dict.fromkeys(_terms(query, shortest_window=WINDOW)))


def _terms(text: str, shortest_window: int) -> list[str]:
    terms = []
    for joined, word in _RUN.findall(fold(text)):
        if word:
            terms.append(word[:LONGEST])
        else:
            starts = range(max(len(joined) - shortest_window, 0) + 1)
            terms += [joined[start : start + WINDOW] for start in starts]
    return terms


def register(connection: Any, **_: Any) -> None:
    """Gives a new SQLite connection the function that the index's triggers call."""
    if connection.vendor == "sqlite":
        connection.connection.create_function("conversations_words", 1, indexed, deterministic=True)
