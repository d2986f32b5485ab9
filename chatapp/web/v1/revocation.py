"""A request ends when its key is revoked, or its person suspended or deleted."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from chatapp.accounts.models import ApiKey, User
from chatapp.base import background, live
from chatapp.base.database import query
from chatapp.base.errors import UnauthenticatedError

_RECHECK_SECONDS = 10  # for a hint that was lost


@asynccontextmanager
async def while_valid(user: User) -> AsyncIterator[None]:
    valid = ApiKey.objects.filter(pk__in=[user.key_id], revoked_at=None, user__is_active=True)
    cutoff = asyncio.timeout(None)

    async def watch() -> None:
        with live.inbox(user.pk, lambda hint: hint.kind == "session") as hints:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RECHECK_SECONDS):
                        await hints.get()
                if not await query(valid.exists):
                    cutoff.reschedule(0)
                    return

    watcher = background.spawn(watch())
    try:
        async with cutoff:
            yield
    except TimeoutError:
        if cutoff.expired():
            raise UnauthenticatedError("This API key is no longer valid.") from None
        raise
    finally:
        watcher.cancel()
