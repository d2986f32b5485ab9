"""The figures of a stretch of time, for the dashboard and for /metrics alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum, Value
from django.db.models.functions import Coalesce

from chatapp.monitoring.models import Failure, Rating
from chatapp.plans.models import Kind, Outcome, UsageEvent
from chatapp.policies.models import Block

DELETED = "(deleted accounts)"
_REPLIES = (Kind.TURN, Kind.CHAT, Kind.COMPLETION)
_COLUMNS = (
    "at",
    "model",
    "outcome",
    "from_cache",
    "prompt_tokens",
    "cached_tokens",
    "first_token_ms",
    "tokens_per_second",
    "context_use",
)


@dataclass
class Totals:
    """Of replies. Those from the answer cache are counted, but say nothing about a model."""

    replies: int = 0
    failed: int = 0
    from_cache: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    first_token_seconds: list[float] = field(default_factory=list)
    speeds: list[float] = field(default_factory=list)
    context_uses: list[float] = field(default_factory=list)

    def add(self, reply: Any) -> None:
        self.replies += 1
        self.failed += reply.outcome == Outcome.FAILED
        if reply.from_cache:
            self.from_cache += 1
            return
        self.prompt_tokens += reply.prompt_tokens
        self.cached_tokens += reply.cached_tokens
        if reply.first_token_ms is not None:
            self.first_token_seconds.append(reply.first_token_ms / 1000)
        if reply.tokens_per_second is not None:
            self.speeds.append(reply.tokens_per_second)
        if reply.context_use is not None:
            self.context_uses.append(reply.context_use)

    def first_token(self, quantile: float) -> float | None:
        return percentile(self.first_token_seconds, quantile)

    def speed(self, quantile: float) -> float | None:
        """Counted from the fastest, so that p99 is the slow end, as it is for a delay."""
        return percentile(self.speeds, quantile, descending=True)

    def context_use(self, quantile: float) -> float | None:
        return percentile(self.context_uses, quantile)

    @property
    def prompt_hits(self) -> float | None:
        return self.cached_tokens / self.prompt_tokens if self.prompt_tokens else None

    @property
    def answer_hits(self) -> float | None:
        return self.from_cache / self.replies if self.replies else None


def percentile(values: Sequence[float], quantile: float, descending: bool = False) -> float | None:
    """By nearest rank, so it is always a value that occurred."""
    if not values:
        return None
    return sorted(values, reverse=descending)[math.ceil(quantile * len(values)) - 1]


def events(since: datetime, model: str = "") -> QuerySet[UsageEvent]:
    recent = UsageEvent.objects.filter(at__gte=since)
    return recent.filter(model=model) if model else recent


def replies(since: datetime, model: str = "") -> Iterator[Any]:
    written = events(since, model).filter(kind__in=_REPLIES)
    return written.values_list(*_COLUMNS, named=True).iterator()


def by_person(since: datetime, model: str = "") -> list[dict[str, Any]]:
    """The heaviest first. As in a plan, a cached answer costs no tokens."""
    paid = Q(from_cache=False)
    people = events(since, model).values(name=Coalesce("user__username", Value(DELETED)))
    sums = people.annotate(
        requests=Count("pk"),
        read=Sum("prompt_tokens", filter=paid, default=0),
        written=Sum("completion_tokens", filter=paid, default=0),
    )
    return [dict(row) for row in sums.order_by(-(F("read") + F("written")), "name")]


def blocks(since: datetime) -> QuerySet[Block]:
    return Block.objects.filter(created_at__gte=since)


def ratings(since: datetime, model: str = "") -> QuerySet[Rating]:
    recent = Rating.objects.filter(at__gte=since)
    return recent.filter(model=model) if model else recent


def failures(since: datetime, model: str = "") -> QuerySet[Failure]:
    recent = Failure.objects.filter(at__gte=since)
    return recent.filter(model=model) if model else recent
