"""Putting the classifier's doubts to the judge, within a bound on how long that may take."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable

from chatapp.base.database import query
from chatapp.judge.judging import Judge
from chatapp.judge.models import Trial
from chatapp.policies.questions import QUESTIONS
from safety import Concern, Doubt, Opinions

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 30.0
MOST_QUESTIONS = 4
_HEARINGS = 8


class SecondOpinion:
    """For one message, reply or set of documents. It costs nothing until there is a doubt.

    `find` gives None during an outage. A judge that has once failed is not waited for again.
    """

    def __init__(self, find: Callable[[], Awaitable[Judge | None]], *, priority: int = 0) -> None:
        self._find, self._priority = find, priority
        self._judge: Judge | None = None
        self._given: dict[Doubt, float | None] = {}
        self._has_failed = False
        self._hearings = _HEARINGS

    def renew(self) -> None:
        """Allows as many questions again, for the next of several texts."""
        self._given = {}

    def grant_hearing(self) -> None:
        """For a message that would otherwise be blocked unheard, late in a history."""
        if self._hearings:
            self._hearings -= 1
            self.renew()

    async def on(self, doubts: Iterable[Doubt]) -> Opinions:
        """The first few that a judge is trusted with. The classifier decides the rest alone."""
        if self._judge is None and not self._has_failed:
            self._judge = await self._find()
            self._has_failed = self._judge is None
        new = [doubt for doubt in dict.fromkeys(doubts) if doubt not in self._given]
        trusted = {each for each in {doubt.concern for doubt in new} if await self._trusts(each)}
        asked = [doubt for doubt in new if doubt.concern in trusted]
        asked = asked[: MOST_QUESTIONS - len(self._given)]
        self._given |= zip(asked, await asyncio.gather(*map(self._ask, asked)), strict=True)
        if any(self._given[doubt] is None for doubt in asked):
            self._has_failed = True
            logger.warning("The judge left a doubt open, so the classifier decides it warily.")
        return dict(self._given)

    async def _trusts(self, concern: Concern) -> bool:
        """In an outage nobody knows which model would judge, so any that has passed counts."""
        question = QUESTIONS[concern]
        if self._judge:
            return await self._judge.trusts(question)
        passed = Trial.objects.filter(question=question.name, version=question.version, passed=True)
        return await query(passed.exists)

    async def _ask(self, doubt: Doubt) -> float | None:
        if self._judge is None or self._has_failed:
            return None
        question, material = QUESTIONS[doubt.concern], {"text": doubt.text}
        return await self._judge.margin(
            question, material, priority=self._priority, timeout=PATIENCE_SECONDS
        )
