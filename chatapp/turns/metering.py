"""Stage: a turn's limits and its accounting."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import UUID, uuid4

from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.database import with_retry
from chatapp.base.errors import LimitError, QuotaError
from chatapp.base.prepared import Prepared
from chatapp.conversations.values import Waiting
from chatapp.llm import tokens
from chatapp.plans import slots, storage, usage
from chatapp.plans.limits import Limits
from chatapp.plans.meters import Meters
from chatapp.plans.models import Kind, Outcome, Slot
from chatapp.turns.buffer import Progress, ReplyBuffer

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Grant:
    limits: Limits
    priority: int  # for the engine


@races.retried
def admit(user: User, reply_id: UUID, *, waits: bool = False, stores: str | None = None) -> None:
    """Count a request and reserve its slot, or raise a refusal that says when to try again.

    A reply that `waits` for an earlier one takes its slot later. `stores` is the message that is
    kept with it: "" if only the reply is kept, and None in a temporary chat.
    """
    meters = Meters(user)
    meters.count_request()
    if stores is not None:
        storage.count(meters, len(stores.encode()))
    if waits:
        slots.book(meters, reply_id)
    else:
        slots.take(meters, reply_id, None)


def lock(user: User) -> None:
    """Call it before a `release` that `admit` follows: meters are always locked before slots."""
    Meters(user)


def release(reply_id: UUID) -> None:
    """Free an ended reply's slot at once, wherever its writer runs."""
    slots.release(reply_id)


@asynccontextmanager
async def metered(
    user: User, reply_id: UUID, buffer: ReplyBuffer, raw_start: int = 0
) -> AsyncIterator[Grant]:
    """Hold the reply's slot while it is written, then account for what the buffer holds.

    It waits if the slots are taken, and raises QuotaError if the day's tokens ran out meanwhile.
    The output before `raw_start` was accounted for when the reply last ended.
    """
    lease, before = uuid4(), buffer.progress
    caller = await with_retry(_caller, user, reply_id)
    try:
        grant = await _wait_for_slot(caller, reply_id, lease, buffer)
        async with slots.renewing(reply_id, lease):
            yield grant
    finally:
        used = _usage(before, buffer.progress, raw_start)
        await asyncio.shield(with_retry(usage.settle, caller, used, lease))


def _caller(user: User, reply_id: UUID) -> User:
    """A stored turn may be written by a process that never saw the request, or its key."""
    return usage.with_key(user, _key_of_slot.first(user, reply_id) or user.key_id)


@Prepared
def _key_of_slot(user: User, reply_id: UUID) -> QuerySet[Slot, int | None]:
    return Slot.objects.filter(id=reply_id, user=user).values_list("key", flat=True)


async def _wait_for_slot(caller: User, reply_id: UUID, lease: UUID, buffer: ReplyBuffer) -> Grant:
    while True:
        try:
            return await with_retry(_take, caller, reply_id, lease)
        except QuotaError:
            raise
        except LimitError:
            buffer.wait(Waiting(reason="queue", detail="Waiting for your other replies"))
            await asyncio.sleep(_POLL_SECONDS)


@races.retried
def _take(caller: User, reply_id: UUID, lease: UUID) -> Grant:
    meters = Meters(caller)
    meters.check_tokens()
    return Grant(meters.limits, slots.take(meters, reply_id, lease))


def _usage(before: Progress, after: Progress, raw_start: int) -> usage.Usage:
    outcome = Outcome(after.status.value) if after.has_ended else Outcome.STOPPED
    model, trace = after.model.id if after.model else "", after.trace
    if after.raw == before.raw:  # no model wrote anything
        return usage.Usage(Kind.TURN, outcome, model)
    # The engine reports a reply's length only at its end, which a stopped one never reaches.
    reported = trace.completion_tokens != before.trace.completion_tokens
    written = trace.completion_tokens if reported else tokens.about(after.raw)
    filled = trace.prompt_tokens + written
    # On Continue the model reads the earlier words, and does not write them again.
    earlier = before.trace.completion_tokens or tokens.about(after.raw[:raw_start])
    earlier = min(earlier, written) if raw_start else 0
    return usage.Usage(
        Kind.TURN,
        outcome,
        model,
        prompt_tokens=trace.prompt_tokens + earlier,
        cached_tokens=trace.cached_tokens,
        completion_tokens=written - earlier,
        context_use=min(filled / trace.context_length, 1) if trace.context_length else None,
        first_token_ms=None if before.raw else trace.first_token_ms,
        tokens_per_second=trace.tokens_per_second,
        from_cache=trace.from_cache,
    )
