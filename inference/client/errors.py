"""What can go wrong with a call to an engine, sorted by what the caller should do about it."""

import re
from typing import Any

import httpx

_TOO_LONG = re.compile(r"context[ _](length|size|window)", re.IGNORECASE)


class EngineError(Exception):
    """The engine did not give what was asked. Raised as it is when trying again will not help."""


class UnavailableError(EngineError):
    """The engine is down or still loading. The same request may work later."""


class StreamBrokenError(UnavailableError):
    """A stream ended before its reply did."""


class OverloadedError(EngineError):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds


class BadRequestError(EngineError):
    def __init__(
        self, message: str, param: str | None = None, code: str | None = None, status: int = 400
    ) -> None:
        super().__init__(message)
        self.param = param
        self.code = code
        self.status = status


class PromptTooLongError(BadRequestError):
    """The prompt, with the room asked for the reply, exceeds the context."""


def error_details(body: Any) -> dict[str, Any]:
    """The message, param and code of an error, in any of the shapes that servers use."""
    details = body.get("error", body) if isinstance(body, dict) else body
    return details if isinstance(details, dict) else {"message": str(details)}


def error_from(response: httpx.Response) -> EngineError:
    status = response.status_code
    try:
        details = error_details(response.json())
    except ValueError:
        details = {}
    message = str(details.get("message") or f"The engine answered with status {status}.")
    if key := response.request.headers.get("authorization", "").removeprefix("Bearer "):
        message = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", message)  # people will read it
    param, code = (str(details[part]) if details.get(part) else None for part in ("param", "code"))
    if status == 429:
        wait = response.headers.get("retry-after", "")
        return OverloadedError(message, int(wait) if wait.isdecimal() else 1)
    if status in (408, 502, 503, 504):
        return UnavailableError(message)
    if status in (401, 403):
        return EngineError(f"The engine refused our key: {message}")
    if not response.is_client_error:
        return EngineError(message)
    if status == 413 or code == "context_length_exceeded" or _TOO_LONG.search(message):
        return PromptTooLongError(message, param, "context_length_exceeded")
    return BadRequestError(message, param, code, status)
