"""Concurrent replies. Each holds a slot on a lease, and its place decides its engine priority."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from uuid import UUID

from django.db import Error
from django.utils import timezone

from chatapp.base import races
from chatapp.base.batching import Batcher, upsert
from chatapp.base.database import query
from chatapp.base.errors import InvalidError, LimitError
from chatapp.plans.meters import Meters
from chatapp.plans.models import Slot

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=10)
_RETRY_SECONDS = 2  # nobody knows when a reply will end
LAST_PRIORITY = 9  # ahead of all background work


def take(meters: Meters, slot_id: UUID, lease: UUID | None, replies: int = 1) -> int:
    """Hold a slot, or raise LimitError. Returns the priority that its reply has in the engine."""
    limit, is_keys_own = meters.limits.concurrent_replies, _is_keys_own(meters)
    held = Slot.objects.filter(user=meters.user, held_until__gt=meters.now)
    key_id, others = meters.user.key_id, [slot for slot in held if slot.id != slot_id]
    if limit is not None:
        if replies > limit:
            raise InvalidError(f"This asks for {replies} replies at once. Your limit is {limit}.")
        pool = (slot for slot in others if slot.is_keys_own == is_keys_own)
        if _replies(s for s in pool if not is_keys_own or s.key_id == key_id) + replies > limit:
            raise LimitError(
                f"You can have {limit:,} {'reply' if limit == 1 else 'replies'} under way at a "
                "time. Try again in a few seconds, when one has ended.",
                _RETRY_SECONDS,
            )
    _save(meters, slot_id, LEASE, lease, replies)
    # A person's own batch job does not slow down their chat in the browser.
    rivals = (slot for slot in others if key_id or slot.key_id is None)
    return priority(_replies(rivals) + replies)


def book(meters: Meters, slot_id: UUID) -> None:
    """Note whose a reply is that must wait for another. It holds nothing until it starts."""
    _save(meters, slot_id, timedelta(0), None, 1)


def release(slot_id: UUID) -> None:
    Slot.objects.filter(id=slot_id).delete()


def priority(under_way: int) -> int:
    """0 for a person's only reply, and one step back each time that their number doubles.

    The engine serves lower numbers first and preempts higher ones for them. The steps are coarse
    so that a batch's requests mostly share one, and do not preempt each other.
    """
    return min((under_way - 1).bit_length(), LAST_PRIORITY)


@asynccontextmanager
async def renewing(slot_id: UUID, lease: UUID) -> AsyncIterator[None]:
    async def renew() -> None:
        period = LEASE.total_seconds() / 4
        while True:
            await asyncio.sleep(period - time.monotonic() % period)  # all at once, as one batch
            try:
                await _renewals.submit((slot_id, lease))
            except Error as error:
                logger.warning("A reply's slot could not be renewed: %s", error)

    task = asyncio.create_task(renew())
    try:
        yield
    finally:
        task.cancel()


@races.retried
def _renew(held: Sequence[tuple[UUID, UUID]]) -> list[None]:
    slot_ids, leases = zip(*held, strict=True)
    slots = Slot.objects.filter(id__in=slot_ids, lease__in=leases)
    # A locked one is being freed, perhaps with others and in another order.
    unlocked = list(slots.select_for_update(skip_locked=True).values_list("id", flat=True))
    Slot.objects.filter(id__in=unlocked).update(held_until=timezone.now() + LEASE)
    return [None] * len(held)


_renewals: Batcher[tuple[UUID, UUID], None] = Batcher(lambda held: query(_renew, held))


def _is_keys_own(meters: Meters) -> bool:
    return "concurrent_replies" in meters.limits.keys_own


def _replies(slots: Iterable[Slot]) -> int:
    return sum(slot.replies for slot in slots)


def _save(meters: Meters, slot_id: UUID, term: timedelta, lease: UUID | None, replies: int) -> None:
    slot = Slot(
        id=slot_id,
        user=meters.user,
        key_id=meters.user.key_id,
        is_keys_own=_is_keys_own(meters),
        replies=replies,
        lease=lease,
        held_until=meters.now + term,
    )
    upsert(slot)
