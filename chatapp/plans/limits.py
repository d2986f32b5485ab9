"""Which limits apply to a person, or to one of their keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.base.prepared import Prepared
from chatapp.llm.cards import ModelCard
from chatapp.plans.models import KeyOverride, Plan, UserOverride

OF_KEYS = ("requests_per_minute", "tokens_per_day", "concurrent_replies", "context_length")
NAMES = (*OF_KEYS, "storage_mb")


@dataclass(frozen=True)
class Limits:
    """None is no limit."""

    requests_per_minute: int | None = None
    tokens_per_day: int | None = None
    concurrent_replies: int | None = None
    context_length: int | None = None
    storage_mb: int | None = None
    keys_own: frozenset[str] = frozenset()  # the limits that are counted for the key alone

    def fit(self, model: ModelCard) -> ModelCard:
        """The model, with as much of its context as may be used."""
        allowed = self.context_length or model.context_length
        return replace(model, context_length=min(model.context_length, allowed))


def limits_for(user: User) -> Limits:
    """The key's override if they came with one, else their own override, else their plans."""
    override = _override.first(user)
    plans = [override.plan] if override and override.plan else plans_of(user)
    of_key = KeyOverride.objects.filter(key=user.key_id).first() if user.key_id else None
    own = _set_in(of_key, OF_KEYS)
    chosen = _most_generous(plans) | _set_in(override, NAMES) | own
    return Limits(**chosen, keys_own=frozenset(own))


def plans_of(user: User) -> list[Plan]:
    """Those of their groups, or else the default. An admin has none."""
    if user.is_superuser:
        return []
    return _plans_of_groups(user) or _default_plans()


@Prepared
def _override(user: User) -> QuerySet[UserOverride]:
    return UserOverride.objects.filter(user=user).select_related("plan")


@Prepared
def _plans_of_groups(user: User) -> QuerySet[Plan]:
    return Plan.objects.filter(groups__user=user).distinct()


@Prepared
def _default_plans() -> QuerySet[Plan]:
    return Plan.objects.filter(is_default=True)


def _most_generous(plans: Sequence[Plan]) -> dict[str, int]:
    offers = {name: [getattr(plan, name) for plan in plans] for name in NAMES}
    return {name: max(values) for name, values in offers.items() if values and None not in values}


def _set_in(override: UserOverride | KeyOverride | None, names: Sequence[str]) -> dict[str, int]:
    return {name: value for name in names if (value := getattr(override, name, None)) is not None}
