"""Room that is held back in the data folder, because deleting writes before it frees anything."""

import fcntl
import os
import shutil
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from io import FileIO
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.conf import settings
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware

BYTES = 16 << 20  # several steps of an erasure, and the checkpoint that SQLite may owe
_LEFT_FREE = 2 << 20  # after a deletion, for the small writes that follow it
_BLOCK = 1 << 18


def is_needed() -> bool:
    return _free() < BYTES


def keep() -> None:
    """Build the reserve up, with no more than half of the room that there is."""
    with suppress(OSError), _opened() as file:  # it is lent, or the disk is full
        held = file.seek(0, os.SEEK_END)
        _fill(file, (held + _free()) // 2)


@contextmanager
def lent() -> Iterator[None]:
    """If the disk is nearly full, the reserve is free until the last borrower has finished."""
    with ExitStack() as stack:
        with suppress(OSError):  # There is none, and the deletion must try its luck.
            if is_needed():
                file = stack.enter_context(_opened())
                fcntl.flock(file, fcntl.LOCK_SH)
                file.truncate(0)
                stack.callback(_take_back, file)
        yield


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


def _take_back(file: FileIO) -> None:
    with suppress(OSError):  # Another borrower is left, or another writer was quicker.
        free = _free()
        _fill(file, max(free - _LEFT_FREE, free // 2))


def _fill(file: FileIO, size: int) -> None:
    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    while file.seek(0, os.SEEK_END) + _BLOCK <= min(size, BYTES):
        file.write(os.urandom(_BLOCK))  # zeros take no room on a disk that compresses


def _opened() -> FileIO:
    return FileIO(settings.CONFIG.data / "hearth.reserve", "a")


def _free() -> int:
    return shutil.disk_usage(settings.CONFIG.data).free
