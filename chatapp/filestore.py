"""Uploads in the data folder."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from chatapp import disk


class Storage(FileSystemStorage):
    """A file that `save` has returned is on the disk, and one that it failed at is gone."""

    def _save(self, name: str, content: "File[Any]") -> str:
        try:
            name = super()._save(name, content)  # type: ignore[misc]
            # Every folder on the way, since another thread may have made one and not yet synced it.
            for part in (Path(name), *Path(name).parents):
                disk.sync(Path(self.location, part))
        except BaseException:
            with suppress(OSError):  # the first error is the one to report
                self.delete(name)
            raise
        return name
