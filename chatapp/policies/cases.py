"""Filing what moderation found, and telling the person."""

import hashlib
from typing import Any

from django.db import transaction

from chatapp.accounts.models import User
from chatapp.conversations.models import Message, Role
from chatapp.conversations.values import Moderation
from chatapp.policies import cooldowns
from chatapp.policies.models import Case, Policy
from chatapp.text import storable
from safety import Action, Verdict

_EXCERPT = 4000


def needs_review(verdict: Verdict) -> bool:
    return verdict.flagged or verdict.self_harm


def of_message(user: User, policy: Policy, message: Message, verdict: Verdict) -> Case:
    """The case refers to the message and copies none of it."""
    kind = Case.Kind.MESSAGE if message.role == Role.USER else Case.Kind.REPLY
    return _file(user, policy, verdict, {"message": message, "kind": kind})


def of_text(
    user: User, policy: Policy, kind: Case.Kind, source: Case.Source, text: str, verdict: Verdict
) -> Case:
    """For text that is no stored message. The same text again is the same case."""
    text = storable(text)
    start = max(verdict.spans[0].start - _EXCERPT // 4, 0) if verdict.spans else 0
    excerpt = text[min(start, max(len(text) - _EXCERPT, 0)) :][:_EXCERPT]
    same = {"kind": kind, "digest": hashlib.sha256(text.encode()).hexdigest()}
    return _file(user, policy, verdict, same, source=source, text=excerpt)


def of_temporary(user: User, policy: Policy, kind: Case.Kind, verdict: Verdict) -> Case | None:
    """Only that there was a block, so that cool-downs and appeals work. Nothing of the text."""
    if not verdict.blocked or verdict.self_harm:
        return None
    return _file(user, policy, verdict, None, kind=kind, source=Case.Source.TEMPORARY)


def notice(verdict: Verdict, case: Case | None, *, of_reply: bool = False) -> Moderation | None:
    """What the person is told. A flag alone changes nothing for them, and so tells nothing."""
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
    user: User, policy: Policy, verdict: Verdict, same: dict[str, Any] | None, **values: Any
) -> Case:
    action = Action.BLOCK if verdict.blocked else Action.FLAG
    case = user.cases.filter(**same).first() if same else None
    if case and (case.is_cleared or action.severity <= Action(case.action).severity):
        return case
    case = case or Case(user=user, **(same or {}), **values)
    # The policy may have been deleted since the turn began.
    case.policy = Policy.objects.filter(pk=policy.pk).first()
    case.action, case.at_risk = action, verdict.self_harm
    causes = (category for category, taken in verdict.actions.items() if taken == action)
    case.category = next(causes, verdict.category or "")
    case.scores = {category: round(score, 4) for category, score in verdict.scores.items()}
    case.save()
    if verdict.blocked:
        cooldowns.begin_if_due(user, policy)
    return case
