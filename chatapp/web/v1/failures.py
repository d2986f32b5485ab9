"""Every error in OpenAI's shape."""

import logging
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import JsonResponse

from chatapp.base import outages
from chatapp.base.errors import RefusalError
from inference.client import (
    BadRequestError,
    EngineError,
    OverloadedError,
    RateLimitedError,
    UnavailableError,
)
from inference.protocol import MalformedError, error_body

logger = logging.getLogger(__name__)

_OPENAI_CODES = {
    "invalid": None,
    "quota_exceeded": "insufficient_quota",
    "rate_limited": "rate_limit_exceeded",
    "too_long": "context_length_exceeded",
    "unauthenticated": "invalid_api_key",
}
_LONGEST_AUTOMATIC_WAIT = 60  # seconds; told to wait longer, the official clients retry at once


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    param: str | None = None
    code: str | None = None
    retry_after: int | None = None
    is_final: bool = False

    @property
    def body(self) -> dict[str, Any]:
        return error_body(self.status, self.message, self.param, self.code)

    def response(self) -> JsonResponse:
        response = JsonResponse(self.body, status=self.status)
        if self.status == 401:
            response["WWW-Authenticate"] = "Bearer"
        if self.retry_after is not None:
            response["Retry-After"] = self.retry_after
        if self.is_final or (self.retry_after or 0) > _LONGEST_AUTOMATIC_WAIT:
            response["X-Should-Retry"] = "false"
        return response


def explain(error: Exception) -> Failure:
    error = outages.explain(error) or error
    match error:
        case RefusalError():
            code = _OPENAI_CODES.get(error.code, error.code)
            return Failure(
                error.status, str(error), None, code, getattr(error, "retry_after", None)
            )
        case MalformedError():
            return Failure(error.status, str(error), error.field)
        case RequestDataTooBig():
            limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20
            return Failure(413, f"A request can be at most {limit} MB.", code="request_too_large")
        case BadRequestError():
            return Failure(error.status, str(error), error.param, error.code)
        case OverloadedError():
            code = "rate_limit_exceeded" if isinstance(error, RateLimitedError) else "queue_full"
            return Failure(429, str(error), code=code, retry_after=error.retry_after)
        case UnavailableError():
            return Failure(
                503, str(error), None, "unavailable", error.retry_after or 1, error.is_final
            )
        case EngineError():
            return Failure(502, str(error), code="engine_error", is_final=error.is_final)
    logger.error("An API request failed.", exc_info=error)
    return Failure(500, "Hearth met an error, which its log describes. Try again.")
