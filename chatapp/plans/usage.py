"""Settling a reply: its slot is freed, its tokens are counted, and a job records it."""

from copy import copy
from dataclasses import asdict, dataclass
from uuid import UUID, uuid4

from django.utils import timezone

from chatapp.accounts.models import ApiKey, User
from chatapp.base import races
from chatapp.base.jobs.registry import enqueue
from chatapp.plans import jobs
from chatapp.plans.meters import Meters
from chatapp.plans.models import Kind, Outcome, Slot


@dataclass(frozen=True)
class Usage:
    """The figures of a UsageEvent."""

    kind: Kind
    outcome: Outcome
    model: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    context_use: float | None = None
    first_token_ms: float | None = None
    tokens_per_second: float | None = None
    from_cache: bool = False


@races.retried
def settle(user: User, usage: Usage, lease: UUID | None = None, counted: int = 0) -> None:
    """Also frees the slot that is held under `lease`. `count_tokens` has had `counted` tokens."""
    if User.objects.filter(pk=user.pk).exists():  # or its slots and meters went with it
        meters = Meters(with_key(user, user.key_id))
        if lease is not None:
            Slot.objects.filter(user=user, lease=lease).delete()
        if not usage.from_cache:
            meters.count_tokens(usage.prompt_tokens + usage.completion_tokens - counted)
    who = {"user_id": user.pk, "key_id": user.key_id}
    event = {"id": str(uuid4()), "at": timezone.now().isoformat(), **who, **asdict(usage)}
    enqueue(jobs.record_usage, event)  # with no owner, so that it outlives them


@races.retried
def count_tokens(user: User, tokens: int) -> None:
    """For what a model reads on the way to a reply, such as the parts of a large file."""
    if User.objects.filter(pk=user.pk).exists():
        Meters(with_key(user, user.key_id)).count_tokens(tokens)


@races.retried
def check_tokens(user: User) -> None:
    """Raises QuotaError once the day's are used up."""
    if User.objects.filter(pk=user.pk).exists():
        Meters(with_key(user, user.key_id)).check_tokens()


def with_key(user: User, key_id: int | None) -> User:
    """The person as if they had come with that key, or with none if it has since been deleted."""
    caller = copy(user)
    caller.key_id = key_id if key_id and ApiKey.objects.filter(pk=key_id).exists() else None
    return caller
