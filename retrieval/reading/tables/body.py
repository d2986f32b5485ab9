"""Reads one table, from its header to its last row and the notes under it."""

import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from retrieval.reading.blocks import Block, Kind, join_cells
from retrieval.reading.tables import bounds
from retrieval.reading.tables.headers import column_shapes, header_rows, names_of, votes
from retrieval.reading.tables.lines import Line, Lines, Shape, shape_of
from retrieval.tables.cells import Cell, Merged

if TYPE_CHECKING:
    from retrieval.tables.writing import Writer

_RECENT = 12  # rows
_LONGEST_LABEL = 50  # characters
_LONGEST_TITLE = 200
_COVERED = {Merged.ABOVE: "(merged with above)", Merged.LEFT: "(merged with left)"}


class _Role(Enum):
    DATA = auto()
    SECTION = auto()
    """It only names the section that follows."""
    HEADER = auto()
    """The header once more, which is text but no data."""


def prose(line: Line, heading: str) -> Block:
    return Block(
        Kind.PARAGRAPH, " | ".join(line.texts[at] for at in line.filled), line.page, heading
    )


class Body:
    def __init__(self, lines: Lines, above: Sequence[Line], heading: str, doubt: str) -> None:
        self._lines, self._above, self._heading, self._doubt = lines, above, heading, doubt
        self.doubt_of_next = ""
        sample = lines.peek(bounds.SAMPLE)
        self._first = sample[0]
        self._header = lines.take(0 if doubt else header_rows(sample))
        rows = sample[len(self._header) :]
        rows = [*rows[:1], *takewhile(lambda line: not line.after_gap, rows[1:])]
        self._margin = min(line.filled[0] for line in (*self._header, *rows))
        self._is_list = all(line.is_lone for line in (*self._header, *rows))
        self._names = names_of(self._header, self._margin)
        self._repeats = [line.texts for line in self._header]
        self._typed = column_shapes([line for line in rows if line.texts not in self._repeats])
        self._recent: deque[Line] = deque(maxlen=_RECENT)
        self._count = 0
        self._has_sections = False

    def read(self, writer: Callable[[], "Writer"] | None) -> Iterator[Block]:
        if len(self._header) + len(self._lines.peek(2)) < 2 or not self._lines.peek(1):
            yield from (prose(line, self._heading) for line in (*self._header, *self._lines))
            return
        header = join_cells(self._names)
        draft = writer().draft(self._names) if writer else None
        for at, (line, role) in enumerate(self._rows()):
            cells, texts = self._placed(line)
            text = join_cells(texts)
            yield Block(Kind.ROW, text, line.page, self._heading, header, begins_table=not at)
            if draft is None:
                continue
            if line.after_gap and draft.rows:
                draft.gaps.append(draft.rows)
            if role is _Role.SECTION:
                draft.sections[draft.rows] = line.texts[-1]
            elif role is _Role.DATA:
                draft.add(cells, line.number, len(text))
        if writer and draft:
            writer().keep(
                draft, self._name(), self._first.page, self._first.decimal_mark, self._doubt
            )
        yield from self._notes()

    def _rows(self) -> Iterator[tuple[Line, _Role]]:
        page = self._first.page
        due: list[Sequence[str]] = []
        # A header of several rows is judged as one, since some of them may name only groups.
        is_over_figures = any(operator.gt(*votes(line, self._typed)) for line in self._header)
        for line in self._lines:
            if line.page != page:
                page, due = line.page, list(self._repeats)
            is_repeat = line.texts in self._repeats
            if is_repeat and line.texts in due:  # as a printed table has it on each page
                due.remove(line.texts)
                continue
            if due:
                due = []
            if is_repeat and is_over_figures:
                yield line, _Role.HEADER
                continue
            is_section = False
            if not is_repeat and self._is_unusual(line):
                ahead = [line, *self._lines.peek(bounds.SAMPLE - 1)]
                if self._count and self._ends_at(ahead):
                    self._lines.put_back(line)
                    return
                is_section = self._is_section(ahead)
                self._has_sections |= is_section
            self._count += 1
            self._recent.append(line)
            yield line, _Role.SECTION if is_section else _Role.DATA

    def _is_unusual(self, line: Line) -> bool:
        """Most rows of a long table pass here, so it must be quick."""
        texts = line.texts
        if line.is_header or len(texts) <= self._margin + 1:
            return line.after_gap or not self._is_list
        if line.after_gap:
            recent = self._recent
            return not (
                len(recent) > 2 and all(row.after_gap for row in recent) and line.has_figures
            )
        if self._header and texts[0] == self._header[0].texts[0] != "":
            return True
        return texts[-1] == texts[-2] and line.is_lone

    def _ends_at(self, ahead: list[Line]) -> bool:
        line, body = ahead[0], list(self._recent)
        if self._is_list:
            return line.after_gap and not all(row.is_lone for row in ahead[:3])
        if all(self._is_note(row) for row in ahead[: bounds.SAMPLE // 2]):
            return (
                line.after_gap
                or line.spans
                or len(line.texts[-1]) > _LONGEST_LABEL
                or ": " in line.texts[-1]
                or not line.texts[-1][0].isalnum()
            )
        if self._count == len(body) and self._header and bounds.is_second_list(ahead, body):
            self._doubt = (
                f'After an empty row, "{line.texts[-2]}" was taken to begin another table.'
            )
            self.doubt_of_next = (
                "It has no header, and may go on from the table above it, after an empty row."
            )
            return True
        return bounds.begins_table(ahead, self._header, body)

    def _is_note(self, line: Line) -> bool:
        return line.is_lone and (
            line.shapes[-1] is Shape.WORDS or line.filled[0] not in self._typed
        )

    def _is_section(self, ahead: list[Line]) -> bool:
        """A row of data may also have nothing but its name."""
        line = ahead[0]
        if (
            self._is_list
            or not line.is_lone
            or line.has_figures
            or all(row.is_lone for row in ahead)
        ):
            return False
        if line.spans:
            return len(line.texts) - line.filled[0] > (len(self._names) - 1) / 2
        if line.filled[0] > self._margin:
            return False
        is_set_off = line.after_gap or line.texts[-1].endswith(":")
        has_more = any(row.is_lone and not after.is_lone for row, after in pairwise(ahead[2:]))
        return is_set_off or self._has_sections or (not self._count and has_more)

    def _placed(self, line: Line) -> tuple[Sequence[str | Cell], Sequence[str]]:
        """Its cells from the table's first column on, and what the text shows of them."""
        cells, texts = line.cells, line.texts
        if cells is not texts:
            texts = [self._shown(line, at) for at in range(len(cells))]
            while not texts[-1]:
                texts.pop()
        if not (margin := self._margin):
            return cells, texts
        if not any(texts[:margin]):
            return cells[margin:], texts[margin:]
        # A label such as a total's may stand to the left of the table.
        label = " ".join(filter(None, texts[:margin]))
        if not line.text(margin):
            return [label, *cells[margin + 1 :]], [label, *texts[margin + 1 :]]
        padding = [""] * (len(self._names) + margin - len(cells))
        return [*cells[margin:], *padding, label], [
            *texts[margin:],
            *[""] * (len(self._names) + margin - len(texts)),
            label,
        ]

    def _shown(self, line: Line, at: int) -> str:
        text = line.texts[at]
        if not (text and (merged := line.merged(at))):
            return text
        if merged is Merged.LEFT and line.is_lone:
            return ""
        is_amount = shape_of(text) in (Shape.FIGURE, Shape.MEASURE)
        if merged is Merged.ABOVE:
            return _COVERED[merged] if is_amount and at > self._margin else text
        return _COVERED[merged] if is_amount or len(text) > _LONGEST_LABEL else text

    def _notes(self) -> Iterator[Block]:
        """Those that no table follows. The others are read as lines above it."""
        while (ahead := self._lines.peek(bounds.SAMPLE // 2)) and all(map(self._is_note, ahead)):
            yield prose(next(self._lines), self._heading)

    def _name(self) -> str:
        titles = [
            line.texts[-1]
            for line in self._above
            if line.is_lone and len(line.texts[-1]) <= _LONGEST_TITLE
        ]
        return " > ".join(dict.fromkeys(filter(None, [self._heading, *titles[-3:]])))
