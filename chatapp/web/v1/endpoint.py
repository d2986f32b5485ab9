"""What every route has in common: a key, a JSON body, and errors and headers as OpenAI's."""

import asyncio
import codecs
from collections.abc import Awaitable, Callable, Collection, Coroutine
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.csrf import csrf_exempt

from chatapp.accounts import keys
from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.base.errors import UnauthenticatedError
from chatapp.web.api.auth import bearer_key
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.failures import Failure, explain
from inference.protocol import Body, parse_request

Handler = Callable[..., Awaitable[HttpResponseBase]]
View = Callable[..., Coroutine[Any, Any, HttpResponseBase]]

_PARSED_ON_THE_LOOP = 1 << 16  # bytes


def endpoint(method: str) -> Callable[[Handler], View]:
    """Make a view of `handler(call, request, **path)`. No cookie counts, so CSRF cannot."""

    def decorate(handler: Handler) -> View:
        @wraps(handler)
        async def view(request: HttpRequest, **path: str) -> HttpResponseBase:
            if request.method != method:
                return wrong_method(request, [method])
            response: HttpResponseBase
            call = None
            try:
                call = ApiCall(await _holder(request))
                response = await handler(call, request, **path)
            except Exception as error:  # noqa: BLE001 (what it cannot explain, it logs)
                response = explain(error).response()
            for name, value in call.headers().items() if call else ():
                response[name] = value
            return response

        return csrf_exempt(view)

    return decorate


async def read(kind: type[Body], request: HttpRequest) -> Body:
    body = request.body.removeprefix(codecs.BOM_UTF8)
    if len(body) <= _PARSED_ON_THE_LOOP:
        return parse_request(kind, body)
    return await asyncio.to_thread(parse_request, kind, body)


def wrong_method(request: HttpRequest, allowed: Collection[str]) -> HttpResponseBase:
    response = Failure(405, f"Use {' or '.join(allowed)} here, not {request.method}.").response()
    response["Allow"] = ", ".join(allowed)
    return response


@csrf_exempt
def not_found(request: HttpRequest) -> HttpResponseBase:
    message = f"There is no {request.method} {request.path}. The reference is at /v1/docs."
    return Failure(404, message, code="not_found").response()


@csrf_exempt
def without_prefix(request: HttpRequest) -> HttpResponseBase:
    """Otherwise a client would get the chat's page, and fail on its HTML."""
    base = f"{settings.CONFIG.base_path}/v1"
    message = f"The API is under {base}. End your client's base URL with it."
    return Failure(404, message, code="not_found").response()


async def _holder(request: HttpRequest) -> User:
    key = bearer_key(request.headers.get("Authorization", ""))
    if not key:
        raise UnauthenticatedError("Send your API key as `Authorization: Bearer KEY`.")
    if holder := await query(keys.holder, key):
        return holder
    raise UnauthenticatedError("This API key is not valid. Make one in Hearth's settings.")
