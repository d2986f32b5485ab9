"""What both forms of the index do. Any thread may call them; the embedded, one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from retrieval.bm25 import Weights
from retrieval.embedder import Vectors

DENSE, SPARSE, FILE = "meaning", "words", "file"

Scores = dict[int, float]
"""By passage, the best first."""


class IndexUnavailableError(Exception):
    """The message says why, and what to do."""


@dataclass(frozen=True)
class Point:
    id: int  # the passage's
    file: str
    vector: Vectors  # [dimensions]
    words: Weights


class Index(Protocol):
    dimensions: int

    def add(self, points: Sequence[Point]) -> None:
        """A point replaces any other of its id."""

    def remove(self, files: Sequence[str], sparing: Sequence[int] = ()) -> None:
        """The points of these files, but for those whose ids are spared."""

    def count(self) -> int: ...

    def by_meaning(self, vector: Vectors, files: Sequence[str], limit: int) -> Scores:
        """The cosines of the nearest passages of `files`."""

    def by_words(self, words: Weights, files: Sequence[str], limit: int) -> Scores:
        """BM25. A word's rarity is counted within `files`, so scores tell nothing of others."""

    def cosines(
        self, vector: Vectors, ids: Sequence[int], files: Sequence[str] | None = None
    ) -> Scores:
        """Of passages that a search has found, or of those among them that are of `files`."""

    def settle(self) -> None:
        """Make the changes so far outlast a crash, and free room once much has been removed."""

    def close(self) -> None: ...
