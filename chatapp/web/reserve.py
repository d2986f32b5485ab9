"""Lets the requests that lead to a deletion use the room that is held back for one."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware

from chatapp.base.reserve import lent


@sync_and_async_middleware
def lend_to_deletions(answer: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    def now(request: HttpRequest) -> Any:
        with _for(request):
            return answer(request)

    async def later(request: HttpRequest) -> Any:
        with _for(request):
            response: Awaitable[Any] = answer(request)
            return await response

    return later if iscoroutinefunction(answer) else now


def _for(request: HttpRequest) -> AbstractContextManager[None]:
    """Signing in counts, since nobody can delete without it, and so do the admin panel's forms."""
    path = request.path_info
    leads_to_it = path.startswith(("/admin/", "/api/session")) or path == "/api/account/delete"
    deletes = request.method == "DELETE" or (request.method == "POST" and leads_to_it)
    return lent() if deletes else nullcontext()
