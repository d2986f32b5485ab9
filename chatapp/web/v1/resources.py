"""The routes of files and vector stores. A handler's docstring is its entry in the reference."""

from collections.abc import Callable
from typing import get_type_hints

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.urls import URLPattern, path
from django.views.decorators.csrf import csrf_exempt
from pydantic import BaseModel

from chatapp.web.v1 import files, vector_store_files, vector_stores
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.endpoint import View, endpoint, read, wrong_method

Handler = Callable[..., Json | HttpResponseBase]
"""Takes the user, the request, the path's ids and, if it declares one, a parsed `body`."""

_STORE = "/vector_stores/{store_id}"
ROUTES: dict[str, dict[str, Handler]] = {
    "/files": {"GET": files.list_files, "POST": files.upload},
    "/files/{file_id}": {"GET": files.describe, "DELETE": files.delete},
    "/files/{file_id}/content": {"GET": files.content},
    "/vector_stores": {"GET": vector_stores.list_stores, "POST": vector_stores.create},
    _STORE: {
        "GET": vector_stores.describe,
        "POST": vector_stores.change,
        "DELETE": vector_stores.delete,
    },
    _STORE + "/search": {"POST": vector_stores.search_store},
    _STORE + "/files": {"GET": vector_store_files.list_files, "POST": vector_store_files.add},
    _STORE + "/files/{file_id}": {
        "GET": vector_store_files.describe,
        "POST": vector_store_files.change,
        "DELETE": vector_store_files.remove,
    },
    _STORE + "/files/{file_id}/content": {"GET": vector_store_files.content},
    _STORE + "/file_batches": {"POST": vector_store_files.add_batch},
    _STORE + "/file_batches/{batch_id}": {"GET": vector_store_files.describe_batch},
    _STORE + "/file_batches/{batch_id}/files": {"GET": vector_store_files.list_files},
}

_POLL_MILLISECONDS = "250"  # the official client's own pace is one second


def urls() -> list[URLPattern]:
    return [
        path("v1" + route.replace("{", "<").replace("}", ">"), _by_method(handlers))
        for route, handlers in ROUTES.items()
    ]


def body_of(handler: Handler) -> type[BaseModel] | None:
    return get_type_hints(handler).get("body")


def _by_method(handlers: dict[str, Handler]) -> View:
    views = {method: _view(method, handler) for method, handler in handlers.items()}

    async def view(request: HttpRequest, **ids: str) -> HttpResponseBase:
        if chosen := views.get(request.method or ""):
            return await chosen(request, **ids)
        return wrong_method(request, views)

    return csrf_exempt(view)


def _view(method: str, handler: Handler) -> View:
    kind = body_of(handler)

    @endpoint(method)
    async def view(call: ApiCall, request: HttpRequest, **ids: str) -> HttpResponseBase:
        parsed = {"body": await read(kind, request)} if kind else {}
        # On the request's own thread: an upload or a search is too slow for the database's pool.
        answer = await sync_to_async(handler)(call.user, request, **ids, **parsed)
        if isinstance(answer, dict):
            return JsonResponse(answer, headers={"openai-poll-after-ms": _POLL_MILLISECONDS})
        return answer

    return view
