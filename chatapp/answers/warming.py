"""Writing the answers to published questions, while the engine has nothing else to do."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from itertools import groupby

from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from chatapp.answers import scopes
from chatapp.answers.models import CacheSettings, PublishedAnswer, PublishedQuestion
from chatapp.base.database import query
from chatapp.base.errors import ForbiddenError, UnavailableError
from chatapp.base.text import storable
from chatapp.catalog import cards, hosting, judges, routing
from chatapp.history.budget import read_at_once
from chatapp.judge import trials
from chatapp.judge.judging import Judge
from chatapp.judge.questions import fleeting
from chatapp.knowledge import citations, entailing, search, sources
from chatapp.knowledge.models import Source
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from chatapp.policies.checks import ReplyGuard
from chatapp.policies.models import Policy
from inference.client import BadRequestError, EngineError, Finished, TextDelta
from inference.protocol import ChatRequest, Message

logger = logging.getLogger(__name__)

_RENEW_AFTER = 0.75  # of the lifetime, so that an answer is replaced before it lapses
_TIMEOUT_SECONDS = 600
_MAX_TOKENS = 2048
_FROM_SOURCE = "Answer from this text:"
_SALT = "published answers"


@dataclass(frozen=True)
class _Audience:
    policy: Policy
    model: ModelCard
    judge: Judge

    @property
    def scope(self) -> str:
        return scopes.scope(self.model.id, self.policy)


@dataclass(frozen=True)
class _Task:
    audience: _Audience
    published: PublishedQuestion
    version: str  # of its knowledge, from before that was searched


async def warm() -> None:
    """Whatever an outage or a busy engine leaves undone is still due at the next run."""
    try:
        due = await query(_due, await _audiences())
        for base_id, run in groupby(due, lambda task: task.published.base_id):
            tasks = list(run)
            found = await asyncio.to_thread(_search, base_id, tasks) if base_id else {}
            for task in tasks:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    await _answer(task, found.get(task.published.question, []))
    except (EngineError, UnavailableError, TimeoutError) as error:
        logger.info("Published questions will be answered later: %r", error)


async def _audiences() -> list[_Audience]:
    """Each policy that anyone can have, with its default model."""
    audiences, catalog = [], await cards.read()
    for policy in await query(_policies_in_use):
        try:
            model = (await routing.offered(policy, catalog))[0]
        except ForbiddenError:
            logger.info("The policy %r allows no model to answer with.", policy.name)
            continue
        if not model.external:  # which has no idle priority, and may cost money
            judging = None if judges.is_off() else judges.model_for(policy, catalog)
            audiences.append(_Audience(policy, model, Judge(judging, _SALT)))
    return audiences


def _policies_in_use() -> list[Policy]:
    in_use = Policy.objects.filter(Q(is_default=True) | Q(groups__isnull=False)).distinct()
    policies = list(in_use)
    if not any(policy.is_default for policy in policies):
        policies.append(Policy())
    for policy in policies:
        _ = policy.fingerprint  # reads its word lists, which the event loop cannot
    return policies


def _due(audiences: list[_Audience]) -> list[_Task]:
    """By knowledge base. Questions with none come first, as they need no index."""
    PublishedAnswer.objects.exclude(scope__in=[each.scope for each in audiences]).delete()
    since = timezone.now() - CacheSettings.current().lifetime * _RENEW_AFTER
    recent = PublishedAnswer.objects.filter(created_at__gt=since)
    written = set(recent.values_list("question", "scope", "knowledge"))
    questions = sorted(PublishedQuestion.objects.all(), key=lambda each: each.base_id or "")
    return [
        _Task(audience, published, version)
        for published, version in scopes.knowledge_versions(questions).items()
        for audience in audiences
        if (published.pk, audience.scope, version) not in written
    ]


def _search(base_id: str, tasks: Sequence[_Task]) -> dict[str, list[search.Hit]]:
    try:
        asked = {task.published.question for task in tasks}
        return search.relevant_to_each(asked, scopes.files_of(base_id))
    finally:
        connection.close()


async def _answer(task: _Task, hits: Sequence[search.Hit]) -> None:
    audience, published = task.audience, task.published
    if bool(hits) and await query(entailing.is_downloading):
        return  # It is still due at the next run.
    is_fleeting = await _is_fleeting(audience.judge, published.question)
    if is_fleeting is None:
        logger.info("A published question waits for the judge.")
        return
    chosen = sources.best_passages(hits, read_at_once(audience.model))
    rows = await sources.screened(audience.policy, chosen)
    if published.base_id and not rows:
        text, problem = "", "The knowledge base has no relevant passage that the policy allows."
    else:
        text, problem = await _write(audience, published, rows)
    if text and rows and (problem := await _unsupported(task, text, rows)):
        text = ""
    await query(_keep, task, text, problem, rows if text else [], is_fleeting)


async def _is_fleeting(judge: Judge, question: str) -> bool | None:
    """None while the judge is silent or has yet to take its check. With no judge, it is not."""
    if judge.model is None:
        return False
    trial = await query(trials.stored, judge.model, fleeting.QUESTION)
    if trial and not trial.passed:
        return False
    material = fleeting.material(question)
    return await judge.decide(fleeting.QUESTION, material, priority=engine.IDLE_PRIORITY)


async def _unsupported(task: _Task, text: str, rows: Sequence[Source]) -> str:
    """Why the answer cannot be cited, if so."""
    cited = await citations.final(text, rows, task.published.question, task.audience.judge)
    if cited.citations:
        return ""
    if cited.read:
        return "No judge could tell whether the knowledge base supports the model's answer."
    return "No passage of the knowledge base supports the model's answer."


async def _write(
    audience: _Audience, published: PublishedQuestion, rows: Sequence[Source]
) -> tuple[str, str]:
    """The answer, or else why there is none."""
    await hosting.ready(audience.model)
    text, reason = "", ""
    try:
        stream = engine.client_for(audience.model).chat_stream(_request(audience, published, rows))
        async with aclosing(stream) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    text += storable(event.text)
                elif isinstance(event, Finished):
                    reason = event.reason
    except BadRequestError as refusal:
        return "", str(refusal)
    if reason != "stop" or not text.strip():
        return "", "The model did not finish its answer."

    # Otherwise everyone who asked would have a case opened against them.
    guard = await ReplyGuard.open(audience.policy)
    await guard.feed(text)
    await guard.finish()
    return (
        ("", "The policy's moderation flags the answer.") if guard.verdict.flagged else (text, "")
    )


def _request(
    audience: _Audience, published: PublishedQuestion, rows: Sequence[Source]
) -> ChatRequest:
    source = published.source and f"{_FROM_SOURCE}\n\n{published.source}"
    system = "\n\n".join(filter(None, (audience.policy.system_prompt, source)))
    messages = [Message(role="system", content=system)] if system else []
    asked = "\n\n".join(filter(None, (sources.present(rows), published.question)))
    return engine.greedy_request(
        audience.model,
        [*messages, Message(role="user", content=asked)],
        max_tokens=min(_MAX_TOKENS, audience.model.context_length // 4),
        priority=engine.IDLE_PRIORITY,
        cache_salt=_SALT,
        cache_spill=not rows,
    )


@transaction.atomic
def _keep(task: _Task, text: str, problem: str, rows: Sequence[Source], is_fleeting: bool) -> None:
    audience = task.audience
    published = PublishedQuestion.objects.filter(pk=task.published.pk).first()
    if published and scopes.knowledge_version(published) == task.version:
        PublishedAnswer.objects.update_or_create(
            question=published,
            scope=audience.scope,
            defaults={
                "knowledge": task.version,
                "written_for": f"{audience.policy.name}, {audience.model.id}",
                "text": text,
                "passages": [
                    {"file_id": row.file_id, "title": row.title, "page": row.page, "text": row.text}
                    for row in rows
                ],
                "is_fleeting": is_fleeting,
                "problem": problem,
                "created_at": timezone.now(),
            },
        )
