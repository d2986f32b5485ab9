"""Filing what moderation found, and telling the person."""

import hashlib
from typing import Any
from uuid import UUID, uuid4, uuid5

from django.db import transaction

from chatapp.accounts.models import User
from chatapp.base.text import storable
from chatapp.conversations.models import Message, Role
from chatapp.conversations.values import Moderation
from chatapp.policies import cooldowns
from chatapp.policies.models import Block, Case, Policy
from safety import Action, Verdict
from safety.categories import CLASSIFIED

_EXCERPT = 4000
_MATCHES = 20


def needs_review(verdict: Verdict) -> bool:
    return verdict.flagged or verdict.self_harm


def digest(text: str) -> str:
    return hashlib.sha256(storable(text).encode()).hexdigest()


def of_message(
    user: User, policy: Policy, message: Message, verdict: Verdict, attempt: UUID
) -> Case:
    """The case refers to the message and copies none of it.

    Here and below, `attempt` stands for the turn or request that a block refuses. Each counts once,
    however often a crash has it judged. With None, the text is only left out of a later prompt.
    """
    kind = Case.Kind.MESSAGE if message.role == Role.USER else Case.Kind.REPLY
    same = {"message": message, "kind": kind, "source": Case.Source.CHAT}
    return _file(user, policy, verdict, attempt, same)


def of_image(
    user: User, policy: Policy, image_id: str, verdict: Verdict, attempt: UUID | None, turn: Message
) -> Case:
    """It belongs to the message that the image came with, or else to the `turn` that read it."""
    holders = Message.objects.filter(conversation=turn.conversation_id, attachments__file=image_id)
    sent_with = holders.order_by("attachments").values_list("id", flat=True).first()
    same = {"message_id": sent_with or turn.id, "image_id": image_id}
    values: dict[str, Any] = {"kind": Case.Kind.MESSAGE, "source": Case.Source.IMAGE}
    return _file(user, policy, verdict, attempt, same, **values)


def of_instructions(user: User, policy: Policy, text: str, verdict: Verdict, attempt: UUID) -> Case:
    """The digest is of the text as it is stored, which is how `erasure` knows that it still is."""
    same = {"kind": Case.Kind.MESSAGE, "source": Case.Source.INSTRUCTIONS, "digest": digest(text)}
    return _file(user, policy, verdict, attempt, same, text=_excerpt(verdict.text, verdict))


def of_request(
    user: User,
    policy: Policy,
    kind: Case.Kind,
    text: str,
    verdict: Verdict,
    attempt: UUID | None,
    is_carried: bool = False,
) -> Case:
    """For the API, whose text is stored nowhere else. The same text again is the same case.

    A text that `is_carried` stands before a newer message. It is held against the person once.
    """
    same = {"kind": kind, "source": Case.Source.API, "digest": digest(text)}
    excerpt = _excerpt(text, verdict)
    return _file(user, policy, verdict, attempt, same, is_carried=is_carried, text=excerpt)


def of_temporary(user: User, policy: Policy, kind: Case.Kind, verdict: Verdict) -> Case | None:
    """Only that there was a block, so that cool-downs and appeals work. Nothing of the text."""
    if not verdict.blocked or verdict.self_harm:
        return None
    return _file(user, policy, verdict, uuid4(), None, kind=kind, source=Case.Source.TEMPORARY)


def notice(verdict: Verdict, case: Case | None, *, of_reply: bool = False) -> Moderation | None:
    """What is stored for the person. They learn of a flag from its case, in `disclosure`."""
    case_id, appeal = (case.id, case.appeal) if case else (None, None)
    if verdict.self_harm:
        reason = "This message seems to speak of self-harm, so it was not sent to the model."
        return Moderation(action="support", reason=reason, case_id=case_id, appeal=appeal)
    if verdict.blocked:
        return Moderation(
            action="withdrawn" if of_reply else "blocked",
            reason=verdict.reason,
            case_id=case_id,
            appeal=appeal,
        )
    return redaction(verdict)


def redaction(verdict: Verdict) -> Moderation | None:
    if Action.REDACT not in verdict.actions.values():
        return None
    reason = "Part of this message was removed." if verdict.blocked else verdict.reason
    return Moderation(action="redacted", reason=reason)


@transaction.atomic
def _file(
    user: User,
    policy: Policy,
    verdict: Verdict,
    attempt: UUID | None,
    same: dict[str, Any] | None,
    *,
    is_carried: bool = False,
    **values: Any,
) -> Case:
    action = Action.BLOCK if verdict.blocked else Action.FLAG
    case = user.cases.filter(**same).first() if same else None
    if case and case.is_cleared:
        return case
    if case is None or action.severity > Action(case.action).severity:
        case = case or Case(user=user, **(same or {}), **values)
        _record(case, policy, action, verdict)
        attempt = attempt or case.id
    if verdict.blocked and attempt:
        offender = None if is_carried and case.blocks.exists() else user
        event = {"user": offender, "case": case, "kind": case.kind, "category": verdict.category}
        Block.objects.get_or_create(id=uuid5(case.id, str(attempt)), defaults=event)
        cooldowns.begin_if_due(user, policy)
    return case


def _record(case: Case, policy: Policy, action: Action, verdict: Verdict) -> None:
    # The policy may have been deleted since the turn began.
    case.policy = Policy.objects.filter(pk=policy.pk).first()
    case.action, case.at_risk = action, verdict.self_harm
    case.judged = verdict.judged or ""
    causes = (category for category, taken in verdict.actions.items() if taken == action)
    case.category = next(causes, verdict.category or "")
    case.scores = {category: round(score, 4) for category, score in verdict.scores.items()}
    names_entries = case.source != Case.Source.TEMPORARY  # an entry would be a word of the chat
    matches = (
        (span.label, span.entry if names_entries else "")
        for span in verdict.spans
        if span.category not in CLASSIFIED
    )
    case.matches = list(dict.fromkeys(matches))[:_MATCHES]
    case.save()


def _excerpt(text: str, verdict: Verdict) -> str:
    start = max(verdict.spans[0].start - _EXCERPT // 4, 0) if verdict.spans else 0
    return storable(text[min(start, max(len(text) - _EXCERPT, 0)) :][:_EXCERPT])
