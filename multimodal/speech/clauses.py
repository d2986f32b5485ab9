"""Cuts long sentences where a reader would breathe. Nothing sounds until a piece is all made."""

import re
from collections.abc import Iterator

# Each piece may be longer than the last, since it is made while that one is heard.
_LENGTHS = (40, 110, 250)
_SHORTEST = 12
_BREATHS = (  # the best first
    re.compile(r"[,;:—–)]\s|[，；：、]"),
    re.compile(r"\s(?=(?:and|but|or|because|which|that|when|where|while|who|so|if)\s)"),
    re.compile(r"\s(?=(?:to|for|with|in|on|from|by|as|at|is|are|of)\s)"),
    re.compile(r"\s"),
)


class ClauseSplitter:
    """For the sentences of one text, in order."""

    def __init__(self) -> None:
        self._lengths = iter(_LENGTHS)

    def of(self, sentence: str) -> Iterator[str]:
        while sentence := sentence.strip():
            length = next(self._lengths, _LENGTHS[-1])
            cut = len(sentence) if len(sentence) <= length + _SHORTEST else _cut(sentence, length)
            piece, sentence = sentence[:cut].strip(), sentence[cut:]
            # The comma keeps the voice from falling as if the sentence had ended.
            yield f"{piece}," if sentence and piece[-1].isalnum() else piece


def _cut(sentence: str, length: int) -> int:
    for breath in _BREATHS:
        places = [found.end() for found in breath.finditer(sentence, _SHORTEST, length + _SHORTEST)]
        if fitting := [place for place in places if place <= length + 1]:
            return fitting[-1]
    return length
