"""The marks of footnotes, endnotes and comments, which Word numbers as it meets them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from retrieval.reading.formats.numbering import spell_or_report
from retrieval.reading.marks import note_mark
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source

USUAL_STYLES = {"footnote": "decimal", "endnote": "lowerRoman"}


@dataclass(frozen=True)
class Counting:
    style: str
    start: int = 1
    restarts: bool = False
    """With each section."""
    is_by_page: bool = False


class Notes:
    def __init__(self, source: Source, counting: Callable[[str, int], Counting]) -> None:
        """`counting` says how a kind of note is numbered in a section."""
        self.section = 0
        self.labels: dict[tuple[str, str], str] = {}
        """By the note's kind and id."""
        self.own_labels: dict[tuple[str, str], str] = {}
        """Those that an author chose in place of a number."""
        self.hidden: set[tuple[str, str]] = set()
        self._source, self._counting = source, counting
        self._counts: Counter[tuple[str, int]] = Counter()
        self._uses: Counter[str] = Counter()

    def mark(self, kind: str, key: str, own_label: str = "") -> str:
        if (kind, key) not in self.labels:
            if own_label:
                self.own_labels[kind, key] = own_label
            label = own_label or self._next(kind)
            self._uses[label] += 1
            # A page tells two notes of one number apart, and plain text has no pages.
            uses = self._uses[label]
            self.labels[kind, key] = label if uses == 1 else f"{label}-{uses}"
        return note_mark(self.labels[kind, key])

    def _next(self, kind: str) -> str:
        counting = Counting("decimal") if kind == "comment" else self._counting(kind, self.section)
        before = self._counts[kind, self.section if counting.restarts else -1]
        self._counts.update([(kind, self.section), (kind, -1)])
        if counting.is_by_page and before:  # only laying the pages out would tell its number
            self._source.omit(Omitted.NUMBERING)
        number = spell_or_report(counting.start + before, counting.style, self._source)
        return f"comment {number}" if kind == "comment" else number or kind
