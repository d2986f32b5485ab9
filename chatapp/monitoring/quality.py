"""The quality watch: a model answers known questions, and is compared with its own past."""

import asyncio
import hashlib
import logging
import statistics
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

from django.db import transaction

from chatapp.base.text import storable
from chatapp.catalog import cards, hosting
from chatapp.llm import engine, tokens
from chatapp.llm.cards import ModelCard
from chatapp.monitoring import alerts, questions
from chatapp.monitoring.models import Check, Watch
from chatapp.monitoring.questions import Question
from inference.client import EngineError, Finished, OverloadedError, TextDelta

logger = logging.getLogger(__name__)

CAUSES = ("score", "speed", "answer")
_USUAL_OF = 7  # checks
_TIMEOUT_SECONDS = 120  # for one answer
_ANSWER_TOKENS = 400  # enough for a model that thinks first
_PACE_TOKENS = 48
_PACE_TASKS = [f"Describe {thing} in detail." for thing in ("a harbour", "a forest", "a market")]


@dataclass(frozen=True)
class Usual:
    score: float
    speed: float | None


def watched() -> list[ModelCard]:
    catalog = engine.run(lambda _: cards.read())
    return [each.card for each in catalog.listings if each.entry.is_watched]


def check(model: ModelCard) -> None:
    watch = Watch.current()
    asked = questions.parse(watch.questions or questions.SHIPPED)
    try:
        result = engine.run(lambda _: _examine(model, asked))
    except (TimeoutError, OverloadedError):
        # Idle work waits for as long as people keep our own engine busy.
        if model.external:
            alerts.report(f"answer:{model.id}", f"{model.id} is overloaded or does not answer.")
        logger.info("%s was too busy to be checked.", model.id)
    except EngineError as error:
        alerts.report(f"answer:{model.id}", f"{model.id} failed the quality watch. {error}")
    else:
        _judge(result, watch)


def usual(model: str, series: str) -> Usual | None:
    """The medians of the last good checks. A drop never becomes usual by lasting."""
    good = Check.objects.filter(model=model, series=series, has_dropped=False)
    if not (recent := list(good.order_by("-at")[:_USUAL_OF])):
        return None
    speeds = [each.speed for each in recent if each.speed]
    score = statistics.median(each.score for each in recent)
    return Usual(score, statistics.median(speeds) if speeds else None)


@transaction.atomic
def accept(latest: Check) -> None:
    """Make a check the measure of those to come."""
    Check.objects.filter(model=latest.model, at__lt=latest.at).update(series="")
    Check.objects.filter(pk=latest.pk).update(has_dropped=False)
    for cause in ("score", "speed"):
        alerts.report(f"{cause}:{latest.model}", None)


@transaction.atomic
def _judge(result: Check, watch: Watch) -> None:
    name, found = result.model, dict[str, str]()
    if before := usual(name, result.series):
        if before.score - result.score >= watch.score_drop:
            found["score"] = (
                f"{name} answered {result.score:.0f}% of the questions rightly, and usually "
                f"{before.score:.0f}%."
            )
        floor = (before.speed or 0) * (1 - watch.speed_drop / 100)
        if result.speed and result.speed <= floor:
            found["speed"] = (
                f"{name} wrote {result.speed:.1f} tokens a second, and usually {before.speed:.1f}."
            )
    result.has_dropped = bool(found)
    result.save()
    for cause in CAUSES:
        alerts.report(f"{cause}:{name}", found.get(cause))


async def _examine(model: ModelCard, asked: Sequence[Question]) -> Check:
    await hosting.ready(model)
    missed = []
    for question in asked:
        reply, _ = await _ask(model, f"{question.text} Answer briefly.", _ANSWER_TOKENS)
        if not question.is_answered_by(reply):
            missed.append([question.text, storable(reply.rpartition("</think>")[2].strip()[:300])])
    # The best of several, as a person's reply that comes meanwhile holds idle work up.
    speeds = [(await _ask(model, task, _PACE_TOKENS))[1] for task in _PACE_TASKS]
    return Check(
        model=model.id,
        series=hashlib.sha256(repr(asked).encode()).hexdigest(),
        score=100 * (1 - len(missed) / len(asked)),
        speed=max(speeds) or None,
        missed=missed,
    )


async def _ask(model: ModelCard, text: str, max_tokens: int) -> tuple[str, float]:
    """The reply, and its tokens a second after the first. 0 if it came in one piece."""
    request = engine.greedy_request(
        model,
        text,
        max_tokens=min(max_tokens, model.context_length // 2),
        priority=engine.IDLE_PRIORITY,
        cache_spill=False,
    )
    pieces, times, count = [], [], 0
    stream = engine.chat_stream(model, request)
    async with asyncio.timeout(_TIMEOUT_SECONDS), aclosing(stream) as events:
        async for event in events:
            if isinstance(event, TextDelta):
                pieces.append(event.text)
                times.append(time.monotonic())
            elif isinstance(event, Finished) and event.usage:
                count = event.usage.completion_tokens
    reply, seconds = "".join(pieces), times[-1] - times[0] if times else 0
    return reply, ((count or tokens.about(reply)) - 1) / seconds if seconds else 0
