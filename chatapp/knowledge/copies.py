"""Working copies of people's files. They lie in the data folder, which is private and roomy."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from django.conf import settings
from django.core.files.storage import FileSystemStorage
from django.db.models.fields.files import FieldFile

from chatapp.base import scratch

_PATTERN = "copy-*"


def folder() -> AbstractContextManager[Path]:
    return scratch.folder(settings.CONFIG.data, _PATTERN)


@contextmanager
def on_disk(content: FieldFile) -> Iterator[Path]:
    """What the storage holds, to read and never to change."""
    if isinstance(content.storage, FileSystemStorage):
        yield Path(content.path)
        return
    with folder() as place:
        path = place / "file"
        with content.open() as kept, path.open("wb") as copy:
            shutil.copyfileobj(kept, copy)
        yield path


def delete_abandoned() -> None:
    """A killed process leaves its folder, which would outlive the deletion of the file in it."""
    for path in scratch.abandoned(settings.CONFIG.data, _PATTERN, holding=("file", "image")):
        scratch.remove(path)
