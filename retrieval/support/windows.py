"""The few places in the passages that could bear a claim out. Only those are judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from retrieval.embedder import Vectors
from retrieval.support.claims import Claim, length
from retrieval.support.figures import figures
from retrieval.support.statements import Statement, folded, statements
from retrieval.terms import terms

Embed = Callable[[Sequence[str]], Vectors]

_PLACES = 3  # for each claim
_BEHIND = 0.12  # how far a place may score below the best
_MOST_EMBEDDED = 100  # statements; of more, runs are ranked first
_RUN = 6  # statements
_MOST_RUNS = 1000  # that are embedded
_RUNS = 4  # for each claim
_WORDS_WEIGHT = 0.2
_FIGURES_WEIGHT = 0.1
_SENTENCE = 3  # words, at least
_JOINED = 900  # characters


@dataclass(frozen=True)
class Passage:
    text: str
    title: str = ""
    page: int | None = None


@dataclass(frozen=True)
class Window:
    passage: int  # its place among those given
    quoted: tuple[Statement, ...]
    read: tuple[Statement, ...]  # those, and what stands just before them

    @property
    def text(self) -> str:
        parts: list[str] = []
        for each in self.read:
            parts += [each.heading and f"{each.heading}:", each.lead, each.text]
        return " ".join(filter(None, dict.fromkeys(parts)))


class Places:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.all = [(at, each) for at, one in enumerate(passages) for each in statements(one.text)]
        self._texts = [" ".join(filter(None, [s.heading, s.lead, s.text])) for _, s in self.all]

    def nearest(self, queries: Sequence[str], embed: Embed | None) -> list[list[tuple[float, int]]]:
        """For each query, scores and indexes into `all`, the best first."""
        scores = self._shared(queries)
        if embed and self.all and queries:
            asked = embed(queries)
            likely = self._likely(asked, scores, embed)
            scores[:, likely] += asked @ embed([self._texts[at] for at in likely]).T
        best = np.argsort(-scores, kind="stable")[:, : 4 * _PLACES]
        return [
            [(float(row[at]), int(at)) for at in order]
            for row, order in zip(scores, best, strict=True)
        ]

    def copy_of(self, claim: Claim, nearest: Sequence[tuple[float, int]]) -> Window | None:
        """Where it stands word for word: a whole sentence, since a part may be negated."""
        said = folded(claim.lead), folded(claim.text)
        for _, at in nearest:
            each = self.all[at][1]
            is_same = folded(each.text) == said[1] and folded(each.lead) == said[0]
            if is_same and each.is_whole and length(each.text) >= _SENTENCE:
                return self._window([at])
        return None

    def windows(self, nearest: Sequence[tuple[float, int]]) -> list[Window]:
        """The best places, and then several of one passage, for a claim that joins them."""
        close = [at for score, at in nearest[:_PLACES] if score >= nearest[0][0] - _BEHIND]
        found = [self._window([at]) for at in close]
        if close:
            passage = self.all[close[0]][0]
            together = [at for _, at in nearest if self.all[at][0] == passage][:_PLACES]
            while len(together) > 1 and len(self._window(together).text) > _JOINED:
                together.pop()
            found.append(self._window(together))
        return list({window.text: window for window in found[::-1]}.values())[::-1]

    def _window(self, quoted: Sequence[int]) -> Window:
        """A sentence may name its subject only as "it". A row or an item stands alone."""
        passage, read = self.all[quoted[0]][0], set(quoted)
        for at in quoted:
            if at and self.all[at - 1][0] == passage:
                before, own = self.all[at - 1][1], self.all[at][1]
                if not (own.is_row or own.lead or before.is_row):
                    read.add(at - 1)
        return Window(
            passage, *(tuple(self.all[at][1] for at in sorted(each)) for each in (quoted, read))
        )

    def _shared(self, queries: Sequence[str]) -> Vectors:
        """[queries, statements]: by the share of a query's words and figures that each holds."""
        scores = np.zeros((len(queries), len(self.all)), np.float32)
        for parts, weight in ((terms, _WORDS_WEIGHT), (figures, _FIGURES_WEIGHT)):
            held = [set[object](parts(text)) for text in self._texts]
            for row, query in zip(scores, queries, strict=True):
                if wanted := set[object](parts(query)):
                    row += [weight * len(wanted & each) / len(wanted) for each in held]
        return scores

    def _likely(self, asked: Vectors, shared: Vectors, embed: Embed) -> list[int]:
        """Of many statements, those in the runs nearest to a query, or with most of its words."""
        everything = range(len(self.all))
        if len(everything) <= _MOST_EMBEDDED:
            return list(everything)
        runs = [
            list(run) for _, run in groupby(everything, lambda at: (self.all[at][0], at // _RUN))
        ]
        runs = sorted(runs, key=lambda run: -shared[:, run].max())[:_MOST_RUNS]
        near = asked @ embed([" ".join(self.all[at][1].text for at in run) for run in runs]).T
        chosen = {at for run in np.argsort(-near)[:, :_RUNS].flat for at in runs[run]}
        return sorted(chosen | {int(at) for at in np.argsort(-shared)[:, :_PLACES].flat})
