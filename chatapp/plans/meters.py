"""Counting requests and tokens. Everything here runs in a transaction, under the person's lock."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.errors import LimitError, QuotaError
from chatapp.base.text import counted
from chatapp.plans.limits import Limits, limits_for
from chatapp.plans.models import Meter


@dataclass(frozen=True)
class Allowance:
    limit: int
    remaining: int
    seconds: int  # until it is whole again


@dataclass(frozen=True)
class LimitStatus:
    """Where a caller stands against their limits. None where there is no limit."""

    limits: Limits
    requests: Allowance | None
    tokens: Allowance | None


class Meters:
    """A caller's meters. Making this takes the lock, which is held until the transaction ends."""

    def __init__(self, user: User, limits: Limits | None = None) -> None:
        # SQLite ignores FOR UPDATE, and needs none: there a transaction locks the whole file.
        self.of_person = Meter.objects.select_for_update().get_or_create(user=user, key=None)[0]
        self.user = user
        self.limits = limits or limits_for(user)
        self._requests = self._counting("requests_per_minute")
        self._tokens = self._counting("tokens_per_day")
        self.now = timezone.now()  # last, so that a meter just made counts as run out
        if self._requests.minute_ends_at <= self.now:
            self._requests.requests = 0
            self._requests.minute_ends_at = self.now + timedelta(minutes=1)
        if self._tokens.day_ends_at <= self.now:
            midnight = self.now.replace(hour=0, minute=0, second=0, microsecond=0)
            self._tokens.tokens, self._tokens.day_ends_at = 0, midnight + timedelta(days=1)

    def standing(self) -> LimitStatus:
        limits, minute, day = self.limits, self._requests, self._tokens
        return LimitStatus(
            limits,
            self._allowance(limits.requests_per_minute, minute.requests, minute.minute_ends_at),
            self._allowance(limits.tokens_per_day, day.tokens, day.day_ends_at),
        )

    def count_request(self) -> None:
        """Raises LimitError if the minute's requests or the day's tokens are used up."""
        self.check_tokens()
        if (minute := self.standing().requests) and not minute.remaining:
            raise LimitError(
                f"You have reached your limit of {counted(minute.limit, 'request')} a minute. "
                f"Try again in {in_words(minute.seconds)}.",
                minute.seconds,
            )
        self._requests.requests += 1
        self._requests.save(update_fields=["requests", "minute_ends_at"])

    def check_tokens(self) -> None:
        if (day := self.standing().tokens) and not day.remaining:
            raise QuotaError(
                f"You have used your {counted(day.limit, 'token')} for today. "
                f"Try again in {in_words(day.seconds)}, after midnight UTC.",
                day.seconds,
            )

    def count_tokens(self, tokens: int) -> None:
        self._tokens.tokens += tokens
        self._tokens.save(update_fields=["tokens", "day_ends_at"])

    def _counting(self, limit: str) -> Meter:
        if limit in self.limits.keys_own:
            return Meter.objects.get_or_create(user=self.user, key_id=self.user.key_id)[0]
        return self.of_person

    def _allowance(self, limit: int | None, used: int, ends_at: datetime) -> Allowance | None:
        if limit is None:
            return None
        seconds = math.ceil((ends_at - self.now).total_seconds())
        return Allowance(limit, max(limit - used, 0), seconds)


def in_words(seconds: int) -> str:
    """Rounded up, so that trying again then works."""
    if seconds <= 90:
        return counted(seconds, "second")
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    parts = [(hours, "hour"), (minutes, "minute")]
    return " ".join(counted(number, unit) for number, unit in parts if number)
