"""Which policy holds for a person. It is read for each request, so a change needs no restart."""

from typing import Literal

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet

from chatapp.accounts.models import User
from chatapp.base.errors import ForbiddenError
from chatapp.base.prepared import Prepared
from chatapp.policies.models import Policy

Feature = Literal["sharing", "temporary_chats", "self_deletion", "voice"]

_SWITCHED_OFF: dict[Feature, str] = {
    "sharing": "Your admin has switched sharing off.",
    "temporary_chats": "Your admin has switched temporary chats off.",
    "self_deletion": "Only an admin can delete your account.",
    "voice": "Your admin has switched voice off.",
}


def effective_policy(user: User) -> Policy:
    """Of their groups' policies the highest priority, then the oldest. With none, the default."""
    return _winning.first(user) or Policy()


@Prepared
def _winning(user: User) -> QuerySet[Policy]:
    theirs = Q(pk__in=Policy.objects.filter(groups__user=user).values("pk"))
    candidates = Policy.objects.filter(theirs | Q(is_default=True))
    by_group = ExpressionWrapper(theirs, BooleanField())
    return candidates.order_by(by_group.desc(), "-priority", "pk")[:1]


def for_user(user: User) -> Policy:
    """With its word lists read, so that the event loop can use it."""
    policy = effective_policy(user)
    _ = policy.rules
    return policy


def require(policy: Policy, feature: Feature) -> None:
    if not getattr(policy, feature):
        raise ForbiddenError(_SWITCHED_OFF[feature])
