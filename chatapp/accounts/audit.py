"""The audit log's one entrance."""

from typing import Literal
from uuid import uuid4

from django.contrib.auth.models import AnonymousUser
from django.db.models import Model
from django.utils import timezone

from chatapp.accounts.jobs import write_event
from chatapp.accounts.models import User
from chatapp.base.jobs.registry import enqueue

Actor = User | AnonymousUser | Literal["command line", "single sign-on"]


def record(actor: Actor, action: str, target: Model | str = "", detail: str = "") -> None:
    """Note an action, such as "user.suspend". No argument may hold chat text or a secret.

    The job joins the caller's transaction, so the action and its record stand or fall together.
    It has no owner, so deleting a person deletes nothing that they did.
    """
    event = {
        "event_id": str(uuid4()),
        "at": timezone.now().isoformat(),
        "actor_id": actor.pk if isinstance(actor, User) else None,
        "actor_name": str(actor),
        "action": action[:100],
        "target": str(target)[:300],
        "detail": detail,
    }
    enqueue(write_event, event)
