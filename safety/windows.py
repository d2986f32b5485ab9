"""Cuts a text into what a classifier reads: passages, and the sentences within them.

A passage gives context. A sentence alone cannot be drowned out by what surrounds it, and has
fewer characters than the embedder reads tokens, so no part of a text goes unread.
"""

from collections.abc import Iterator
from typing import NamedTuple

import regex

PASSAGE_CHARACTERS = 900
SENTENCE_CHARACTERS = 240
_SLICE_CHARACTERS = 160

SENTENCE_END = regex.compile(
    r"""[\p{Sentence_Terminal}…]["'”’)\]*_]{0,3}\s|[\n。！？]|[!?](?=[\u3040-\u9fff])"""
)


class Window(NamedTuple):
    start: int
    end: int


def sentences(text: str) -> list[Window]:
    """Where a sentence is too long, slices of it that overlap by half."""
    found: list[Window] = []
    start = 0
    for end in [*(match.end() for match in SENTENCE_END.finditer(text)), len(text)]:
        sentence = text[start:end]
        if stripped := sentence.strip():
            first = start + len(sentence) - len(sentence.lstrip())
            found.extend(_slices(text, first, first + len(stripped)))
        start = end
    return found


def passages(parts: list[Window]) -> list[Window]:
    """Runs of the given sentences, of about equal length. Neighbours share a sentence."""
    if not parts:
        return []
    length = parts[-1].end - parts[0].start
    count = -(-length // PASSAGE_CHARACTERS)
    limit = min(PASSAGE_CHARACTERS, length // count + SENTENCE_CHARACTERS)
    found = [parts[0]]
    previous = parts[0]
    for part in parts[1:]:
        if part.end - found[-1].start <= limit:
            found[-1] = Window(found[-1].start, part.end)
        else:
            found.append(Window(previous.start, part.end))
        previous = part
    return found


def _slices(text: str, start: int, end: int) -> Iterator[Window]:
    if end - start > SENTENCE_CHARACTERS:
        while end - start > _SLICE_CHARACTERS:
            yield Window(start, _at_space(text, start + _SLICE_CHARACTERS))
            start = _at_space(text, start + _SLICE_CHARACTERS // 2)
    yield Window(start, end)


def _at_space(text: str, position: int) -> int:
    space = text.rfind(" ", position - 20, position)
    return position if space < 0 else space + 1
