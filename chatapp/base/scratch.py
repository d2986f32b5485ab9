"""Temporary folders that are known to be in use for exactly as long as their process lives."""

import fcntl
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

from chatapp.base import disk

LOCK = ".hearth.lock"  # retrieval.reading takes it too
DRAFTS = ".hearth-*.partial"
_RANDOM = "[a-z0-9_]" * 8  # as tempfile names a folder
_UNLOCKED_SECONDS = 60  # for so long, an empty folder may be one that is about to be locked


@contextmanager
def held(folder: Path) -> Iterator[None]:
    with (folder / LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def folder(parent: Path, pattern: str) -> Iterator[Path]:
    """The star of `pattern` becomes a random name."""
    prefix, _, suffix = pattern.partition("*")
    with tempfile.TemporaryDirectory(suffix, prefix, parent) as name, held(Path(name)):
        try:
            yield Path(name)
        finally:  # while it is held, or a sweep could take it for abandoned
            for entry in set(Path(name).iterdir()) - {Path(name, LOCK)}:
                remove(entry)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A file, its owner's alone, that takes the place of `path` if nothing is raised."""
    with folder(path.parent, DRAFTS) as place:
        (draft := place / "draft").touch(0o600)
        yield draft
        disk.put_in_place(draft, path)


def abandoned(parent: Path, pattern: str, holding: Collection[str] | None = None) -> list[Path]:
    """Those that a killed process left.

    One with no lock is from an earlier version, or is someone's own. It is Hearth's only if its
    name is a random one, and nothing is in it but the names of `holding`.
    """
    return [path for path in parent.glob(pattern) if _is_abandoned(path, pattern, holding)]


def remove(path: Path) -> None:
    with suppress(FileNotFoundError):  # another sweep was first
        if stat.S_ISDIR(path.lstat().st_mode):
            shutil.rmtree(path)
        else:
            path.unlink()


def _is_abandoned(path: Path, pattern: str, holding: Collection[str] | None) -> bool:
    try:
        found = path.lstat()
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
            return False
        names = {entry.name for entry in path.iterdir()}
        if names <= {LOCK} and time.time() - found.st_mtime < _UNLOCKED_SECONDS:
            return False
        if LOCK not in names:
            is_random = fnmatch(path.name, pattern.replace("*", _RANDOM))
            return is_random and (holding is None or names.issubset(holding))
        with (path / LOCK).open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # It is held, or has just been removed, or is not ours to read.
        return False
    return True
