"""Waiting for a person to allow a call."""

import asyncio
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.base.errors import NotFoundError
from chatapp.tools.models import Approval

TIMEOUT = timedelta(minutes=10)
_POLL_SECONDS = 0.3


def ask(user: User, step_id: UUID) -> None:
    """After a crash the question is still there, perhaps with its answer."""
    Approval.objects.filter(asked_at__lt=timezone.now() - 2 * TIMEOUT).delete()
    Approval.objects.bulk_create([Approval(id=step_id, user=user)], ignore_conflicts=True)


async def answer(user: User, step_id: UUID) -> bool | None:
    """None if none came in time. An answer serves once."""
    mine = Approval.objects.filter(id=step_id, user=user)
    try:
        while (row := await query(mine.first)) and timezone.now() < row.asked_at + TIMEOUT:
            if row.granted is not None:
                return row.granted
            await asyncio.sleep(_POLL_SECONDS)
        return None
    finally:
        await asyncio.shield(query(mine.delete))


def decide(user: User, step_id: UUID, *, granted: bool) -> None:
    if not Approval.objects.filter(id=step_id, user=user, granted=None).update(granted=granted):
        raise NotFoundError("No such call is waiting for your answer.")
