import threading
from datetime import timedelta

import psycopg
import pytest
from django.db import OperationalError, transaction
from django.utils import timezone

from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.base.jobs.registry import enqueue, job
from chatapp.base.jobs.runners import ThreadRunner
from tests.support.scripted_engine import DEADLINE, wait_until

pytestmark = pytest.mark.django_db(transaction=True)


def run_due():
    for row in execution.due():
        execution.execute(row.pk)


def make_due():
    Job.objects.filter(due_at__isnull=False).update(due_at=timezone.now())


def test_equal_jobs_wait_as_one_but_a_running_one_does_not_swallow_the_next():
    calls = []

    @job("test.again")
    def again(word):
        calls.append(word)
        if word == "first":
            enqueue(again, {"word": "during"}, key="same")

    enqueue(again, {"word": "first"}, key="same")
    enqueue(again, {"word": "collapsed"}, key="same")
    enqueue(again, {"word": "later"}, delay=timedelta(hours=1))
    with transaction.atomic():
        enqueue(again, {"word": "rolled back"})
        transaction.set_rollback(True)
    run_due()
    run_due()
    assert calls == ["first", "during"]
    assert Job.objects.get().arguments == {"word": "later"}


def test_a_failing_job_is_tried_again_later_and_then_kept_with_its_error():
    calls = []

    @job("test.failing", max_tries=2)
    def failing():
        calls.append(1)
        raise OSError("The disk is full.")

    enqueue(failing)
    run_due()
    assert Job.objects.get().due_at > Job.objects.get().created_at + execution.FIRST_RETRY
    for _ in range(2):
        make_due()
        run_due()
    failed = Job.objects.get()
    assert (len(calls), failed.due_at, "The disk is full." in failed.error) == (2, None, True)


@pytest.mark.parametrize(
    ("cause", "waits"),
    [
        (psycopg.OperationalError("connection refused"), True),
        (psycopg.errors.DiskFull(), True),
        (psycopg.errors.ProgramLimitExceeded(), False),
    ],
)
def test_only_an_outage_of_the_database_uses_up_no_try(cause, waits):
    @job("test.outage", max_tries=1)
    def failing():
        raise OperationalError from cause

    enqueue(failing)
    for _ in range(2):
        make_due()
        run_due()
    assert (Job.objects.get().due_at is not None) == waits


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"name": "test.gone"}, "No job has this name"),
        ({"name": "accounts.sweep", "tries": 5}, "died"),
    ],
)
def test_a_job_that_cannot_run_is_given_up_with_the_cause(row, cause):
    Job.objects.create(**row)
    run_due()
    assert cause in Job.objects.get(due_at=None).error


def test_a_long_job_keeps_its_lease_and_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(execution, "LEASE", timedelta(seconds=0.2))
    release, calls = threading.Event(), []

    @job("test.long")
    def long(name):
        calls.append(name)
        if name == "slow":
            release.wait(DEADLINE)

    runner = ThreadRunner()
    enqueue(long, {"name": "slow"})
    runner.dispatch()
    wait_until(lambda: calls)
    first_lease_ends = Job.objects.get().due_at
    wait_until(lambda: Job.objects.get().due_at > first_lease_ends, "the lease to be renewed")
    enqueue(long, {"name": "quick"})
    runner.dispatch()
    wait_until(lambda: Job.objects.count() == 1, "the quick job")
    release.set()
    wait_until(lambda: not Job.objects.exists(), "the slow job")
    assert calls == ["slow", "quick"]
