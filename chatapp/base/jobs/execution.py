"""Running one job under a lease. Both runners end up here."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from uuid import uuid4

from django.db import Error, connection
from django.db.models import F, QuerySet
from django.utils import timezone

from chatapp.base import commits, outages, reserve
from chatapp.base.jobs import registry
from chatapp.base.jobs.models import Job

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=10)
FIRST_RETRY = timedelta(seconds=5)  # doubles with each try


def due() -> QuerySet[Job]:
    """Jobs that are waiting, or whose process has died."""
    return Job.objects.filter(due_at__lte=timezone.now()).order_by("due_at")


def execute(job_id: int) -> None:
    """Run a job, unless it is done, not due, or running elsewhere."""
    try:
        with reserve.lent() if reserve.is_needed() and _frees_room(job_id) else nullcontext():
            _claim_and_run(job_id)
    except Error as error:
        if not outages.is_waited_out(error):
            raise
        logger.info("Job %d waits for its lease to lapse: %s", job_id, error)


def _frees_room(job_id: int) -> bool:
    job_type = registry.find(due().filter(pk=job_id).values_list("name", flat=True).first() or "")
    return job_type is not None and job_type.frees_room


def _claim_and_run(job_id: int) -> None:
    lease = uuid4()
    # A conditional UPDATE is the one way to claim a row that works on SQLite too.
    claimed = {"lease": lease, "tries": F("tries") + 1, "key": "", "dispatched_at": None}
    with commits.unsynced():
        due().filter(pk=job_id).update(due_at=timezone.now() + LEASE, **claimed)
    held = Job.objects.filter(pk=job_id, lease=lease)
    if (job := held.first()) is None:
        return
    job_type = registry.find(job.name)
    if job_type is None or job.tries > job_type.max_tries:
        cause = "Its process died on the last try." if job_type else "No job has this name."
        logger.error("Gave up on %s. %s", job, cause)
        held.update(lease=None, due_at=None, error=cause)
        if job_type and job_type.when_lost:
            job_type.when_lost(**job.arguments)
        return
    try:
        with _renewing(held):
            job_type(**job.arguments)
    except Exception as error:
        tries = job.tries - outages.is_waited_out(error)
        if tries < job_type.max_tries:
            logger.info("Will try %s again: %r", job, error)
            due_at = timezone.now() + FIRST_RETRY * 2 ** max(tries - 1, 0)
        else:
            logger.exception("Gave up on %s after %d tries.", job, tries)
            due_at = None
            if job_type.when_failed:  # If this raises, the lease lapses and the job counts as lost.
                job_type.when_failed(**job.arguments)
        held.update(lease=None, due_at=due_at, tries=tries, error=repr(error))
    else:
        held.delete()


@contextmanager
def _renewing(held: QuerySet[Job]) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE.total_seconds() / 4):
            try:
                held.update(due_at=timezone.now() + LEASE)
            except Error as error:
                logger.warning("A job's lease could not be renewed: %s", error)
            finally:
                connection.close()

    threading.Thread(target=renew, name="job-lease", daemon=True).start()
    try:
        yield
    finally:
        done.set()
