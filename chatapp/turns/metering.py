"""Stage: a turn's limits and its accounting."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from uuid import UUID, uuid4

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.database import with_retry
from chatapp.base.errors import LimitError, QuotaError
from chatapp.conversations.values import Waiting
from chatapp.llm import tokens
from chatapp.plans import slots, usage
from chatapp.plans.admission import Grant
from chatapp.plans.meters import Meters
from chatapp.plans.models import Kind, Outcome, Slot
from chatapp.turns.buffer import Progress, ReplyBuffer

_POLL_SECONDS = 0.5


@asynccontextmanager
async def metered(
    user: User, reply_id: UUID, buffer: ReplyBuffer, raw_start: int = 0, held: Grant | None = None
) -> AsyncIterator[Grant]:
    """Hold the reply's slot while it is written, then account for what the buffer holds.

    Unless one is `held`, it waits if the slots are taken, and raises QuotaError if the day's tokens
    ran out meanwhile. The output before `raw_start` was accounted for when the reply last ended.
    """
    lease, before = held.lease if held else uuid4(), buffer.progress
    caller = user if held else await with_retry(caller_of, user, reply_id)
    try:
        grant = held or await _wait_for_slot(caller, reply_id, lease, buffer)
        async with slots.renewing(reply_id, lease):
            yield grant
    finally:
        used = _usage(before, buffer.progress, raw_start)
        read, written = buffer.read_in_parts, buffer.written_in_parts
        used = replace(
            used,
            prompt_tokens=used.prompt_tokens + read,
            completion_tokens=used.completion_tokens + written,
        )
        await asyncio.shield(with_retry(usage.settle, caller, used, lease, read + written))


def caller_of(user: User, reply_id: UUID) -> User:
    """A stored turn may be written by a process that never saw the request, or its key."""
    keys = Slot.objects.filter(id=reply_id, user=user).values_list("key", flat=True)
    return usage.with_key(user, keys.first() or user.key_id)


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
    return Grant(lease, meters.limits, slots.take(meters, reply_id, lease))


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
