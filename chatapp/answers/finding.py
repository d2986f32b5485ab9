"""Which saved answer may be given outright, and which is only near."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from chatapp.answers.store import Answer
from chatapp.base.days import Day
from chatapp.judge.judging import Judge
from chatapp.judge.questions import fleeting, same_question
from chatapp.llm import embedder
from retrieval import matching
from retrieval.embedder import Vectors

_JUDGE_SECONDS = 5


@dataclass(frozen=True)
class Asked:
    question: str
    today: Day
    priority: int
    judge: Callable[[], Awaitable[Judge]]  # most questions never need it


async def same(asked: Asked, answers: Sequence[Answer]) -> Answer | None:
    """The first with the same text, or else a rewording that the judge confirms.

    The model is told the date, so a person's own answer holds only for its day and time zone.
    """
    current = [each for each in answers if each.day in ("", str(asked.today))]
    found = await asyncio.to_thread(nearly_same, asked.question, current)
    if found is None or found.is_fleeting:
        return None
    judge = await asked.judge()
    decide = partial(judge.decide, priority=asked.priority, timeout=_JUDGE_SECONDS)
    if not matching.is_same_text(asked.question, found.question):
        both = same_question.material(found.question, asked.question)
        if not await decide(same_question.QUESTION, both):
            return None
    if found.is_published:  # which was judged when it was written
        return found
    if not await judge.trusts(fleeting.QUESTION):
        return found
    is_fleeting = await decide(fleeting.QUESTION, fleeting.material(found.question))
    return found if is_fleeting is False else None  # Silence clears nothing.


def nearly_same(question: str, answers: Sequence[Answer]) -> Answer | None:
    """As far as can be told without a judge."""
    wanted = matching.plain(question)
    for answer in answers:
        if matching.plain(answer.question) == wanted:
            return answer
    if not embedder.default.ready:
        return None
    return _at(answers, matching.rewording(question, _questions(answers), embedder.embed_now))


def on_its_subject(question: str, published: Sequence[Answer]) -> Answer | None:
    """One that is alike only in its letters comes without its facts, as a mere draft."""
    if len(question) > matching.MAX_LENGTH or not published:
        return None
    if not embedder.default.ready:
        embedder.default.submit([])  # loads it for later turns
        if same_text := nearly_same(question, published):
            return same_text
        alike = draft(question, published)
        return alike and replace(alike, base_id=None, passages=(), source="")
    known = np.stack([_published_vector(text) for text in _questions(published)])
    return _at(published, matching.closest(embedder.embed_now([question])[0], known))


def draft(question: str, answers: Sequence[Answer]) -> Answer | None:
    return _at(answers, matching.most_alike(question, _questions(answers)))


@lru_cache(maxsize=4096)
def _published_vector(question: str) -> Vectors:
    vector: Vectors = embedder.embed_now([question])[0]
    return vector


def _questions(answers: Sequence[Answer]) -> list[str]:
    return [answer.question for answer in answers]


def _at(answers: Sequence[Answer], index: int | None) -> Answer | None:
    return None if index is None else answers[index]
