"""One-time links that set a password: the first admin's, invitations and resets."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from chatapp.accounts import people
from chatapp.accounts.keys import digest
from chatapp.accounts.models import SignInLink, User
from chatapp.base.errors import InvalidError, NotFoundError

LIFETIME = timedelta(days=7)
_SPENT = "This link has been used or has expired. Ask an admin for a new one."


def origin_of(request: HttpRequest) -> str:
    return settings.CONFIG.origin or f"{request.scheme}://{request.get_host()}"


@transaction.atomic
def create(user: User | None, origin: str, lifetime: timedelta = LIFETIME) -> str:
    """A link for `user`, in place of any earlier one; or, with None, for the first admin."""
    if user is not None:
        SignInLink.objects.filter(user=user).delete()
    token = secrets.token_urlsafe(24)
    SignInLink.objects.create(user=user, digest=digest(token), expires_at=timezone.now() + lifetime)
    # In the fragment, the token reaches no proxy's log.
    return f"{settings.CONFIG.origin or origin}{settings.CONFIG.base_path}/welcome#{token}"


def find(token: str) -> SignInLink:
    link = SignInLink.objects.filter(digest=digest(token), expires_at__gt=timezone.now()).first()
    if link is None or not (link.user.is_active if link.user else people.needs_setup()):
        raise NotFoundError(_SPENT)
    return link


@transaction.atomic
def redeem(token: str, username: str | None, password: str) -> User:
    """Set the password and spend the link. A refused name or password leaves it usable."""
    link = find(token)
    # Of two who redeem at once, only one finds something to delete.
    spent, _ = SignInLink.objects.filter(user=link.user).delete()
    if not spent:
        raise NotFoundError(_SPENT)
    if link.user is None and username is None:
        raise InvalidError("Choose a name for the first admin.")
    user = link.user or people.ensure(username or "", admin=True)
    people.set_password(user, password)
    return user
