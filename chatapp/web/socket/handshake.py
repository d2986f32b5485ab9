"""Who may open a socket, and keep it open."""

from dataclasses import dataclass
from typing import Any, Self

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, JsonResponse, parse_cookie

from chatapp.accounts import keys
from chatapp.accounts.models import User
from chatapp.web.api import failures
from chatapp.web.api.auth import bearer_key


@dataclass(frozen=True)
class Handshake:
    headers: dict[str, str]

    @classmethod
    def of(cls, scope: dict[str, Any]) -> Self:
        return cls({name.decode(): value.decode("latin-1") for name, value in scope["headers"]})

    @property
    def is_from_our_page(self) -> bool:
        """The port counts: cookies are shared by every site on a host. Programs send no origin."""
        origin, host = self.headers.get("origin"), self.headers.get("host", "").lower()
        ours = (settings.CONFIG.origin, f"http://{host}", f"https://{host}")
        return origin is None or origin.lower() in ours

    def user(self) -> User | None:
        """Read afresh each time, so that a socket does not outlive its session or key."""
        if (key := bearer_key(self.headers.get("authorization", ""))) is not None:
            return keys.holder(key)
        cookies = parse_cookie(self.headers.get("cookie", ""))
        request = HttpRequest()
        request.session = SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
        user = auth.get_user(request)
        return user if isinstance(user, User) else None


def upgrade_required(_: HttpRequest) -> JsonResponse:
    """What reaches Django when a proxy turns the handshake into a plain request."""
    return failures.response(
        426,
        "upgrade_required",
        "Live replies need a websocket, but a proxy in front of Hearth drops the Upgrade header. "
        "Its admin must have it pass on Upgrade and Connection.",
    )
