import re
from datetime import timedelta

from django.db.models import Q

from chatapp.accounts.models import User
from chatapp.accounts.sealing import unseal
from chatapp.conversations.jobs import scrub
from chatapp.jobs.models import Job
from chatapp.jobs.registry import enqueue, job
from chatapp.panel.models import AuditEvent

_MAIL_ADDRESS = re.compile(r"[^\s;,]+@[^\s;,]+")


@job("panel.write_event", max_tries=20)
def write_event(event_id: str, actor_id: int | None, **fields: str) -> None:
    actor = User.objects.filter(pk=actor_id).first() if actor_id else None
    AuditEvent.objects.get_or_create(id=event_id, defaults={"actor": actor, **fields})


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
