from datetime import timedelta

from chatapp.base.jobs.registry import job
from chatapp.knowledge import (
    copies,
    entailing,
    outdated,
    purging,
    queue,
    reading,
    renewing,
    replacing,
    rereading,
)


@job(queue.JOB, max_tries=4)
def read(file_id: str) -> None:
    reading.read(file_id)
    queue.advance()
    entailing.is_downloading()  # so that it is there for the first reply


@job(renewing.JOB)
def renew() -> None:
    renewing.go_on()


@job(outdated.JOB)
def reread() -> None:
    rereading.go_on()


@job(outdated.URGENT_JOB, max_tries=2)
def reread_now(file_ids: list[str]) -> None:
    rereading.finish(file_ids)


@job(replacing.LATE_JOB)
def withdraw(file_id: str, last_passage: int) -> None:
    replacing.withdraw_late(file_id, last_passage)


@job(purging.SWEEP, every=timedelta(minutes=5), frees_room=True)
def sweep() -> None:
    purging.delete_unheld()
    queue.fail_abandoned()
    copies.delete_abandoned()
    outdated.begin()
    renewing.begin()
