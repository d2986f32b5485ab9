"""One request by a key's holder: its admission, its rate-limit headers and its accounting."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any
from uuid import UUID, uuid4

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.database import query
from chatapp.base.errors import BlockedError
from chatapp.plans import slots, usage
from chatapp.plans.admission import Grant
from chatapp.plans.meters import LimitStatus, Meters
from chatapp.plans.models import Kind, Outcome
from chatapp.web.v1.revocation import while_valid


class ApiCall:
    def __init__(self, user: User) -> None:
        self.id = uuid4()
        self.user = user
        self.arrived = time.monotonic()
        self._standing: LimitStatus | None = None
        self._figures: dict[str, Any] = {}

    @asynccontextmanager
    async def metered(self, kind: Kind, model: str, replies: int = 1) -> AsyncIterator[Grant]:
        """Count the request and hold its slots, or raise a refusal. Settles however it ends."""
        lease = uuid4()
        grant = await query(self._admit, lease, replies)
        used = usage.Usage(kind, Outcome.STOPPED, model)  # as it stays if the client leaves
        try:
            async with slots.renewing(lease, lease), while_valid(self.user):
                yield grant
            used = replace(used, outcome=Outcome.COMPLETE)
        except Exception as error:
            outcome = Outcome.BLOCKED if isinstance(error, BlockedError) else Outcome.FAILED
            used = replace(used, outcome=outcome)
            raise
        finally:
            used = replace(used, **self._figures)
            await asyncio.shield(query(usage.settle, self.user, used, lease))
            self._charge(used.prompt_tokens + used.completion_tokens)

    def note(self, **figures: Any) -> None:
        """Set fields of the `Usage` that is recorded."""
        self._figures |= figures

    def headers(self) -> dict[str, str]:
        if self._standing is None:
            return {}
        headers = {}
        for unit, left in ("requests", self._standing.requests), ("tokens", self._standing.tokens):
            if left:
                headers[f"x-ratelimit-limit-{unit}"] = str(left.limit)
                headers[f"x-ratelimit-remaining-{unit}"] = str(left.remaining)
                headers[f"x-ratelimit-reset-{unit}"] = _duration(left.seconds)
        return headers

    @races.retried
    def _admit(self, lease: UUID, replies: int) -> Grant:
        meters = Meters(self.user)
        self._standing = meters.standing()  # for a refusal, which counts nothing
        meters.count_request()
        priority = slots.take(meters, lease, lease, replies)
        self._standing = meters.standing()
        return Grant(lease, meters.limits, priority)

    def _charge(self, tokens: int) -> None:
        if self._standing and (day := self._standing.tokens):
            day = replace(day, remaining=max(day.remaining - tokens, 0))
            self._standing = replace(self._standing, tokens=day)


def _duration(seconds: int) -> str:
    """As OpenAI writes it: 9s, 6m0s, 2h0m5s."""
    hours = f"{seconds // 3600}h" if seconds >= 3600 else ""
    minutes = f"{seconds // 60 % 60}m" if seconds >= 60 else ""
    return f"{hours}{minutes}{seconds % 60}s"
