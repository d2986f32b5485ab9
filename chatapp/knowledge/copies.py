"""Working copies of people's files. They lie in the data folder, which is private and roomy."""

from contextlib import AbstractContextManager
from pathlib import Path

from django.conf import settings

from chatapp.base import scratch

_PATTERN = "copy-*"


def folder() -> AbstractContextManager[Path]:
    return scratch.folder(settings.CONFIG.data, _PATTERN)


def delete_abandoned() -> None:
    """A killed process leaves its folder, which would outlive the deletion of the file in it."""
    for path in scratch.abandoned(settings.CONFIG.data, _PATTERN, holding=("file", "image")):
        scratch.remove(path)
