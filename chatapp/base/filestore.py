"""Uploads in the data folder, and what any storage of uploads offers to the sweep of orphans."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, Protocol, Self

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage
from pydantic import BaseModel, ValidationError

from chatapp.base import disk, scratch

_WRITERS = "uploads.lock"


class Uploads(Protocol):
    def listing(self) -> Iterator[tuple[str, float]]:
        """Each name under users/, with the time at which it was stored."""

    def delete_orphan(self, name: str) -> None: ...

    def abort_unfinished(self, begun_before: float) -> None: ...


class Note(BaseModel):
    """See chatapp.deletion.orphans."""

    pairing: str
    swept_at: datetime
    foreign: set[str]

    @staticmethod
    def path() -> Path:
        return settings.CONFIG.data / "uploads.json"

    @classmethod
    def read(cls) -> Self | None:
        try:
            return cls.model_validate_json(cls.path().read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def write(self) -> None:
        with scratch.draft_of(self.path()) as draft:
            draft.write_text(self.model_dump_json(indent=1))


@cache
def become_writer() -> None:
    """For the rest of its life, this process may have a file whose row is still to come."""
    lock = os.open(settings.CONFIG.data / _WRITERS, os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_SH)


def has_live_writer() -> bool:
    with (settings.CONFIG.data / _WRITERS).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


class Storage(FileSystemStorage):
    """A file that `save` has returned is on the disk, and one that it failed at is gone."""

    def _save(self, name: str, content: "File[Any]") -> str:
        become_writer()
        try:
            name = super()._save(name, content)  # type: ignore[misc]
            # Every folder on the way, since another thread may have made one and not yet synced it.
            for part in (Path(name), *Path(name).parents):
                disk.sync(Path(self.location, part))
        except BaseException:
            with suppress(OSError):  # the first error is the one to report
                self.delete(name)
            raise
        return str(name)

    def listing(self) -> Iterator[tuple[str, float]]:
        for path in Path(self.location).glob("users/*/*/*"):
            with suppress(FileNotFoundError):
                if path.is_file() and not path.is_symlink():
                    yield str(path.relative_to(self.location)), path.stat().st_mtime

    def delete_orphan(self, name: str) -> None:
        self.delete(name)

    def abort_unfinished(self, begun_before: float) -> None:
        """Here an unfinished upload is an orphan like any other."""
