"""Which limits apply to a person, or to one of their keys."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Case, IntegerField, QuerySet, Value, When

from chatapp.accounts.models import User
from chatapp.llm.cards import ModelCard
from chatapp.plans.models import KeyOverride, Plan, UserOverride

OF_KEYS = ("requests_per_minute", "tokens_per_day", "concurrent_replies", "context_length")
NAMES = (*OF_KEYS, "storage_mb")

_Offer = Sequence[Any]  # a value, or None, for each of NAMES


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
    """The key's override if they came with one, else their own override, else their plans.

    Their plans are their override's, or else their groups', or else the default. An admin has
    only the first kind.
    """
    offers = _offers(user)
    by_group = [] if user.is_superuser else offers["group"] or offers["default"]
    own = _most_generous(offers["key"])
    chosen = _most_generous(offers["assigned"] or by_group) | _most_generous(offers["person"]) | own
    return Limits(**chosen, keys_own=frozenset(own))


def _offers(user: User) -> defaultdict[str, list[_Offer]]:
    """The rows of limits that may apply, by why they may. One query."""
    override = UserOverride.objects.filter(user=user)
    of_groups = Plan.groups.through.objects.filter(group__user=user)
    why = Case(
        When(pk__in=override.values("plan"), then=Value("assigned")),
        When(pk__in=of_groups.values("plan"), then=Value("group")),
        When(is_default=True, then=Value("default")),
    )
    others: list[QuerySet[Any, Any]] = [override.values_list(Value("person"), *NAMES)]
    if user.key_id:
        of_key = KeyOverride.objects.filter(key=user.key_id)
        others.append(of_key.values_list(Value("key"), *OF_KEYS, Value(None, IntegerField())))
    offers = defaultdict(list)
    for kind, *values in Plan.objects.order_by().values_list(why, *NAMES).union(*others, all=True):
        offers[kind].append(values)
    return offers


def _most_generous(offers: Sequence[_Offer]) -> dict[str, int]:
    columns = zip(NAMES, zip(*offers, strict=True), strict=False)
    return {name: max(values) for name, values in columns if None not in values}
