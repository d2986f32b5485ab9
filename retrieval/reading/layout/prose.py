"""Lines to paragraphs and headings."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from retrieval.reading.layout.geometry import MARKER, TextLine, TextRun
from retrieval.reading.parts import Heading, Paragraph

_UNSPACED = re.compile("[\u2e80-\u9fff\uff00-\uffef]{2}")
_LONGEST_HEADING = 120
_WORD = re.compile(r"\w+(?:-\w+)*")
_MOST_WORDS = 200_000


class Typography:
    """The size of a document's body text, and its words, as far as it has been read."""

    def __init__(self, *, headings: bool = True) -> None:
        self._headings = headings
        # A scan's pixels and a page's points are counted apart.
        self._sizes: dict[bool, Counter[int]] = {True: Counter(), False: Counter()}
        self._words: set[str] = set()

    def note(self, runs: Iterable[TextRun]) -> None:
        for run in runs:
            self._sizes[run.order is None][round(run.size)] += len(run.text)
            if len(self._words) < _MOST_WORDS:
                words = _WORD.findall(run.text.lower())
                # Those at its ends may be halves.
                self._words.update(
                    words[run.text[:1].islower() : -1 if run.text[-1:] == "-" else None]
                )

    def join(self, lines: Iterable[str]) -> str:
        joined: list[str] = []
        for line in filter(None, lines):
            last = joined[-1] if joined else ""
            if last.endswith("~~") and line.startswith("~~"):
                joined[-1] = f"{last[:-2]} {line[2:]}"
                continue
            if last.endswith("-") and last[-2:-1].isalnum():
                joined[-1] = last[:-1] if self._is_one_word(last, line) else last
            elif last and not _UNSPACED.match(last[-1] + line[0]):
                joined.append(" ")
            joined.append(line)
        return "".join(joined)

    def _is_one_word(self, above: str, below: str) -> bool:
        """Whether the hyphen is only the line's. The document's other words tell, or else it is."""
        if not (above[-2].islower() and below[0].islower()):
            return False
        start, end = _WORD.findall(above.lower())[-1], _WORD.findall(below.lower())[0]
        if start + end in self._words:
            return True
        are_words = min(len(start), len(end)) > 2 and {start, end} <= self._words
        return not (are_words or "-" in start + end or f"{start}-{end}" in self._words)

    def level(self, lines: Sequence[TextLine], text: str) -> float | None:
        """Of a paragraph that is a heading: the larger its type, the lower."""
        if not self._headings or len(lines) > 3 or len(text) > _LONGEST_HEADING:
            return None
        if sum(map(str.isalpha, text)) < max(2, len(text) / 2) or text[-1] in ".,;":
            return None
        ((body, _),) = self._sizes[lines[0].main.order is None].most_common(1)
        size = round(lines[0].size)
        if size >= 1.18 * body or (size >= body and all(line.bold for line in lines)):
            return max(body, 1) / max(size, 1)
        return None


def paragraphs(lines: Sequence[TextLine], typography: Typography) -> Iterator[Heading | Paragraph]:
    if not lines:
        return
    margin = max(line.right for line in lines)
    pitches = sorted((below.top - above.top) / below.size for above, below in pairwise(lines))
    pitch = min(max(pitches[len(pitches) // 4], 1.1), 2.4) if len(pitches) > 3 else 1.4
    groups = [[lines[0]]]
    for above, line in pairwise(lines):
        if _begins_paragraph(above, line, pitch, margin):
            groups.append([])
        groups[-1].append(line)
    for group in groups:
        pieces = [[group[0].text]]
        for above, line in pairwise(group):
            if _was_broken(above, line, margin):
                pieces.append([])
            pieces[-1].append(line.text)
        text = "\n".join(map(typography.join, pieces))
        level = typography.level(group, text)
        yield Paragraph(text) if level is None else Heading(text, level)


def _begins_paragraph(above: TextLine, line: TextLine, pitch: float, margin: float) -> bool:
    indented = 0.8 < (line.left - above.left) / line.size < 4 and above.right < margin - line.size
    return (
        line.top - above.top > (pitch + 0.35) * line.size
        or abs(line.size - above.size) > 0.1 * line.size
        or (line.bold != above.bold and _was_broken(above, line, margin))
        or (indented and above.text[-1] in ".!?:")
    )


def _was_broken(above: TextLine, line: TextLine, margin: float) -> bool:
    """On purpose: the next word would have fitted, or begins an item of a list."""
    word = line.text.partition(" ")[0]
    if above.text.endswith("-") and above.text[-2:-1].islower() and word[:1].islower():
        return False
    width = (line.right - line.left) * len(word) / len(line.text)
    return bool(MARKER.fullmatch(word)) or above.right + width + 2 * line.size < margin


def continues(before: Paragraph, after: Paragraph) -> bool:
    """Whether a sentence runs on from the foot of one column to the head of the next."""
    return bool(before.text) and before.text[-1] not in ".!?:" and after.text[:1].islower()
