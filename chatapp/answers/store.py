"""The answers that a person may be given again."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db import transaction

from chatapp.accounts.models import User
from chatapp.answers.models import Candidate, PublishedAnswer
from chatapp.answers.scopes import knowledge_version
from chatapp.conversations.models import Feedback, Message, Status

_NEWEST = 200
LONGEST_QUESTION = 4000


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    reply_id: UUID | None = None  # None if it is published


def published(scope: str, since: datetime) -> list[Answer]:
    rows = PublishedAnswer.objects.filter(scope=scope, created_at__gt=since).exclude(text="")
    return [
        Answer(row.question.question, row.text)
        for row in rows.select_related("question")
        if row.knowledge == knowledge_version(row.question)
    ]


def own(user: User, scope: str, model: str, since: datetime) -> list[Answer]:
    """Newest first. A reply counts only while it is whole and nobody has found fault with it."""
    noted = Candidate.objects.filter(owner=user, scope=scope, created_at__gt=since)
    replies = (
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
        .order_by("-created_at")
        .values_list("parent__content", "content", "id", "tool_calls")
    )
    return [
        Answer(question, text, reply_id)
        for question, text, reply_id, tool_calls in replies[:_NEWEST]
        if not tool_calls
    ]


@transaction.atomic
def note(user: User, scope: str, reply_id: UUID) -> None:
    if Message.objects.filter(id=reply_id).exists():  # its conversation may just have been deleted
        Candidate.objects.update_or_create(
            reply_id=reply_id, defaults={"owner": user, "scope": scope}
        )


def forget(reply_ids: Collection[UUID]) -> None:
    Candidate.objects.filter(reply__in=reply_ids).delete()
