"""Retention: deleting what a person's policy says is too old to keep."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import commits
from chatapp.base.errors import NotFoundError
from chatapp.conversations import access
from chatapp.deletion import conversations
from chatapp.policies import erasure
from chatapp.policies.access import effective_policy
from chatapp.policies.models import Policy


def retain() -> None:
    if not Policy.objects.filter(retention_days__isnull=False).exists():
        return
    for user in User.objects.all():
        if days := effective_policy(user).retention_days:
            _delete_before(user, timezone.now() - timedelta(days=days))


def _delete_before(user: User, cutoff: datetime) -> None:
    old = access.conversations(user).filter(updated_at__lt=cutoff)
    if user.imports.filter(created_at__gte=cutoff).exists():
        old = old.filter(source_id="")  # They bring their own dates, and would go within the hour.
    for conversation_id in list(old.values_list("id", flat=True)):
        with commits.yielding_lock(), suppress(NotFoundError), transaction.atomic():
            if access.locked_conversation(user, conversation_id).updated_at < cutoff:
                conversations.delete_conversation(user, conversation_id)
    user.files.filter(kept_until=None, created_at__lt=cutoff).update(kept_until=cutoff)
    erasure.before(user, cutoff)
