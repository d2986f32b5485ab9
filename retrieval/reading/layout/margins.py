"""Running heads and feet, which are kept once, and page numbers."""

import re
from collections import deque

from retrieval.reading.layout.geometry import TextRun, lines_of

_PAGE_NUMBER = re.compile(r"[-– ]*(?:page )?(\d{1,4})(?: ?(?:of|/) ?\d+)?[-– ]*", re.IGNORECASE)


class Margins:
    def __init__(self) -> None:
        self._recent: deque[tuple[str, int]] = deque(maxlen=8)
        self._numbers: list[str] = []

    def taken_from(self, runs: list[TextRun], number: int) -> list[TextRun]:
        """Without the page's number, and the header and footer that a recent page also had."""
        lines = lines_of(runs)
        if len(lines) < 3:
            return runs
        dropped: set[TextRun] = set()
        for edge, inner in ((lines[0], lines[1]), (lines[-1], lines[-2])):
            if abs(edge.top - inner.top) < 2.2 * edge.size:
                continue
            label = _PAGE_NUMBER.fullmatch(edge.text)
            # Printed numbers may start late, but then they keep in step with the pages.
            words = f"page {int(label[1]) - number:+}" if label else _unnumbered(edge.text, number)
            mark = (words, round(edge.top))
            # Rows that are far apart may well be alike, and each of them counts.
            is_row = len(edge.runs) == len(inner.runs) > 1 and any(r.is_figure for r in edge.runs)
            if words == "page +0" or (mark in self._recent and not is_row):
                dropped.update(edge.runs)
                if label and words != "page +0":
                    self._numbers.append(edge.text)
            self._recent.append(mark)
        return [run for run in runs if run not in dropped]

    def page_numbers(self) -> list[str]:
        """Those taken since the last call that differ from their pages' places in the file."""
        numbers, self._numbers = self._numbers, []
        return numbers


def _unnumbered(text: str, number: int) -> str:
    return re.sub(rf"(?i)\bpage {number}( of \d+)?$", "", text)
