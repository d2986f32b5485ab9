"""What can go wrong with a call to an engine, sorted by what the caller should do about it."""

import math
import re
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

_TOO_LONG = re.compile(r"context[ _](length|size|window)", re.IGNORECASE)
# Some gateways answer 404 when the model exists but cannot take tools. It works without them.
_NO_TOOLS = re.compile(r"\btool use\b", re.IGNORECASE)
_NO_QUOTA = {"insufficient_quota", "billing_hard_limit_reached", "billing_not_active"}
_LONGEST_MESSAGE = 600
_LONGEST_WAIT = 86_400


class EngineError(Exception):
    """The engine did not give what was asked. Another try, or another model, may."""

    is_final = False  # asking this server again now is of no use
    retry_after = 0  # the seconds that it asked to be left alone for
    summary = "gave an error"  # for counts and alerts: a server's own words may quote a prompt


class UnavailableError(EngineError):
    """The engine is down or still loading. The same request may work later."""

    summary = "was unavailable"


class NotReadyError(UnavailableError):
    """Our engine says that it is on its way, and how far it has come."""

    summary = "was not ready"


class StreamBrokenError(UnavailableError):
    """A reply ended before the model had finished it."""

    summary = "broke off a reply"


class StalledError(UnavailableError):
    """It has been waited for as long as it will be."""

    is_final = True
    summary = "stopped answering"


class OverloadedError(EngineError):
    """Its queue is full, so a place will come free."""

    summary = "was overloaded"

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimitedError(OverloadedError):
    """Any other 429. Nothing says that waiting will help."""

    summary = "limited our requests"


class RejectedError(EngineError):
    """It would refuse any request, until an admin mends the key, the account or the address."""

    is_final = True

    def __init__(self, summary: str, said: str) -> None:
        super().__init__(f"The model's server {summary}, which an admin has to mend. {said}")
        self.summary = summary


class BadRequestError(EngineError):
    is_final = True

    def __init__(
        self, message: str, param: str | None = None, code: str | None = None, status: int = 400
    ) -> None:
        super().__init__(message)
        self.param = param
        self.code = code
        self.status = status


class PromptTooLongError(BadRequestError):
    """The prompt, with the room asked for the reply, exceeds the context."""


def incompatible() -> EngineError:
    return EngineError("The answer is not that of an OpenAI-compatible server.")


def is_error(body: Any) -> bool:
    return isinstance(body, dict) and bool(body.get("error") or body.get("object") == "error")


def error_in(body: Any, key: str | None) -> EngineError:
    """For an error that comes under status 200, in a stream or in place of a body."""
    details = _details(body)
    said = _said(details, key) or "The model's server reported an error."
    if _lacks_quota(details):
        return RejectedError("has no quota left", said)
    if details.get("type") == "invalid_request_error":  # such as a schema that proves too complex
        return _sorted(400, details, said)
    return EngineError(said)


def error_from(response: httpx.Response, key: str | None, *, is_optional: bool) -> EngineError:
    """A server that lacks an optional route is not at fault, so that is a BadRequestError."""
    status = response.status_code
    try:
        details = _details(response.json())
    except ValueError:  # such as a proxy's page
        details = {}
    phrase = httpx.codes.get_reason_phrase(status)
    said = _said(details, key) or f"It answered with status {status} {phrase}".strip() + "."
    if summary := _rejection(status, details, said, is_optional):
        return RejectedError(summary, said)
    if not details.get("message"):
        said = said.replace("It", "The model's server", 1)
    error = _sorted(status, details, said)
    error.retry_after = _retry_after(response.headers) or error.retry_after
    return error


def _rejection(status: int, details: dict[str, Any], said: str, is_optional: bool) -> str | None:
    if status == 402 or _lacks_quota(details):
        return "has no quota left"
    if status in (401, 403, 407):
        return "refused our key"
    if 300 <= status < 400:
        return "redirects to another address"
    is_missing = status in (404, 405, 410) or details.get("code") == "model_not_found"
    if is_missing and not is_optional and not _NO_TOOLS.search(said):
        return "does not have the model"
    return None


def _sorted(status: int, details: dict[str, Any], said: str) -> EngineError:
    param, code = (str(details[part]) if details.get(part) else None for part in ("param", "code"))
    if status == 429:
        return (OverloadedError if code == "queue_full" else RateLimitedError)(said, 1)
    if status in (408, 502, 503, 504, 529):
        return (NotReadyError if code == "not_ready" else UnavailableError)(said)
    if not 400 <= status < 500:
        return EngineError(said)
    if status == 413 or code == "context_length_exceeded" or _TOO_LONG.search(said):
        said = said if details.get("message") else "This is too large for the model's server."
        return PromptTooLongError(said, param, "context_length_exceeded")
    return BadRequestError(said, param, code, status)


def _details(body: Any) -> dict[str, Any]:
    """The message, param and code of an error, in any of the shapes that servers use."""
    body = body[0] if isinstance(body, list) and body else body
    details = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(details, dict):
        return {"message": details}
    return {"message": details.get("detail")} | details


def _lacks_quota(details: dict[str, Any]) -> bool:
    return any(str(details.get(part)) in _NO_QUOTA for part in ("code", "type"))


def _said(details: dict[str, Any], key: str | None) -> str:
    """The server's own words, fit to be stored and shown to people."""
    text = str(details.get("message") or "")
    if key:
        text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", text)
    shown = "".join(each if each.isprintable() else " " for each in text[:_LONGEST_MESSAGE])
    return shown + "…" * (len(text) > _LONGEST_MESSAGE)


def _retry_after(headers: httpx.Headers) -> int:
    """It is given in seconds or as a date. 0 if there is none that can be read."""
    given = headers.get("retry-after", "")
    try:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(given)) else float(given)
        return math.ceil(min(max(seconds, 0), _LONGEST_WAIT))
    except (ValueError, OverflowError):
        return 0
