"""Which policy holds for a person. It is read for each request, so a change needs no restart."""

from typing import Literal

from django.db.models import Exists, OuterRef, Q

from chatapp.accounts.models import User
from chatapp.base.errors import ForbiddenError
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
    theirs = Policy.groups.through.objects.filter(policy=OuterRef("pk"), group__user=user)
    listed = Policy.word_lists.through.objects.filter(policy=OuterRef("pk"))
    ranked = Policy.objects.annotate(is_theirs=Exists(theirs), has_word_lists=Exists(listed))
    candidates = ranked.filter(Q(is_theirs=True) | Q(is_default=True))
    return candidates.order_by("-is_theirs", "-priority", "pk").first() or Policy()


def for_user(user: User) -> Policy:
    """With its word lists read, so that the event loop can use it."""
    policy = effective_policy(user)
    _ = policy.rules
    return policy


def require(policy: Policy, feature: Feature) -> None:
    if not getattr(policy, feature):
        raise ForbiddenError(_SWITCHED_OFF[feature])
