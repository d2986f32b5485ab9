from chatapp.accounts.models import User
from chatapp.jobs.registry import job
from chatapp.panel.models import AuditEvent


@job("panel.write_event", max_tries=20)
def write_event(event_id: str, actor_id: int | None, **fields: str) -> None:
    actor = User.objects.filter(pk=actor_id).first() if actor_id else None
    AuditEvent.objects.get_or_create(id=event_id, defaults={"actor": actor, **fields})
