"""API keys. Only their digests are stored."""

import hashlib
import secrets
from datetime import timedelta

from django.db import Error
from django.db.models import QuerySet
from django.utils import timezone

from chatapp.accounts.models import ApiKey, User
from chatapp.base import live, outages

_USE_NOTED_EVERY = timedelta(hours=1)  # so that few requests write


def digest(secret: str) -> str:
    """A fast hash is enough: these secrets are random and too long to guess."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(user: User, name: str = "", *, ends_at_sign_in: bool = False) -> str:
    key = f"hearth-{secrets.token_urlsafe(32)}"
    ApiKey.objects.create(
        user=user, name=name, digest=digest(key), hint=key[-4:], ends_at_sign_in=ends_at_sign_in
    )
    return key


def of(user: User) -> QuerySet[ApiKey]:
    return user.api_keys.filter(revoked_at=None)


def revoke(key: ApiKey) -> None:
    """Sockets that were opened with it close."""
    ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now())
    live.publish(key.user_id, live.Hint("session"))


def holder(key: str) -> User | None:
    valid = ApiKey.objects.filter(digest=digest(key), revoked_at=None, user__is_active=True)
    if (found := valid.select_related("user").first()) is None:
        return None
    now = timezone.now()
    if found.last_used_at is None or now - found.last_used_at > _USE_NOTED_EVERY:
        try:
            ApiKey.objects.filter(pk=found.pk).update(last_used_at=now)
        except Error as error:  # On a full disk, a key can still read.
            if not outages.is_waited_out(error):
                raise
    found.user.key_id = found.pk
    return found.user
