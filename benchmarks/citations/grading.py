"""Cites each case as the app would, and counts."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.citations.cases import Case
from chatapp.judge import asking, calibration
from chatapp.judge.judging import Judge
from chatapp.judge.question import Material, Question
from chatapp.judge.questions.support import QUESTION
from chatapp.knowledge import citations, entailing
from chatapp.knowledge.citations import Cited
from chatapp.knowledge.models import Source
from chatapp.llm import engine
from chatapp.ops import schema
from inference.client import EngineClient

_AT_ONCE = 4


class _Answers:
    """The served model's log-odds, each asked for once, and without waiting for an idle engine."""

    def __init__(self, client: EngineClient, model: str, path: Path) -> None:
        self._client, self._model, self._path = client, model, path
        rows = map(json.loads, path.read_bytes().splitlines()) if path.exists() else ()
        self._known: dict[tuple[str, ...], float | None] = {(*row[:-1],): row[-1] for row in rows}
        self._room = asyncio.Semaphore(_AT_ONCE)
        self.used = 0

    async def to(self, material: Material) -> float | None:
        self.used += 1
        if (key := (self._model, QUESTION.version, *material.values())) not in self._known:
            async with self._room:
                odds = await asking.log_odds(self._client, self._model, QUESTION, material)
            self._known[key] = odds
            with self._path.open("a") as file:
                print(json.dumps([*key, odds]), file=file)
        return self._known[key]


@dataclass(frozen=True)
class _Served(Judge):
    answers: _Answers | None = None
    threshold: float = 0

    async def trusts(self, question: Question) -> bool:
        return True

    async def margin(self, question: Question, material: Material, **_: object) -> float | None:
        odds = await self.answers.to(material) if self.answers else None
        return None if odds is None else odds - self.threshold - question.caution


def report(cases: Sequence[Case], answers: Path | None) -> None:
    schema.migrate()
    if entailing.model:
        entailing.model.fetch(seconds=None)
        print(f"{entailing.model.model_name} is trusted: {entailing.trusted() is not None}")

    async def run(client: EngineClient) -> None:
        judge = await _checked(client, answers) if answers else Judge()
        results = await asyncio.gather(*(_cited(case, judge) for case in cases))
        print(_summary(cases, results))
        if isinstance(judge, _Served) and judge.answers:
            print(f"It was asked {judge.answers.used - len(QUESTION.examples)} questions.")

    engine.run(run)


async def _checked(client: EngineClient, path: Path) -> Judge:
    model = await engine.model_card(client)
    answers = _Answers(client, model.id, path)
    scores = await asyncio.gather(*(answers.to(each.material) for each in QUESTION.examples))
    fit = calibration.fit(QUESTION, scores)
    print(f"{model.id} is trusted: {fit.passed} ({fit.right} of {len(scores)} examples right)")
    return _Served(answers=answers, threshold=fit.threshold) if fit.passed else Judge()


async def _cited(case: Case, judge: Judge) -> Cited:
    rows = [
        Source(title=case.title, text=text, url=str(at)) for at, text in enumerate(case.passages)
    ]
    return await citations.final(case.reply, rows, case.question, judge)


def _summary(cases: Sequence[Case], results: Sequence[Cited]) -> str:
    pairs = [
        (case.right, {int(each.url or 0) for each in result.citations})
        for case, result in zip(cases, results, strict=True)
    ]
    answered = [bool(right & cited) for right, cited in pairs if right]
    false = sum(len(cited - right) for right, cited in pairs)
    return (
        f"{sum(answered)} of {len(answered)} right replies are cited; {false} of "
        f"{sum(len(cited) for _, cited in pairs)} citations are false, "
        f"with {len(pairs) - len(answered)} replies that deserve none"
    )
