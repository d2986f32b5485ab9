"""Sweeping up what a killed process left, at each start and every hour."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import Error, connection

from chatapp.backups import archive, databases, folder, workplace
from chatapp.base import filestore, scratch
from chatapp.base.errors import UnavailableError
from chatapp.deletion import orphans
from chatapp.knowledge import copies
from chatapp.tools.sandbox import folder as sandbox

logger = logging.getLogger(__name__)

_LONGEST_UPLOAD_SECONDS = 24 * 3600  # from storing a file to committing its row
_LONGEST_LINE_SECONDS = 600  # of speech, whose folder lasts while one line is said


def sweep_at_start() -> None:
    """Call it before this process takes any work. The sweep itself delays nothing."""
    now = time.time()  # first, since another process may begin to store a file at any moment
    try:
        is_alone = not (filestore.has_live_writer() or databases.has_other_clients())
    except (OSError, Error):
        is_alone = False
    finally:
        connection.close()

    def run(stored_before: float | None) -> None:
        sweep(stored_before)
        connection.close()

    arguments = [now if is_alone else None]
    threading.Thread(target=run, args=arguments, name="leftovers", daemon=True).start()


def sweep(stored_before: float | None = None) -> None:
    """No upload from `stored_before` a time can still be waiting for its row."""
    cutoff = stored_before or time.time() - _LONGEST_UPLOAD_SECONDS
    parts: list[Callable[[], None]] = [
        copies.delete_abandoned,
        sandbox.remove_abandoned,
        _sweep_temporary,
        _sweep_drafts,
        workplace.clear_abandoned,
        partial(orphans.sweep, cutoff),
    ]
    for part in parts:
        try:
            part()
        except (OSError, Error, UnavailableError) as error:
            logger.warning("Some leftovers must wait for the next sweep: %s", error)


def _sweep_drafts() -> None:
    data = settings.CONFIG.data
    archive.remove_noted_drafts()
    for parent in (folder.location(), data, data / archive.PROGRAMS):
        archive.remove_drafts(parent)


def _sweep_temporary() -> None:
    system = Path(tempfile.gettempdir())
    left = scratch.abandoned(system, "hearth-reading-*")
    left += scratch.abandoned(system, "hearth-table-*")
    for parent in (system, Path("/dev/shm")):  # noqa: S108
        for path in scratch.abandoned(parent, "hearth-speech-" + "[0-9a-f]" * 16):
            left += [path] * (time.time() - path.stat().st_mtime > _LONGEST_LINE_SECONDS)
    for path in left:
        scratch.remove(path)
