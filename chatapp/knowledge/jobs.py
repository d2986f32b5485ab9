from datetime import timedelta

from chatapp.base.jobs.registry import job
from chatapp.knowledge import copies, entailing, purging, queue, reading, renewing


@job(queue.JOB, max_tries=4)
def read(file_id: str) -> None:
    reading.read(file_id)
    queue.advance()
    entailing.is_downloading()  # so that it is there for the first reply


@job(renewing.JOB)
def renew() -> None:
    renewing.go_on()


@job(purging.SWEEP, every=timedelta(minutes=5), frees_room=True)
def sweep() -> None:
    purging.delete_unheld()
    queue.fail_abandoned()
    copies.delete_abandoned()
    renewing.begin()
