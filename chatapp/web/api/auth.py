"""Who is asking: a program with a key, or a browser with a session."""

from django.http import HttpRequest
from ninja.security.base import AuthBase
from ninja.utils import check_csrf

from chatapp.accounts import keys
from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.base.errors import CsrfError, ForbiddenError, UnauthenticatedError


class SignedIn(HttpRequest):
    """The type of a request that has passed `Identify`."""

    auth: User


class Identify(AuthBase):
    openapi_type = "http"
    openapi_scheme = "bearer"

    def __call__(self, request: HttpRequest) -> User:
        user = caller(request)
        if user is None:
            raise UnauthenticatedError("Sign in, or send `Authorization: Bearer KEY`.")
        return user


class IdentifyAsync(Identify):
    """For an async view, which then needs no thread or connection of its own."""

    async def __call__(self, request: HttpRequest) -> User:  # type: ignore[override]
        return await query(super().__call__, request)


def bearer_key(authorization: str) -> str | None:
    """Other schemes are ignored: a proxy in front may use Basic for a sign-in of its own."""
    scheme, _, key = authorization.strip().partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


def caller(request: HttpRequest) -> User | None:
    if (key := bearer_key(request.headers.get("Authorization", ""))) is not None:
        if holder := keys.holder(key):
            return holder
        raise UnauthenticatedError("This API key is not valid. `hearth apikey` makes one.")
    if user := session_user(request):
        require_csrf_token(request)
    return user


def session_user(request: HttpRequest) -> User | None:
    return request.user if isinstance(request.user, User) else None


def require_csrf_token(request: HttpRequest) -> None:
    if check_csrf(request):
        raise CsrfError(
            "This request could not be verified. Reload the page, with cookies allowed. If Hearth "
            "is behind a proxy, its admin must set HEARTH_ORIGIN to the address in your browser."
        )


def require_admin(request: SignedIn) -> None:
    if not request.auth.is_superuser:
        raise ForbiddenError("Only an admin can do this.")
