"""Choosing the person's statements that stay in the prompt word for word.

What may be a lasting fact stays while there is room. The judge only says which go first.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from chatapp.history.archive import Archive
from chatapp.history.budget import fill
from chatapp.llm.tokens import about

Verdicts = Mapping[str, bool]
"""By a statement's key, whether the judge took it for a lasting fact."""

_CANDIDATES = 500
# Worth is in log-odds.
_KEPT_BEFORE = 2.0
_VERDICT = 4.0
_PER_LOOK_ALIKE = 0.5
_BYTES_PER_POINT = 200


@dataclass(frozen=True)
class Statement:
    text: str
    worth: float
    revisers: list[int]  # the places, in its list, of later ones that may correct it

    @property
    def key(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:12]


def candidates(archive: Archive, depth: int, kept_before: Collection[str] = ()) -> list[Statement]:
    """In the order said. Of one that was repeated, the last time counts."""
    with archive.lock:
        archive.load_vectors()
        last = {archive.passages[row].text: row for row in archive.statements(depth)}
        worth = {row: float(archive.worth[row]) for row in last.values()}
        for row in (last[text] for text in kept_before if text in last):
            worth[row] += 0 if archive.is_embedded[row] else _KEPT_BEFORE
        strongest = sorted(worth, key=lambda row: (-worth[row], -row))[:_CANDIDATES]
        rows = np.array(sorted(strongest), np.int64)
        return [
            Statement(
                archive.passages[row].text,
                worth[row],
                np.flatnonzero(archive.revises(rows, row)).tolist(),
            )
            for row in rows
        ]


def all_fit(said: list[Statement], tokens: int) -> bool:
    return len(fill(tokens, said, lambda statement: statement.text)) == len(said)


def keep(said: list[Statement], verdicts: Verdicts, tokens: int) -> list[str]:
    """The best that fit, in the order said. None stays without those that may correct it."""
    worth = [_worth(statement, verdicts) for statement in said]
    for at, statement in enumerate(said):
        for later in statement.revisers:
            worth[later] = max(worth[later], worth[at])

    chosen: set[int] = set()
    for at in sorted(range(len(said)), key=lambda at: (-worth[at], -at)):
        cost = about(said[at].text) + 2  # a list's dash and line break
        if cost <= tokens and chosen.issuperset(said[at].revisers):
            chosen.add(at)
            tokens -= cost
    return [said[at].text for at in sorted(chosen)]


def _worth(statement: Statement, verdicts: Verdicts) -> float:
    """Each later statement on the same thing takes some away, or a series would win."""
    verdict = {True: _VERDICT, False: -_VERDICT, None: 0}[verdicts.get(statement.key)]
    length = len(statement.text.encode()) / _BYTES_PER_POINT
    return statement.worth + verdict - length - _PER_LOOK_ALIKE * len(statement.revisers)
