"""Tells a person what of theirs a moderator can read. It is read from the cases, so it is never
behind them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from uuid import UUID

from django.db.models import Q, QuerySet

from chatapp.accounts.models import User
from chatapp.conversations.models import Message
from chatapp.conversations.values import Moderation, Value
from chatapp.policies import erasure
from chatapp.policies.models import Case
from safety import Action, Category

_LISTED = 100  # of the API's, the newest


class Disclosure(Value):
    id: UUID
    created_at: datetime
    source: Literal["instructions", "api"]
    project_id: UUID | None  # whose instructions they are, unless they are the person's own
    reason: str
    text: str


def notices(messages: Sequence[Message]) -> dict[UUID | None, Moderation]:
    """For those that are flagged: what to show in place of the stored notice."""
    told = {m.id: Moderation.model_validate(m.moderation) for m in messages if m.moderation}
    found: dict[UUID | None, Moderation] = {}
    for case in _flags(messages):
        assert case.message_id is not None
        noun = (
            "An image in this message" if case.source == Case.Source.IMAGE else f"This {case.kind}"
        )
        reason = (
            f"{noun} was flagged for review because it seems to contain {_cause(case)}. "
            "A moderator can read it, but not the rest of the chat."
        )
        other = found.get(case.message_id) or told.get(case.message_id)
        found[case.message_id] = (
            other.model_copy(update={"reason": f"{other.reason} {reason}"})
            if other
            else Moderation(action="flagged", reason=reason)
        )
    return found


def of_instructions(case: Case, whose: str) -> Moderation:
    return Moderation(action="flagged", reason=_about_instructions(case, whose))


def outside_chats(user: User) -> list[Disclosure]:
    """The cases that hold a copy of their text, since no message can show these."""
    copies = user.cases.exclude(text="").order_by("-created_at")
    projects = erasure.instructions(user)
    of_theirs = copies.filter(source=Case.Source.INSTRUCTIONS)
    return [
        Disclosure(
            id=case.id,
            created_at=case.created_at,
            source="api" if case.source == Case.Source.API else "instructions",
            project_id=projects.get(case.digest),
            reason=_about_copy(case),
            text=case.text,
        )
        for case in [*of_theirs, *copies.filter(source=Case.Source.API)[:_LISTED]]
    ]


def _about_copy(case: Case) -> str:
    if case.source == Case.Source.INSTRUCTIONS:
        return _about_instructions(case, "these")
    taken = case.get_action_display().lower()
    return f"This {case.kind} on the API was {taken} because it seems to contain {_cause(case)}."


def _about_instructions(case: Case, whose: str) -> str:
    return (
        f"{whose.capitalize()} instructions were {case.get_action_display().lower()} because they "
        f"seem to contain {_cause(case)}. A moderator can read them until they are changed."
    )


def _cause(case: Case) -> str:
    return Category(case.category).description if case.category else "something to look at"


def _flags(messages: Sequence[Message]) -> QuerySet[Case]:
    """A block has a notice of its own, unless a supportive answer took its place."""
    findings = Case.objects.filter(message__in=messages).exclude(kind=Case.Kind.REPORT)
    return findings.filter(Q(action=Action.FLAG) | Q(at_risk=True)).order_by("created_at")
