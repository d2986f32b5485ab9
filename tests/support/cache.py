"""Builds that the tests need, kept under a hash of their inputs for every checkout of this user."""

import hashlib
import os
import platform
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tests.support.programs import run

ROOT = Path(__file__).parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hearth-tests"
_UNUSED_SECONDS = 3 * 24 * 3600


def cached(name, sources, build, *options):
    """The folder that `build(folder)` fills. Treat it as read-only.

    It is built again when a file under `sources` (git pathspecs), an option, a pinned package or
    Python changes. A second process that wants it meanwhile waits for the first.
    """
    folder = CACHE / name / _fingerprint([*sources, "constraints.txt"], options)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)  # that of a killed process
            draft.mkdir()
            build(draft)
            draft.rename(folder)
        folder.touch()
    _remove_unused(folder.parent)
    return folder


def _fingerprint(sources, options):
    digest = hashlib.sha256(repr([sys.version, platform.machine(), *options]).encode())
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *sources]
    for name in sorted(set(run(*listing, cwd=ROOT).split("\0"))):
        if (ROOT / name).is_file():
            digest.update(name.encode() + hashlib.sha256((ROOT / name).read_bytes()).digest())
    return digest.hexdigest()[:32]


def _remove_unused(folder):
    for lock in folder.glob("*.lock"):
        kept = lock.with_suffix("")
        with suppress(FileNotFoundError, Timeout), FileLock(lock, blocking=False):
            if time.time() - kept.stat().st_mtime > _UNUSED_SECONDS:
                kept.rename(draft := kept.with_suffix(".draft"))  # so that no half is ever used
                shutil.rmtree(draft)
