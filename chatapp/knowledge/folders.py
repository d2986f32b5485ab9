"""Keeping a knowledge base in step with a folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chatapp.errors import InvalidError
from chatapp.knowledge import bases, files
from chatapp.knowledge.models import File, KnowledgeBase


@dataclass(frozen=True)
class Change:
    name: str
    outcome: Literal["added", "updated", "unchanged", "removed", "skipped"]
    file: File | None = None
    cause: str = ""


def sync(base: KnowledgeBase, folder: Path) -> Iterator[Change]:
    """A file is known by its path. Files that were uploaded under other names are left alone."""
    paths = {files.clean_name(path.relative_to(folder).as_posix()): path for path in _walk(folder)}
    before = dict(base.entries.order_by("pk").values_list("file__name", "file"))
    synced = list(base.entries.filter(is_synced=True).values_list("file__name", "file"))
    if synced and not paths:
        raise InvalidError(
            f"{folder} is empty, as a drive that is not mounted would be. Nothing was removed."
        )
    for name, path in paths.items():
        try:
            with path.open("rb") as stream:
                file = bases.upload(base, name, stream, is_synced=True)
        except (InvalidError, OSError) as error:
            yield Change(name, "skipped", cause=getattr(error, "strerror", None) or str(error))
        else:
            changed: Literal["added", "updated"] = "updated" if name in before else "added"
            yield Change(name, "unchanged" if before.get(name) == file.pk else changed, file)
    for name, file_id in synced:
        if name not in paths:
            bases.remove(base, file_id)
            yield Change(name, "removed")


def _walk(folder: Path) -> Iterator[Path]:
    """Without hidden files, Office's lock files, and links, which could lead anywhere."""

    def refuse(error: OSError) -> None:
        raise InvalidError(f"{error.filename} cannot be listed: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names)):
            if path.is_file() and not path.is_symlink() and not path.name.startswith((".", "~$")):
                yield path
