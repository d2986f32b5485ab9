"""A restore's own folder. If the restore is killed, the folder says what is left to delete."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection

from chatapp.backups.writing import upload_names
from chatapp.base import scratch

_PATTERN = "restore-*"
_UPLOADS = "uploads"
_DATABASE = [f"database{ending}" for ending in ("", "-wal", "-shm", "-journal")]


@contextmanager
def opened(uploads: Collection[str]) -> Iterator[Path]:
    """Of `uploads`, those are to go that the old or the new database, whichever stays, lacks."""
    with scratch.folder(_parent(), _PATTERN) as folder:
        (folder / _UPLOADS).write_text("".join(f"{name}\n" for name in uploads))
        yield folder


def clear_abandoned() -> None:
    parents = {_parent(), settings.CONFIG.data}  # The database may have been moved since.
    for folder in chain(*(scratch.abandoned(each, _PATTERN, _DATABASE) for each in parents)):
        if (listed := folder / _UPLOADS).exists():
            *whole_lines, _ = listed.read_text().split("\n")
            for name in set(whole_lines) - upload_names():
                default_storage.delete(name)
        scratch.remove(folder)


def _parent() -> Path:
    """A new SQLite file is renamed into place, so it is made on the same disk."""
    is_file = connection.vendor == "sqlite"
    return Path(connection.settings_dict["NAME"]).parent if is_file else settings.CONFIG.data
