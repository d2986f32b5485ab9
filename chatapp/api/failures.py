"""Every error as `{code, message}`."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from chatapp import outages
from chatapp.errors import InvalidError, LimitError, NotFoundError, RefusalError, TooLongError

_WRAPPERS = ("body", "query", "form", "file", "payload")


def response(status: int, code: str, message: str) -> JsonResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse({"code": code, "message": message}, status=status, headers=headers)


def refusal_for(problems: Iterable[Mapping[str, Any]]) -> RefusalError:
    """Pydantic's complaints as one sentence that names each field."""
    sentences = []
    for problem in list(problems)[:5]:
        place = list(problem["loc"])
        if place[:1] == ["path"]:
            return NotFoundError("There is nothing with this id.")
        field = ".".join(str(part) for part in place if part not in _WRAPPERS)
        field = field or ("file" if "file" in place else "body")
        sentences.append(f"{field}: {problem['msg'].removeprefix('Value error, ')}.")
        if field.endswith("content") and problem["type"] in ("string_too_long", "too_long"):
            return TooLongError(sentences[-1])
    return InvalidError(" ".join(sentences))


def install(api: NinjaAPI) -> None:
    @api.exception_handler(RefusalError)
    def refused(_: HttpRequest, refusal: RefusalError) -> JsonResponse:
        answer = response(refusal.status, refusal.code, str(refusal))
        if isinstance(refusal, LimitError):
            answer["Retry-After"] = refusal.retry_after
        return answer

    @api.exception_handler(ValidationError)
    def malformed(request: HttpRequest, error: ValidationError) -> JsonResponse:
        return refused(request, refusal_for(error.errors))

    @api.exception_handler(RequestDataTooBig)
    def oversized(_: HttpRequest, __: RequestDataTooBig) -> JsonResponse:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20
        return response(413, "too_long", f"A request can be at most {limit} MB.")

    @api.exception_handler(HttpError)
    def unreadable(_: HttpRequest, error: HttpError) -> JsonResponse:
        cause = f": {error.__cause__}".rstrip(".") if error.__cause__ else ""
        return response(error.status_code, "invalid", f"{error}{cause}.")


class ExplainWrongMethod(MiddlewareMixin):
    """Django has no handler to set for a 405."""

    def process_response(self, request: HttpRequest, answer: HttpResponseBase) -> HttpResponseBase:
        if answer.status_code != 405 or isinstance(answer, JsonResponse):
            return answer
        explained = response(405, "invalid", f"Use {answer['Allow']} here, not {request.method}.")
        explained["Allow"] = answer["Allow"]
        return explained


class ExplainOutage(MiddlewareMixin):
    def process_exception(self, _: HttpRequest, error: Exception) -> JsonResponse | None:
        outage = outages.explain(error)
        return response(outage.status, outage.code, str(outage)) if outage else None


def bad_request(_: HttpRequest, exception: Exception) -> JsonResponse:
    return response(400, "invalid", "The request is malformed.")


def not_found(_: HttpRequest, exception: Exception | None = None) -> JsonResponse:
    return response(404, "not_found", "There is nothing at this address.")


def server_error(_: HttpRequest) -> JsonResponse:
    return response(500, "server_error", "Hearth met an error, which its log describes. Try again.")
