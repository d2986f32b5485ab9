"""Text with its place on a page. Coordinates grow rightwards and downwards, in any unit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

MARKER = re.compile(r"[•◦▪■●○‣·*–\uf0a7\uf0b7-]|\(?(\d{1,3}|[a-z]|[ivx]+)[.)]")
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\ufb1d-\ufdff\ufe70-\ufefc]")
_WIDEST_SPACE = 0.9  # of the type's size: a wider gap may part cells or columns
_STRETCHED_SPACE = 3


@dataclass(eq=False, slots=True)
class TextRun:
    """Words that follow each other on a line."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    bold: bool = False
    order: int | None = None
    """Its place in the file, which is often the order of reading. OCR has none."""

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def is_level_with(self, other: "TextRun") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared >= 0.5 * min(self.bottom - self.top, other.bottom - other.top)


@dataclass(frozen=True, slots=True)
class RuledLine:
    left: float
    right: float
    height: float


@dataclass(frozen=True)
class TextLine:
    runs: list[TextRun]  # from left to right

    @cached_property
    def main(self) -> TextRun:
        return max(self.runs, key=lambda run: len(run.text))

    @property
    def text(self) -> str:
        return " ".join(run.text for run in self.runs)

    @property
    def size(self) -> float:
        return self.main.size

    @property
    def top(self) -> float:
        return self.main.top

    @property
    def bottom(self) -> float:
        return self.main.bottom

    @property
    def left(self) -> float:
        return self.runs[0].left

    @property
    def right(self) -> float:
        return self.runs[-1].right

    @property
    def bold(self) -> bool:
        return all(run.bold for run in self.runs)


def join_words(words: Iterable[TextRun]) -> list[TextRun]:
    """They come in the file's order, so neighbouring columns stay apart however close they are."""
    lines: list[list[TextRun]] = []
    for word in words:
        if lines and lines[-1][-1].is_level_with(word):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [run for line in lines for run in _join_line(line)]


def _join_line(words: list[TextRun]) -> list[TextRun]:
    widest = _STRETCHED_SPACE if _is_justified(words) else _WIDEST_SPACE
    runs = words[:1]
    for word in words[1:]:
        run = runs[-1]
        gap, size = _gap(run, word), max(run.size, word.size)
        is_marker = MARKER.fullmatch(run.text) and run.text != "-"
        if gap > size * (_STRETCHED_SPACE if is_marker else widest):
            runs.append(word)
            continue
        if len(word.text) > len(run.text):
            run.size, run.top, run.bottom = word.size, word.top, word.bottom
        if (
            RIGHT_TO_LEFT.match(word.text)
            and RIGHT_TO_LEFT.match(run.text)
            and word.left > run.left
        ):
            run.text = f"{word.text} {run.text}"
        else:
            # PDFium breaks the line after a raised or lowered letter.
            touches = abs(gap) < 0.1 * size and not word.text[0].isalnum()
            run.text += word.text if touches else f" {word.text}"
        run.left, run.right = min(run.left, word.left), max(run.right, word.right)
        run.bold &= word.bold
    return runs


def _gap(one: TextRun, other: TextRun) -> float:
    return max(other.left - one.right, one.left - other.right)


def _is_justified(words: list[TextRun]) -> bool:
    """Words of a sentence with spaces that are all alike, however wide."""
    gaps = [_gap(*pair) for pair in pairwise(words)]
    is_even = len(gaps) > 1 and max(gaps) - min(gaps) < 0.15 * words[0].size
    return is_even and 2 * sum(word.text[0].islower() for word in words) > len(words)


def lines_of(runs: Iterable[TextRun]) -> list[TextLine]:
    groups: list[list[TextRun]] = []
    for run in sorted(runs, key=lambda run: run.middle):
        if groups and groups[-1][0].is_level_with(run):
            groups[-1].append(run)
        else:
            groups.append([run])
    return [TextLine(sorted(group, key=lambda run: run.left)) for group in groups]
