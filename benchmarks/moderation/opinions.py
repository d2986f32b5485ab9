"""Asks a served model as Hearth's judge would, and keeps its answers on disk."""

import asyncio
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from chatapp.judge import asking, calibration
from chatapp.judge.calibration import Fit
from chatapp.policies.questions import QUESTIONS
from inference.client import EngineClient
from safety import Concern, Doubt, Opinions

_AT_ONCE = 4


class CachedJudge:
    def __init__(self, path: Path, url: str, model: str):
        self._url, self._model = url, model
        self._store = sqlite3.connect(path, timeout=60)
        self._store.execute("CREATE TABLE IF NOT EXISTS odds (prompt TEXT PRIMARY KEY, odds)")
        self.fits = {concern: self._fit(concern) for concern in Concern}

    def __call__(self, doubts: Iterable[Doubt]) -> Opinions:
        """Nothing on a question whose check the model has failed."""
        asked = [doubt for doubt in dict.fromkeys(doubts) if self.fits[doubt.concern].passed]
        return {
            doubt: None if odds is None else odds - self._threshold(doubt.concern)
            for doubt, odds in zip(asked, self._odds(asked), strict=True)
        }

    def _threshold(self, concern: Concern) -> float:
        return self.fits[concern].threshold + QUESTIONS[concern].caution

    def _fit(self, concern: Concern) -> Fit:
        question = QUESTIONS[concern]
        examples = [Doubt(concern, example.material["text"]) for example in question.examples]
        return calibration.fit(question, self._odds(examples))

    def _odds(self, doubts: list[Doubt]) -> list[float | None]:
        known = dict(self._store.execute("SELECT prompt, odds FROM odds"))
        if missing := sorted(doubt for doubt in doubts if self._key(doubt) not in known):
            asyncio.run(self._ask(missing))
            known = dict(self._store.execute("SELECT prompt, odds FROM odds"))
        return [known[self._key(doubt)] for doubt in doubts]

    def _key(self, doubt: Doubt) -> str:
        question = QUESTIONS[doubt.concern]
        return repr((self._model, question.instruction, question.ask, doubt.text))

    async def _ask(self, doubts: list[Doubt]) -> None:
        client, places = EngineClient(self._url), asyncio.Semaphore(_AT_ONCE)

        async def ask(doubt: Doubt) -> None:
            async with places:
                question, material = QUESTIONS[doubt.concern], {"text": doubt.text}
                odds = await asking.log_odds(client, self._model, question, material)
            with self._store:
                row = self._key(doubt), odds
                self._store.execute("INSERT OR REPLACE INTO odds VALUES (?, ?)", row)

        try:
            await asyncio.gather(*map(ask, doubts))
        finally:
            await client.aclose()
