"""The answers that a person may be given again."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import IntegrityError
from django.db.models import OuterRef, Q, QuerySet

from chatapp.accounts.models import User
from chatapp.answers.models import Candidate, PublishedAnswer
from chatapp.answers.scopes import files_of, knowledge_versions
from chatapp.base import commits
from chatapp.base.batching import upsert
from chatapp.conversations.models import Feedback, Message, Status
from chatapp.knowledge import access, sources
from chatapp.knowledge.models import Entry, Source

_NEWEST = 200
LONGEST_QUESTION = 4000


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    reply_id: UUID | None = None  # None if it is published
    day: str = ""  # the one that the model was told, if any
    base_id: str | None = None  # the knowledge base that a published one was written from
    passages: Sequence[dict[str, Any]] = ()
    source: str = ""  # the admin's text that it was written from
    is_fleeting: bool = False  # known to depend on the day or on chance

    @property
    def is_published(self) -> bool:
        return self.reply_id is None


def published(user: User, scope: str, since: datetime, found: Sequence[Source]) -> list[Answer]:
    """Where the chat's own files gave `found`, only answers from a knowledge base that has it."""
    found = [row for row in found if row.kind not in (sources.ACCOUNT, sources.PLAN)]
    if any(row.kind != "passage" for row in found):
        return []
    readable = Q(question__base=None) | Q(question__base__in=access.bases(user))
    recent = PublishedAnswer.objects.filter(readable, scope=scope, created_at__gt=since)
    rows = list(recent.exclude(text="").select_related("question"))
    versions = knowledge_versions(row.question for row in rows)
    base_ids = {row.question.base_id for row in rows}
    if file_ids := {row.file_id for row in found}:
        base_ids = {key for key in base_ids if file_ids.issubset(files_of(key))}
    return [
        _of_published(row)
        for row in rows
        if row.knowledge == versions[row.question] and row.question.base_id in base_ids
    ]


def _of_published(row: PublishedAnswer) -> Answer:
    return Answer(
        row.question.question,
        row.text,
        base_id=row.question.base_id,
        passages=row.passages,
        source=row.question.source,
        is_fleeting=row.is_fleeting,
    )


def file_left(instance: Entry, **_: Any) -> None:
    """Its version already withdraws an answer, but the row may quote the file."""
    PublishedAnswer.objects.filter(question__base=instance.base_id).delete()


def own(user: User, scope: str, model: str, since: datetime) -> list[Answer]:
    """Newest first. A reply counts only while it is whole and nobody has found fault with it."""
    replies = _sound_replies(user, scope, model, since)
    return [
        Answer(question, text, reply_id, day)
        for question, text, reply_id, day, tool_calls in replies
        if not tool_calls
    ]


def _sound_replies(user: User, scope: str, model: str, since: datetime) -> QuerySet[Message, Any]:
    noted = Candidate.objects.filter(owner=user, scope=scope, created_at__gt=since)
    return (
        Message.objects.filter(
            id__in=noted.values("reply"),
            status=Status.COMPLETE,
            finish_reason="stop",
            model=model,
            moderation__isnull=True,
            cases__isnull=True,
            parent__cases__isnull=True,
        )
        .exclude(feedback__rating=Feedback.Rating.DOWN)
        .exclude(content="")
        .annotate(day_told=noted.filter(reply=OuterRef("pk")).values("day"))
        .order_by("-created_at")
        .values_list("parent__content", "content", "id", "day_told", "tool_calls")[:_NEWEST]
    )


def note(user: User, scope: str, reply_id: UUID, day: str) -> None:
    # Its conversation may just have been deleted, and a power cut costs only a later hit.
    with suppress(IntegrityError), commits.unsynced():
        upsert(Candidate(reply_id=reply_id, owner=user, scope=scope, day=day))


def forget(reply_ids: Collection[UUID]) -> None:
    Candidate.objects.filter(reply__in=reply_ids).delete()
