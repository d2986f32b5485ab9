"""The judge that the rest of the app asks."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from chatapp.base.database import query
from chatapp.judge import asking, trials
from chatapp.judge.question import Material, Question
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from inference.client import EngineClient, EngineError
from inference.protocol import ChatRequest

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judge:
    """For one person and one piece of work. Where it gives None, the caller does the safe thing."""

    model: ModelCard | None = None
    cache_salt: str | None = field(default=None, repr=False)
    _thresholds: dict[str, float | None] = field(default_factory=dict, repr=False, compare=False)

    async def trusts(self, question: Question) -> bool:
        return await self._threshold(question) is not None

    async def decide(
        self,
        question: Question,
        material: Material,
        *,
        priority: int = 0,
        timeout: float | None = None,
    ) -> bool | None:
        margin = await self.margin(question, material, priority=priority, timeout=timeout)
        return None if margin is None else margin > 0

    async def margin(
        self,
        question: Question,
        material: Material,
        *,
        priority: int = 0,
        timeout: float | None = None,
    ) -> float | None:
        """How far towards yes, in log-odds. None if no model is trusted or gave an answer."""

        def ask(client: EngineClient, model: str) -> Awaitable[float | None]:
            return asking.log_odds(
                client, model, question, material, cache_salt=self.cache_salt, priority=priority
            )

        return await self._margin(question, ask, timeout)

    async def margin_after(
        self, question: Question, request: ChatRequest, *, timeout: float | None = None
    ) -> float | None:
        """As `margin`, for a request to this judge's model that ends with the question."""
        return await self._margin(
            question, lambda client, _: asking.log_odds_after(client, request), timeout
        )

    async def _margin(
        self,
        question: Question,
        ask: Callable[[EngineClient, str], Awaitable[float | None]],
        timeout: float | None,
    ) -> float | None:
        model, threshold = self.model, await self._threshold(question)
        if model is None or threshold is None:
            return None
        try:
            async with asyncio.timeout(timeout):
                odds = await ask(engine.client_for(model), model.id)
        except (EngineError, TimeoutError) as error:
            # Not the server's words, which may quote the material.
            cause = type(error).__name__
            logger.warning("The judge gave no answer to %r: %s", question.name, cause)
            return None
        return None if odds is None else odds - threshold

    async def _threshold(self, question: Question) -> float | None:
        if self.model and question.name not in self._thresholds:
            trial = await query(trials.stored, self.model, question)
            fitted = trial.threshold + question.caution if trial and trial.passed else None
            self._thresholds[question.name] = fitted
        return self._thresholds.get(question.name)
