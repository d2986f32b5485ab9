"""A passage as its sentences, items and rows, each with what it stands under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from retrieval.reading.blocks import split_cells
from retrieval.reading.marks import standing
from retrieval.support.claims import (
    COLONS,
    ENDED,
    length,
    row_in_words,
    whole_sentences,
)
from retrieval.support.figures import plain_form
from retrieval.terms import QUESTION_MARKS

_MARK = re.compile(r"\s*(?:[-*+•]|\d{1,2}[.)])\s+")
_HEADING = re.compile(r"#{1,6}\s+")
_RULE = re.compile(r"[\s|:-]*")
_TITLE_WORDS = 7  # a longer line with no full stop has been wrapped
_LONGEST = 700  # characters


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    text: str  # on one line; a row's cells have their columns' names
    heading: str = ""
    lead: str = ""  # what introduces it, and may reverse it: "You must not:"
    is_row: bool = False
    is_whole: bool = True  # not cut by the passage's edge


def statements(passage: str) -> list[Statement]:
    found: list[Statement] = []
    heading, lead = "", ""
    header: list[str] = []
    for start, end in _paragraphs(passage):
        line = passage[start:end].replace("\n", " ")
        if _RULE.fullmatch(line):
            continue
        if " | " in line:
            cells = list(map(standing, split_cells(line.strip("| "))))
            if len(cells) == len(header):
                text = row_in_words(header, cells)[:_LONGEST]
                found.append(Statement(start, end, text, heading, lead, is_row=True))
                continue
            header = cells
        else:
            header = []
        mark = _MARK.match(line)
        if hashes := _HEADING.match(line):
            heading, lead = line[hashes.end() :][:_LONGEST], ""
            continue
        skipped = mark.end() if mark else 0
        if found and not (mark or header or found[-1].text.endswith(COLONS)):
            lead = ""
        for first, last in _sentences(line, skipped):
            text = " ".join(standing(line[first:last]).split())
            if not text:
                continue
            is_whole = bool(mark) or (bool(ENDED.search(text)) and not text[0].islower())
            found.append(
                Statement(start + first, start + last, text, heading, lead, False, is_whole)
            )
        if not (mark or header) and found:
            if line.endswith(COLONS):
                lead = found[-1].text
            elif not ENDED.search(line) and length(line) <= _TITLE_WORDS:
                heading = line
    return [each for each in found if not each.text.endswith(QUESTION_MARKS) or each.is_row]


def folded(text: str) -> str:
    """Equal for two texts that differ only in case, spacing, emphasis and the full stop."""
    plain = plain_form(text).casefold().replace("’", "'")
    return " ".join(re.sub(r'[*_`"“”„«»]', "", plain).split()).rstrip(".!。।۔")


def _sentences(line: str, skipped: int) -> Iterator[tuple[int, int]]:
    for first, last in whole_sentences(line[skipped:]):
        for start in range(skipped + first, skipped + last, _LONGEST):
            if line[start : (end := min(start + _LONGEST, skipped + last))].strip():
                yield start, end


def _paragraphs(passage: str) -> Iterator[tuple[int, int]]:
    """Lines, but for those that only wrap: half a sentence may say the opposite of the whole."""
    lines = list(re.finditer(r"\S(?:[^\n]*\S)?", passage))
    start = lines[0].start() if lines else 0
    for line, following in pairwise(lines):
        is_apart = passage.count("\n", line.end(), following.start()) > 1
        if not _wraps(line[0], following[0], is_apart=is_apart):
            yield start, line.end()
            start = following.start()
    if lines:
        yield start, lines[-1].end()


def _wraps(line: str, following: str, *, is_apart: bool) -> bool:
    if _MARK.match(following) or line.endswith(COLONS) or ENDED.search(line[-8:]):
        return False
    if any(" | " in each or _HEADING.match(each) for each in (line, following)):
        return False
    if following[0].islower() or line.endswith((",", "，", "、")):
        return True
    return not is_apart and length(line[:200]) > _TITLE_WORDS
