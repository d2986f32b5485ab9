"""Writing the answers to published questions, while the engine has nothing else to do."""

import asyncio
import logging
from contextlib import aclosing
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from chatapp.answers import scopes
from chatapp.answers.models import CacheSettings, PublishedAnswer, PublishedQuestion
from chatapp.catalog import hosting, routing
from chatapp.database import query
from chatapp.errors import ForbiddenError, UnavailableError
from chatapp.policies.checks import ReplyGuard
from chatapp.policies.models import Policy
from chatapp.text import storable
from chatapp.turns import engine
from chatapp.turns.prompt import ModelCard
from inference.client import BadRequestError, EngineError, Finished, TextDelta
from inference.protocol import NO_THINKING, ChatRequest, Message

logger = logging.getLogger(__name__)

_RENEW_AFTER = 0.75  # of the lifetime, so that an answer is replaced before it lapses
_PATIENCE_SECONDS = 600
_MAX_TOKENS = 2048
_FROM_SOURCE = "Answer from this text:"
_SALT = "published answers"


@dataclass(frozen=True)
class _Audience:
    policy: Policy
    model: ModelCard

    @property
    def scope(self) -> str:
        return scopes.scope(self.model.id, self.policy)


async def warm() -> None:
    """Whatever an outage or a busy engine leaves undone is still due at the next run."""
    try:
        audiences = await _audiences()
        for audience, published in await query(_due, audiences):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                text, problem = await _write(audience, published)
            await query(_keep, audience, published, text, problem)
    except (EngineError, UnavailableError, TimeoutError) as error:
        logger.info("Published questions will be answered later: %r", error)


async def _audiences() -> list[_Audience]:
    """Each policy that anyone can have, with its default model."""
    audiences = []
    for policy in await query(_policies_in_use):
        try:
            model = (await routing.offered(policy))[0]
        except ForbiddenError:
            logger.info("The policy %r allows no model to answer with.", policy.name)
            continue
        if not model.foreign:  # which has no idle priority, and may cost money
            audiences.append(_Audience(policy, model))
    return audiences


def _policies_in_use() -> list[Policy]:
    in_use = Policy.objects.filter(Q(is_default=True) | Q(groups__isnull=False)).distinct()
    policies = list(in_use)
    if not any(policy.is_default for policy in policies):
        policies.append(Policy())
    for policy in policies:
        _ = policy.fingerprint  # reads its word lists, which the event loop cannot
    return policies


def _due(audiences: list[_Audience]) -> list[tuple[_Audience, PublishedQuestion]]:
    PublishedAnswer.objects.exclude(scope__in=[each.scope for each in audiences]).delete()
    since = timezone.now() - CacheSettings.current().lifetime * _RENEW_AFTER
    recent = PublishedAnswer.objects.filter(created_at__gt=since)
    written = set(recent.values_list("question", "scope", "knowledge"))
    return [
        (audience, published)
        for published in PublishedQuestion.objects.all()
        for audience in audiences
        if (published.pk, audience.scope, scopes.knowledge_version(published)) not in written
    ]


async def _write(audience: _Audience, published: PublishedQuestion) -> tuple[str, str]:
    """The answer, or else why there is none."""
    await hosting.ready(audience.model)
    text, reason = "", ""
    try:
        stream = engine.client_for(audience.model).chat_stream(_request(audience, published))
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


def _request(audience: _Audience, published: PublishedQuestion) -> ChatRequest:
    source = published.source and f"{_FROM_SOURCE}\n\n{published.source}"
    system = "\n\n".join(filter(None, (audience.policy.system_prompt, source)))
    messages = [Message(role="system", content=system)] if system else []
    return ChatRequest(
        model=audience.model.id,
        messages=[*messages, Message(role="user", content=published.question)],
        max_tokens=min(_MAX_TOKENS, audience.model.context_length // 4),
        chat_template_kwargs=NO_THINKING,
        temperature=0,
        priority=engine.IDLE_PRIORITY,
        cache_salt=_SALT,
    )


@transaction.atomic
def _keep(audience: _Audience, published: PublishedQuestion, text: str, problem: str) -> None:
    unchanged = PublishedQuestion.objects.filter(
        pk=published.pk, question=published.question, source=published.source
    )
    if unchanged.exists():
        PublishedAnswer.objects.update_or_create(
            question=published,
            scope=audience.scope,
            defaults={
                "knowledge": scopes.knowledge_version(published),
                "written_for": f"{audience.policy.name}, {audience.model.id}",
                "text": text,
                "problem": problem,
                "created_at": timezone.now(),
            },
        )
