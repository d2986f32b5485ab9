"""Each pair's way through the cache's checks: text, structure, similarity, and the judge.

The judge first takes the check that it takes in an installation, and gets its threshold from that.
"""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.answer_cache.pairs import Pair
from chatapp.judge import asking, calibration
from chatapp.judge.question import Material, Question
from chatapp.judge.questions import same_question
from inference.client import EngineClient
from retrieval import matching
from retrieval.embedder import Embedder, Vectors
from retrieval.matching.search import Embed

Stage = Literal["structure", "similarity", "judge"]

_AT_ONCE = 4
_PATIENCE_SECONDS = 1200


@dataclass(frozen=True)
class Outcome:
    pair: Pair
    stopped_by: Stage | None  # None for a hit
    has_draft: bool


@dataclass(frozen=True)
class Judge:
    url: str
    kept: Path | None = None  # one model's scores, so that a run can be taken up again

    def check(self, question: Question) -> calibration.Fit:
        return calibration.fit(
            question, self.scores(question, [e.material for e in question.examples])
        )

    def decide(self, question: Question, materials: Sequence[Material]) -> list[bool | None]:
        fit = self.check(question)
        if not fit.passed:
            return [None] * len(materials)
        threshold = fit.threshold + question.caution
        return [None if s is None else s > threshold for s in self.scores(question, materials)]

    def scores(self, question: Question, materials: Sequence[Material]) -> list[float | None]:
        return asyncio.run(self._scores(question, materials))

    async def _scores(
        self, question: Question, materials: Sequence[Material]
    ) -> list[float | None]:
        slots = asyncio.Semaphore(_AT_ONCE)

        async def score(material: Material) -> float | None:
            name = hashlib.sha256(repr(question.messages(material)).encode()).hexdigest()
            if self.kept and (self.kept / name).exists():
                known: float | None = json.loads((self.kept / name).read_text())
                return known
            async with slots:
                odds = await asking.log_odds(client, "default", question, material)
            if self.kept:
                (self.kept / name).write_text(json.dumps(odds))
            return odds

        async with EngineClient(self.url, read_timeout=_PATIENCE_SECONDS) as client:
            return await asyncio.gather(*map(score, materials))


def outcomes(pairs: Sequence[Pair], embed: Embed, judge: Judge | None) -> list[Outcome]:
    stages = {pair: before_the_judge(pair, embed) for pair in pairs}
    asked = [pair for pair, stage in stages.items() if stage == "judge"]
    if judge:
        materials = [same_question.material(pair.known, pair.asked) for pair in asked]
        verdicts = judge.decide(same_question.QUESTION, materials)
        stages |= {pair: None for pair, verdict in zip(asked, verdicts, strict=True) if verdict}
    return [
        Outcome(pair, stages[pair], matching.most_alike(pair.asked, [pair.known]) is not None)
        for pair in pairs
    ]


def before_the_judge(pair: Pair, embed: Embed) -> Stage | None:
    if matching.is_same_text(pair.known, pair.asked):
        return None
    if matching.difference(pair.known, pair.asked):
        return "structure"
    return "similarity" if matching.rewording(pair.asked, [pair.known], embed) is None else "judge"


def embedding_once(pairs: Sequence[Pair]) -> Embed:
    """For those that the structural check lets through."""
    passed = (pair for pair in pairs if not matching.difference(pair.known, pair.asked))
    texts = sorted({text for pair in passed for text in (pair.known, pair.asked)}, key=len)
    vectors = dict(zip(texts, Embedder().embed(texts), strict=True))

    def embed(wanted: Sequence[str]) -> Vectors:
        return np.stack([vectors[text] for text in wanted])

    return embed
