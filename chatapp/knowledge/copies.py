"""Working copies of people's files. They lie in the data folder, which is private and roomy."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings

_PREFIX = "copy-"
_LONGEST_USE = timedelta(days=1)


@contextmanager
def folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=settings.CONFIG.data, prefix=_PREFIX) as name:
        yield Path(name)


def delete_abandoned() -> None:
    """A killed process leaves its folder, which would outlive the deletion of the file in it."""
    for path in settings.CONFIG.data.glob(f"{_PREFIX}*"):
        with suppress(FileNotFoundError):  # its owner has just finished
            if time.time() - path.stat().st_mtime > _LONGEST_USE.total_seconds():
                shutil.rmtree(path)
