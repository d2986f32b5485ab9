"""What a person asks of the moderators, and their answer."""

from uuid import UUID

from django.db import transaction
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.errors import ConflictError, InvalidError, NotFoundError
from chatapp.conversations import access
from chatapp.conversations.changes import announce
from chatapp.conversations.models import Message, Role, Status, uncited
from chatapp.policies import evidence
from chatapp.policies.access import effective_policy
from chatapp.policies.models import Case
from safety import Action

_LONGEST_NOTES = 20_000


@races.retried
def appeal(user: User, case_id: UUID, note: str) -> None:
    """Once for each case. It reopens one that a moderator confirmed without hearing the person."""
    case = user.cases.select_for_update().filter(id=case_id).first()
    if case is None or not (case.action == Action.BLOCK or case.at_risk):
        raise NotFoundError("There is no such case.")
    if case.appeal in ("granted", "refused"):
        raise ConflictError("A moderator has already decided this.")
    case.note, case.outcome = _added(case.note, note), Case.Outcome.OPEN
    case.appealed_at = case.appealed_at or timezone.now()
    case.save(update_fields=["note", "outcome", "appealed_at"])
    _tell(case)


@races.retried
def report(user: User, message_id: UUID, note: str) -> None:
    reply = access.message(user, message_id)
    if reply.role != Role.ASSISTANT:
        raise InvalidError("Only a reply can be reported.")
    access.locked_conversation(user, reply.conversation_id)  # or a deletion could miss the note
    values = {"policy_id": effective_policy(user).pk, "action": Action.FLAG}
    case, _ = user.cases.get_or_create(message=reply, kind=Case.Kind.REPORT, defaults=values)
    case.note, case.outcome = _added(case.note, note), Case.Outcome.OPEN
    case.save(update_fields=["note", "outcome"])


def _added(notes: str, note: str) -> str:
    if note in notes:
        return notes
    if len(notes) > _LONGEST_NOTES:
        raise ConflictError(
            "The moderators have your earlier notes, and there is no room for more."
        )
    return f"{notes}\n\n{note}".strip()


@transaction.atomic
def decide(case: Case, outcome: Case.Outcome, reviewer: User) -> None:
    """A false positive is undone: the message counts again, the reply is back, the pause ends.

    The caller has locked `case`.
    """
    was_cleared = case.is_cleared
    case.outcome, case.reviewer, case.reviewed_at = outcome, reviewer, timezone.now()
    case.save(update_fields=["outcome", "reviewer", "reviewed_at"])
    is_of_message = case.source == Case.Source.CHAT and case.action == Action.BLOCK
    if case.message and is_of_message and case.is_cleared != was_cleared:
        _set_blocked(case, case.message, blocked=was_cleared)
    _tell(case)


def _set_blocked(case: Case, message: Message, *, blocked: bool) -> None:
    settled = Message.objects.filter(id=message.id, status__in=(Status.COMPLETE, Status.BLOCKED))
    status = Status.BLOCKED if blocked else Status.COMPLETE
    if message.role == Role.USER:
        settled.update(status=status)
    else:
        content = "" if blocked else evidence.text_of(case).lstrip("\n")
        settled.update(status=status, content=content, error="", finish_reason="stop", **uncited())


def _tell(case: Case) -> None:
    if case.message is None:
        return
    for reply in [case.message, *case.message.children.all()]:
        if reply.moderation and reply.moderation["case_id"] == str(case.id):
            reply.moderation["appeal"] = case.appeal
            reply.save(update_fields=["moderation"])
    announce(case.message.conversation)
