"""A thread of each web process that looks for outages. No job could: jobs may be what is down."""

import shutil
import time
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone
from redis import RedisError

from chatapp.base import outages, reserve, shared_redis
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job

_LOOK_SECONDS = 2
_LEAST_FREE_BYTES = 1 << 20
_LATE = timedelta(seconds=5)


class OutageMonitor:
    def __init__(self) -> None:
        self._late_job: int | None = None

    def keep(self) -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            self.look()

    def look(self) -> None:
        reserve.keep()
        outages.report("disk", _disk_fault())
        outages.report("redis", _redis_fault())
        try:
            outages.report("jobs", self._jobs_fault())
        except Error as error:
            connection.close()
            outages.report("database", error)
        else:
            outages.report("database")
        if connection.vendor == "sqlite" and "disk" in outages.current():
            with suppress(Error):  # Its log can then start again, in the room that it already has.
                connection.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _jobs_fault(self) -> str | None:
        """One job is late at two looks in a row and none runs, so the workers are not just busy."""
        now, earlier = timezone.now(), self._late_job
        late = execution.due().filter(due_at__lt=now - _LATE)
        self._late_job = late.values_list("pk", flat=True).first()
        if self._late_job is None or self._late_job != earlier:
            return None
        if Job.objects.filter(lease__isnull=False, due_at__gt=now).exists():
            return None
        return "Jobs are waiting, and nothing takes them."


def _redis_fault() -> RedisError | None:
    try:
        if settings.CONFIG.redis_url:
            shared_redis.client().ping()
    except RedisError as error:
        return error
    return None


def _disk_fault() -> OSError | str | None:
    try:
        is_full = shutil.disk_usage(settings.CONFIG.data).free < _LEAST_FREE_BYTES
    except OSError as error:
        return error
    return "The data folder's disk is full." if is_full else None
