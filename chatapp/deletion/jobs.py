import re
import threading
from datetime import timedelta

from django.db import OperationalError, connection
from django.db.models import Q

from chatapp.accounts.jobs import write_event
from chatapp.accounts.models import AuditEvent
from chatapp.accounts.placeholders import ERASE
from chatapp.accounts.sealing import unseal
from chatapp.base import commits, outages
from chatapp.base.jobs.models import Job
from chatapp.base.jobs.registry import enqueue, job
from chatapp.conversations.jobs import scrub
from chatapp.deletion import leftovers, retention, steps

_MAIL_ADDRESS = re.compile(r"[^\s;,]+@[^\s;,]+")

_STEPS = 50  # of one run, so that a long erasure is not given up for the restarts that it meets
_erasing = threading.Lock()  # two at once would leave others no pause in which to write


@job(ERASE, every=timedelta(hours=1), frees_room=True)
def erase() -> None:
    if not _erasing.acquire(blocking=False):
        enqueue(erase, key="next", delay=timedelta(seconds=2))
        return
    try:
        if connection.vendor == "sqlite":  # or a step's pages are written out again and again
            connection.cursor().execute("PRAGMA cache_size=-32000")
            connection.cursor().execute("PRAGMA temp_store=MEMORY")
        for _ in range(_STEPS):
            with commits.yielding_lock():
                if not _step():
                    return
        enqueue(erase, key="next")
    finally:
        _erasing.release()


@job("deletion.sweep", every=timedelta(hours=1), frees_room=True)
def sweep() -> None:
    leftovers.sweep()


@job("policies.retain", every=timedelta(hours=1), frees_room=True)
def retain() -> None:
    retention.retain()


def _step(rows: int = steps.ROWS) -> bool:
    """A step needs room in the database's log, so on a full disk it is made smaller."""
    try:
        return steps.take(rows)
    except OperationalError as error:
        if rows == 1 or not outages.is_of_full_disk(error):
            raise
    return _step(max(rows // 5, 1))


@job("panel.forget_name")
def forget_name(sealed_name: str, user_id: int, until: str) -> None:
    """Put a number in place of a deleted person's name, unless they have acts to answer for."""
    unwritten = Job.objects.filter(name=write_event.name, created_at__lte=until)
    if unwritten.exclude(due_at=None).exists():
        arguments = {"sealed_name": sealed_name, "user_id": user_id, "until": until}
        enqueue(forget_name, arguments, delay=timedelta(seconds=1))
        return
    name, events = unseal(sealed_name), AuditEvent.objects.filter(at__lte=until)
    if events.filter(actor_name=name).exists():
        return
    whole_name = re.compile(rf"(?<![\w.@+-]){re.escape(name)}(?![\w.@+-])")
    for event in events.filter(Q(target__contains=name) | Q(detail__contains=name)):
        if event.target == name:
            event.detail = _MAIL_ADDRESS.sub("an address", event.detail)
        event.target = whole_name.sub(f"deleted user {user_id}", event.target)[:300]
        event.detail = whole_name.sub(f"deleted user {user_id}", event.detail)
        event.save(update_fields=["target", "detail"])
    enqueue(scrub, key="account")
