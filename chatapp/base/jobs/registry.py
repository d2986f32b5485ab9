"""Declaring and asking for jobs. Each app declares its own in a module named `jobs`."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import Model
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from chatapp.base.jobs.models import Job


@dataclass(frozen=True)
class JobType:
    name: str  # stored with each job, so it never changes
    function: Callable[..., None]
    max_tries: int
    every: timedelta | None = None
    when_lost: Callable[..., None] | None = None
    frees_room: bool = False
    when_failed: Callable[..., None] | None = None

    def __call__(self, *args: Any, **arguments: Any) -> None:
        self.function(*args, **arguments)


_types: dict[str, JobType] = {}

enqueued = threading.Event()
"""Wakes this process's runner early. Other processes find the job when they next poll."""


def job(
    name: str,
    max_tries: int = 5,
    *,
    every: timedelta | None = None,
    when_lost: Callable[..., None] | None = None,
    when_failed: Callable[..., None] | None = None,
    frees_room: bool = False,
) -> Callable[[Callable[..., None]], JobType]:
    """Declare a job. It takes JSON keyword arguments and must be safe to run twice.

    With `every` it also runs by itself, with no arguments, that long after each run ends.
    `when_lost` is given its arguments if its process died on the last try, and `when_failed` if
    that try raised.
    One that `frees_room` may use the reserve of a full disk.
    """

    def declare(function: Callable[..., None]) -> JobType:
        _types[name] = JobType(name, function, max_tries, every, when_lost, frees_room, when_failed)
        return _types[name]

    return declare


def enqueue(
    job_type: JobType | str,
    arguments: Mapping[str, Any] | None = None,
    *,
    key: str = "",
    owner: Model | None = None,
    delay: timedelta = timedelta(0),
) -> None:
    """Ask for a job, as part of the caller's transaction. It goes if its owner is deleted.

    A caller that the job's own module imports gives the job's name.
    """
    name = job_type if isinstance(job_type, str) else job_type.name
    row = Job(name=name, arguments=dict(arguments or {}), key=key)
    row.owner_id = owner.pk if owner else None
    row.due_at = timezone.now() + delay
    Job.objects.bulk_create([row], ignore_conflicts=True)
    transaction.on_commit(enqueued.set)


def find(name: str) -> JobType | None:
    _discover()
    return _types.get(name)


def repeating() -> list[JobType]:
    _discover()
    return [job_type for job_type in _types.values() if job_type.every]


@cache
def _discover() -> None:
    autodiscover_modules("jobs")
