"""The room that a person's chats and files take."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.core.files.storage import default_storage
from django.db.models import BigIntegerField, Func, Sum

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.errors import StorageFullError
from chatapp.conversations.models import Message
from chatapp.plans.meters import Meters

MB = 1_000_000
_TRUSTED_FOR = timedelta(minutes=1)  # measuring reads all of a person's messages


class _Bytes(Func):
    function = "OCTET_LENGTH"
    output_field = BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="LENGTH(CAST(%(expressions)s AS BLOB))")


def used_by(user: User) -> int:
    messages = Message.objects.filter(conversation__owner=user)
    total = int(messages.aggregate(total=Sum(_Bytes("content"), default=0))["total"])
    total += int(user.files.aggregate(total=Sum("size", default=0))["total"])
    # One that is being written would count twice, and leave no room for its own files.
    for waiting in user.imports.filter(status__in=["queued", "checking"]):
        with suppress(FileNotFoundError):  # a job has just finished with it
            total += default_storage.size(waiting.upload)
    return total


@races.retried
def claim(user: User, size: int) -> None:
    """Call this before storing `size` more bytes. Raises StorageFullError."""
    count(Meters(user), size)


def count(meters: Meters, size: int) -> None:
    if (limit := meters.limits.storage_mb) is None:
        return
    meter = meters.of_person
    is_stale = meter.measured_at is None or meter.measured_at < meters.now - _TRUSTED_FOR
    # Nobody is refused on an old figure: they may just have deleted something.
    if is_stale or meter.stored_bytes + size > limit * MB:
        meter.stored_bytes, meter.measured_at = used_by(meters.user), meters.now
    if meter.stored_bytes + size > limit * MB:
        raise StorageFullError(
            f"Your chats and files take {meter.stored_bytes / MB:,.1f} of your {limit:,} MB, "
            "which leaves no room for this. Delete some and try again."
        )
    meter.stored_bytes += size
    meter.save(update_fields=["stored_bytes", "measured_at"])
