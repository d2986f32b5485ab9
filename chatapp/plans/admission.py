"""Admitting a reply: its request is counted, and it gets a slot."""

from dataclasses import dataclass
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.plans import slots, storage
from chatapp.plans.limits import Limits
from chatapp.plans.meters import Meters


@dataclass(frozen=True)
class Grant:
    """A slot that a reply's writer holds."""

    lease: UUID
    limits: Limits
    priority: int  # for the engine


def reserve(
    meters: Meters,
    reply_id: UUID,
    *,
    waits: bool = False,
    stores: str | None = None,
    lease: UUID | None = None,
) -> Grant | None:
    """Count a request and reserve its slot, or raise a refusal that says when to try again.

    A reply that `waits` for an earlier one takes its slot later. `stores` is the message that is
    kept with it: "" if only the reply is kept, and None in a temporary chat. With a `lease`, the
    caller is about to write the reply, and holds the slot from now on.
    """
    meters.count_request()
    if stores is not None:
        storage.count(meters, len(stores.encode()))
    if waits:
        slots.book(meters, reply_id)
        return None
    priority = slots.take(meters, reply_id, lease)
    return Grant(lease, meters.limits, priority) if lease else None


@races.retried
def admit(user: User, reply_id: UUID, *, stores: str | None = None) -> None:
    reserve(Meters(user), reply_id, stores=stores)
