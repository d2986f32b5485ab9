"""A case keeps no text that its author has deleted. The case stays, for the figures."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.base.jobs.registry import enqueue
from chatapp.conversations.jobs import scrub
from chatapp.policies import cases
from chatapp.policies.models import Case


def of_conversation(conversation_id: UUID) -> None:
    """Call it in the transaction that deletes or hides the conversation."""
    _empty(Case.objects.filter(message__conversation=conversation_id), message=None, image=None)


def of_instructions(user: User) -> None:
    """Call it once their own, or a project's, have been changed or deleted."""
    held = user.cases.filter(source=Case.Source.INSTRUCTIONS).exclude(digest="")
    if held.exists() and _empty(held.exclude(digest__in=list(instructions(user))), digest=""):
        enqueue(scrub, key="case")


def before(user: User, cutoff: datetime) -> None:
    """For retention."""
    if _empty(user.cases.filter(created_at__lt=cutoff).exclude(text="", note="", matches=[])):
        enqueue(scrub, key="case")


def instructions(user: User) -> dict[str, UUID | None]:
    """The digests of those that are stored, each with its project."""
    own = User.objects.values_list("instructions", flat=True).get(pk=user.pk)
    texts = [*user.projects.values_list("id", "instructions"), (None, own)]
    return {cases.digest(text.strip()): project_id for project_id, text in texts}


def _empty(found: QuerySet[Case], **others: Any) -> int:
    return found.update(text="", note="", matches=[], **others)
