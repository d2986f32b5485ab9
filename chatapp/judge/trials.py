"""The check that a model takes once for each question, and its stored result."""

import asyncio
import hashlib
import logging
from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from chatapp.base.text import storable
from chatapp.judge import asking, calibration, questions
from chatapp.judge.models import Trial
from chatapp.judge.question import Example, Question
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from inference.client import EngineError, OverloadedError, UnavailableError

logger = logging.getLogger(__name__)

_RETRY_AFTER_ERROR = timedelta(hours=6)
_AT_ONCE = 4


def key_of(model: ModelCard) -> str:
    """An admin may point a name at another server or model, which must earn its own trust."""
    at = model.server
    source = at and ((at.url, at.model) if at.external else at.hosted_id)
    return hashlib.sha256(repr((model.id, source)).encode()).hexdigest()[:16]


def stored(model: ModelCard, question: Question) -> Trial | None:
    rows = Trial.objects.filter(model_key=key_of(model), question=question.name)
    return rows.filter(version=question.version).first()


def standing(model: ModelCard, unused: Collection[Question] = ()) -> list[str]:
    """A line for each question, for admins."""
    lines = []
    for question in (each for each in questions.every() if each not in unused):
        if (trial := stored(model, question)) is None:
            result = "not checked yet"
        elif trial.error:
            result = f"not trusted, as the check failed. {trial.error}"
        else:
            score = f"{trial.right} of {len(question.examples)} examples right"
            result = f"{'trusted' if trial.passed else 'not trusted'}, with {score}"
        lines.append(f"{question.purpose or question.name}: {result}")
    return lines


def run_missing(model: ModelCard, unused: Collection[Question] = ()) -> None:
    """It waits for an idle engine. One that is down or full leaves the rest for next time."""
    for question in (each for each in questions.every() if each not in unused):
        trial = stored(model, question)
        if trial is None or (trial.error and timezone.now() - trial.tried_at > _RETRY_AFTER_ERROR):
            try:
                run(model, question)
            except (UnavailableError, OverloadedError) as error:
                logger.info("%s will be checked as a judge later: %s", model.id, error)
                return


def run(model: ModelCard, question: Question) -> Trial:
    try:
        fit = calibration.fit(question, engine.run(lambda _: _scores(model, question)))
        cause = ""
    except (UnavailableError, OverloadedError):
        raise
    except EngineError as error:
        fit, cause = calibration.Fit(0, 0, passed=False), storable(str(error))
    result = {"model": model.id[:200], "version": question.version, "error": cause} | vars(fit)
    mine = {"model_key": key_of(model), "question": question.name}
    with transaction.atomic():
        outdated = ~Q(version=question.version) | ~Q(error="")
        Trial.objects.filter(outdated, **mine).delete()
        return Trial.objects.get_or_create(result, **mine)[0]


async def _scores(model: ModelCard, question: Question) -> list[float | None]:
    client = engine.client_for(model)

    async def score(example: Example) -> float | None:
        return await asking.log_odds(
            client, model.id, question, example.material, priority=engine.IDLE_PRIORITY
        )

    first, *rest = question.examples
    scores = [await score(first)]
    if scores[0] is None:  # it does not answer in one word, so the rest would be wasted
        return [None] * len(question.examples)
    for start in range(0, len(rest), _AT_ONCE):
        scores += await asyncio.gather(*map(score, rest[start : start + _AT_ONCE]))
    return scores
