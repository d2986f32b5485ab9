"""Room that is held back in the data folder, because deleting writes before it frees anything."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO

from django.conf import settings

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
