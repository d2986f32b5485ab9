"""Who may use an engine."""

import hmac
import os
from dataclasses import dataclass, field
from typing import Self

from starlette.requests import Request

from inference.http.errors import ApiError


@dataclass(frozen=True)
class Keys:
    engine: str | None = field(repr=False)
    admin: str | None = field(repr=False)  # for managing further models

    @classmethod
    def from_environment(cls) -> Self:
        names = ("HEARTH_ENGINE_KEY", "HEARTH_ENGINE_ADMIN_KEY")
        return cls(*(os.environ.get(name, "").strip() or None for name in names))

    @property
    def fault(self) -> str | None:
        if self.admin and self.engine in (None, self.admin):
            return "HEARTH_ENGINE_ADMIN_KEY needs a HEARTH_ENGINE_KEY that differs from it."
        return None


def admit(request: Request, key: str | None) -> None:
    if key is not None:
        require(request, key, "the engine's key")
    elif "origin" in request.headers:  # any page in a browser can post to loopback
        raise ApiError(403, "Web pages may use the engine only if HEARTH_ENGINE_KEY is set.")


def require(request: Request, key: str, name: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    is_ours = hmac.compare_digest(given.strip().encode("latin-1"), key.encode())
    if scheme.lower() != "bearer" or not is_ours:
        message = f"Send {name} as 'Authorization: Bearer KEY'."
        raise ApiError(401, message, None, "invalid_api_key", {"www-authenticate": "Bearer"})
