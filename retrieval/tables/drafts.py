"""A table's rows, set aside until the last has come and the columns' types can be decided."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import IO, cast

from retrieval.tables.cells import Cell
from retrieval.tables.survey import Strip, Survey

MOST_COLUMNS = 1000

_BATCH_CELLS = 30_000
_BATCH_CHARACTERS = 4_000_000


@dataclass(frozen=True, slots=True)
class Batch:
    numbers: list[int]
    strips: list[Strip]


class Draft:
    def __init__(self, names: Sequence[str], spool: IO[bytes]) -> None:
        self.names = names
        self.surveys = [Survey() for _ in names[:MOST_COLUMNS]]
        self.rows = 0
        self.width = len(names)
        self.gaps: list[int] = []  # the places of the rows that follow one
        self.sections: dict[int, str] = {}  # by the place of their first row
        self._spool = spool
        self._starts: list[int] = []  # of the batches in the spool
        self._held: list[Sequence[str | Cell]] = []
        self._numbers: list[int] = []
        self._last_number = self._characters = 0
        spool.seek(0)
        spool.truncate()

    def add(self, cells: Sequence[str | Cell], number: int | None, characters: int) -> None:
        """No cell may hold a tab or a line break."""
        self.rows += 1
        self.width = max(self.width, len(cells))
        self._last_number = max(number or 0, self._last_number + 1)
        self._numbers.append(self._last_number)
        self._held.append(cells[:MOST_COLUMNS])
        self._characters += characters
        cell_count = len(self._held) * min(self.width, MOST_COLUMNS)
        if cell_count > _BATCH_CELLS or self._characters > _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        if not self._held:
            return
        strips = [
            Strip.of(cells) if Cell in set(map(type, cells)) else Strip(cast(Sequence[str], cells))
            for cells in zip_longest(*self._held, fillvalue="")
        ]
        self.surveys += [Survey() for _ in strips[len(self.surveys) :]]
        for survey, strip in zip(self.surveys, strips, strict=False):
            survey.add(strip)
        self._starts.append(self._spool.tell())
        pickle.dump(Batch(self._numbers, strips), self._spool)
        self._held, self._numbers, self._characters = [], [], 0

    def has_outline(self) -> bool:
        """Whether the first column names each group once, and the second names its members."""
        if len(self.surveys) < 3 or any(survey.type != "text" for survey in self.surveys[:2]):
            return False
        labels = self.surveys[0].values
        if len(labels) < 2 or max(labels.values()) > 1:
            return False
        unlabelled = 0
        for index, batch in enumerate(self.batches()):
            groups, members = (strip.texts for strip in batch.strips[:2])
            if not (index or groups[0]):
                return False
            unlabelled += sum(
                not group and bool(member) for group, member in zip(groups, members, strict=True)
            )
        return unlabelled > max(1, self.rows / 4)

    def batches(self) -> Iterator[Batch]:
        """Each has a strip for every column."""
        for start in self._starts:
            self._spool.seek(start)
            batch: Batch = pickle.load(self._spool)  # noqa: S301 (written just above)
            missing = len(self.surveys) - len(batch.strips)
            batch.strips.extend([Strip([""] * len(batch.numbers))] * missing)
            yield batch
