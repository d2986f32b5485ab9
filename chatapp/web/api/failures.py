"""Every error as `{code, message}`."""

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from chatapp.base import outages
from chatapp.base.errors import LimitError, RefusalError
from chatapp.web.api.complaints import fields_at_fault, refusal_for
from inference.protocol import MalformedError


def response(status: int, code: str, message: str) -> JsonResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse({"code": code, "message": message}, status=status, headers=headers)


def install(api: NinjaAPI) -> None:
    @api.exception_handler(RefusalError)
    def refused(_: HttpRequest, refusal: RefusalError) -> JsonResponse:
        answer = response(refusal.status, refusal.code, str(refusal))
        if isinstance(refusal, LimitError):
            answer["Retry-After"] = refusal.retry_after
        return answer

    @api.exception_handler(ValidationError)
    def malformed(request: HttpRequest, error: ValidationError) -> JsonResponse:
        answer = refused(request, refusal_for(error.errors))
        answer["X-Invalid-Fields"] = fields_at_fault(error.errors)
        return answer

    @api.exception_handler(RequestDataTooBig)
    def oversized(_: HttpRequest, __: RequestDataTooBig) -> JsonResponse:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20
        return response(413, "too_long", f"A request can be at most {limit} MB.")

    @api.exception_handler(HttpError)
    def unreadable(_: HttpRequest, error: HttpError) -> JsonResponse:
        cause = error.__cause__
        reason = cause if isinstance(cause, MalformedError) else "The request is not valid JSON."
        return response(error.status_code, "invalid", str(reason if cause else error))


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
