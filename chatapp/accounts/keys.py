"""API keys. Only their digests are stored."""

import hashlib
import secrets

from chatapp.accounts.models import ApiKey, User


def digest(secret: str) -> str:
    """A fast hash is enough: these secrets are random and too long to guess."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(user: User) -> str:
    key = f"hearth-{secrets.token_urlsafe(32)}"
    ApiKey.objects.create(user=user, digest=digest(key), hint=key[-4:])
    return key


def holder(key: str) -> User | None:
    valid = ApiKey.objects.filter(digest=digest(key), user__is_active=True)
    if (found := valid.select_related("user").first()) is None:
        return None
    found.user.key_id = found.pk
    return found.user
