"""Documents that an earlier reader read, and asking for them to be read again."""

import asyncio
import time
from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet

from chatapp.base.database import query
from chatapp.base.jobs import registry
from chatapp.base.jobs.models import Job
from chatapp.knowledge.models import File, reader_version

JOB = "knowledge.reread"
URGENT_JOB = "knowledge.reread_now"
_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 120


def files(status: File.Status = File.Status.READY) -> QuerySet[File]:
    """Without those that only wait to be erased."""
    return File.objects.filter(
        reader_version__lt=reader_version(),
        kind=File.Kind.DOCUMENT,
        status=status,
        owner__is_placeholder=False,
    )


def begin() -> None:
    """In the background, unless there is nothing to do or it is under way."""
    is_due = files().exists() or files(File.Status.FAILED).exists()
    if is_due and not Job.objects.filter(name=JOB).exclude(due_at=None).exists():
        registry.enqueue(JOB, key="next")


@transaction.atomic
def mark(chosen: QuerySet[File]) -> None:
    """Have these read again, although the reader is the same."""
    chosen.filter(status=File.Status.READY).update(reader_version=0)
    begin()


def hurry(file_ids: Collection[str]) -> bool:
    """Have those of these that are outdated read before all others. False if none is."""
    if (due := _among(file_ids)) and (unasked := due - hurried()):
        registry.enqueue(URGENT_JOB, {"file_ids": sorted(unasked)})
    return bool(due)


def hurried() -> set[str]:
    """The files that someone waits for. A job that has met an outage does not count."""
    jobs = Job.objects.filter(name=URGENT_JOB, error="").values_list("arguments", flat=True)
    return {key for arguments in jobs for key in arguments["file_ids"]}


async def refresh(file_ids: Collection[str]) -> bool:
    """For a chat that is about to use these files: wait until they have been read again.

    One that takes very long is used as it was. If this is true, their rows must be loaded anew.
    """
    if not await query(hurry, file_ids):
        return False
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline and await query(_is_under_way, file_ids):  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
    return True


def _is_under_way(file_ids: Collection[str]) -> bool:
    return bool(_among(file_ids) & hurried())


def _among(file_ids: Collection[str]) -> set[str]:
    return set(files().values_list("pk", flat=True)).intersection(file_ids) if file_ids else set()
