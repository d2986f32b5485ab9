"""A pause, and a review, for a person whose messages keep being blocked."""

import math
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.errors import CoolingDownError
from chatapp.policies.models import Block, Case, Policy
from safety import Action


def ends(user: User) -> QuerySet[Case, datetime | None]:
    """When their cool-down ends: one value, or none."""
    pauses = Case.objects.filter(user=user, kind=Case.Kind.COOLDOWN, until__gt=timezone.now())
    standing = pauses.exclude(outcome=Case.Outcome.MISTAKE).order_by("-until")
    return standing.values_list("until", flat=True)[:1]


def refuse_during(user: User) -> None:
    refuse_until(ends(user).first())


def refuse_until(end: datetime | None) -> None:
    if end and (seconds := math.ceil((end - timezone.now()).total_seconds())) > 0:
        minutes = math.ceil(seconds / 60)
        raise CoolingDownError(
            "Several of your messages were blocked, so sending is paused and a moderator has been "
            f"asked to look. Try again in {minutes} minute{'s' * (minutes != 1)}.",
            seconds,
        )


def begin_if_due(user: User, policy: Policy) -> None:
    """Call it in the transaction that files a violation. Each counts toward one cool-down."""
    if user.is_superuser or not policy.cooldown_after:
        return
    User.objects.select_for_update().get(pk=user.pk)  # two violations at once begin one pause
    now, span = timezone.now(), timedelta(minutes=policy.cooldown_minutes)
    last = user.cases.filter(kind=Case.Kind.COOLDOWN).order_by("created_at").last()
    since = max(now - span, last.created_at) if last else now - span
    if violations(user).filter(created_at__gt=since).count() >= policy.cooldown_after:
        user.cases.create(
            policy_id=policy.pk, kind=Case.Kind.COOLDOWN, action=Action.FLAG, until=now + span
        )


def violations(user: User) -> QuerySet[Block]:
    """A withdrawn reply is the model's doing, and signs of self-harm are no offence."""
    blocks = Block.objects.filter(user=user, kind=Case.Kind.MESSAGE, case__at_risk=False)
    return blocks.exclude(case__outcome=Case.Outcome.MISTAKE)
