"""Jobs that repeat. Each has one waiting row, so any number of processes share one schedule."""

import logging
import time

from django.db import Error, connection

from chatapp.base.jobs import registry
from chatapp.base.jobs.models import Job

logger = logging.getLogger(__name__)

TICK_SECONDS = 10


def plan() -> None:
    """Give each repeating job its next run, unless that is waiting or under way."""
    repeating = registry.repeating()
    unfinished = Job.objects.filter(name__in=[each.name for each in repeating]).exclude(due_at=None)
    planned = set(unfinished.values_list("name", flat=True))
    for job_type in repeating:
        if job_type.every and job_type.name not in planned:
            registry.enqueue(job_type, key="scheduled", delay=job_type.every)


def keep() -> None:
    while True:
        time.sleep(TICK_SECONDS)  # first, so that it costs the start nothing
        try:
            plan()
        except Error as error:
            logger.warning("The schedule is waiting for the database: %s", error)
            connection.close()
