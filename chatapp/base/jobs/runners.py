"""The two ways in which a web process gets due jobs run. Settings choose one."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from datetime import timedelta

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone
from django.utils.module_loading import import_string

from chatapp.base import outages
from chatapp.base.jobs import execution, registry

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0


class Runner(ABC):
    @abstractmethod
    def dispatch(self) -> None:
        """Get the jobs that are due under way, without waiting for them."""

    def poll(self) -> None:
        while True:
            registry.enqueued.clear()
            try:
                self.dispatch()
            except Error as error:
                if not outages.is_waited_out(error):  # which is logged once, by the watch
                    logger.warning("Jobs are waiting for the database: %s", error)
                connection.close()
            registry.enqueued.wait(POLL_SECONDS)


class ThreadRunner(Runner):
    # Several, since a job that waits for an idle engine must not hold up an import.
    THREADS = 4

    def __init__(self) -> None:
        self._running: set[int] = set()

    def dispatch(self) -> None:
        running = tuple(self._running)
        waiting = execution.due().exclude(pk__in=running).values_list("pk", flat=True)
        for job_id in waiting[: self.THREADS - len(running)]:
            self._running.add(job_id)
            threading.Thread(target=self._run, args=[job_id], name="job", daemon=True).start()

    def _run(self, job_id: int) -> None:
        try:
            execution.execute(job_id)
            registry.enqueued.set()  # there is room for another
        finally:
            connection.close()
            self._running.discard(job_id)


class CeleryRunner(Runner):
    """Celery carries only ids, and is never trusted to redeliver: an unclaimed id is sent again."""

    RESEND_AFTER = timedelta(seconds=5)
    OUTAGE_PAUSE_SECONDS = 3
    BATCH = 500

    def dispatch(self) -> None:
        from kombu.exceptions import OperationalError
        from redis import RedisError

        try:
            self._send()
        except (OperationalError, RedisError) as error:
            logger.debug("Jobs are waiting for Redis: %s", error)  # the watch reports the outage
            time.sleep(self.OUTAGE_PAUSE_SECONDS)

    def _send(self) -> None:
        from chatapp.base.jobs.worker import is_queue_empty, run_job

        now = timezone.now()
        unsent = execution.due().exclude(dispatched_at__gt=now - self.RESEND_AFTER)
        # An id may still be in the queue, and copies would fill Redis while no worker reads it.
        if unsent.exclude(dispatched_at=None).exists() and not is_queue_empty():
            unsent = unsent.filter(dispatched_at=None)
        for job_id in unsent.values_list("pk", flat=True)[: self.BATCH]:
            if unsent.filter(pk=job_id).update(dispatched_at=now):
                run_job.delay(job_id)


def start() -> None:
    runner: Runner = import_string(settings.JOB_RUNNER)()
    threading.Thread(target=runner.poll, name="jobs", daemon=True).start()
