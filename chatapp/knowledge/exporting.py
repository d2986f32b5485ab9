"""A person's own files, in the ZIP of their export."""

import re
import zipfile
from pathlib import PurePosixPath

from chatapp.accounts.models import User
from chatapp.knowledge import files

_UNSAFE = re.compile(r'[\\:*?"<>|]')
_NAME_CHARACTERS = 80


def add_files(user: User, archive: zipfile.ZipFile) -> None:
    """Under `files/`, in a folder for each knowledge base."""
    taken: set[str] = set()
    for file in user.files.prefetch_related("entries__base").order_by("created_at"):
        for folder in [entry.base.name for entry in file.entries.all()] or [""]:
            path = PurePosixPath("files", *map(_safe, f"{folder}/{file.name}".split("/")))
            if str(path).casefold() in taken:
                path = path.with_stem(f"{path.stem} {file.pk}")
            taken.add(str(path).casefold())
            with files.on_disk(file) as content:
                archive.write(content, str(path), zipfile.ZIP_STORED)


def _safe(part: str) -> str:
    return _UNSAFE.sub("_", part)[-_NAME_CHARACTERS:].strip(". ")
