"""The backups that Hearth makes by itself, each kind under a name of its own."""

import os
import re
from datetime import timedelta
from itertools import count
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from chatapp.backups import archive, tables
from chatapp.backups.archive import BackupError
from chatapp.backups.writing import back_up
from chatapp.base import disk

SCHEDULED, BEFORE_UPGRADE, BEFORE_RESTORE = "scheduled", "before-upgrade", "before-restore"
_UPGRADES_KEPT = 3
_LABEL = r"\d{4}|\d{8}-\d{6}"  # a count of migrations, or a time


def location() -> Path:
    return Path(settings.CONFIG.backup_folder or settings.CONFIG.data / "backups")


def existing(kind: str) -> list[Path]:
    """Newest first. Not a copy under a like name, nor one of another installation's."""
    name = re.compile(rf"{kind}-({_LABEL})\.zip")
    found = [p for p in location().glob(f"{kind}-*") if name.fullmatch(p.name) and _is_ours(p)]
    return sorted(found, key=lambda path: path.stat().st_mtime, reverse=True)


def new_path(kind: str, label: str = "") -> Path:
    """Only a backup of this installation's with the same label is replaced."""
    try:
        disk.make_folder(location(), 0o700)
    except OSError as error:
        raise BackupError(f"The folder {location()} cannot be made: {error.strerror}.") from error
    path = location() / f"{kind}-{label}.zip"
    if label and (not os.path.lexists(path) or _is_ours(path)):
        return path
    times = (timezone.now() + timedelta(seconds=later) for later in count())
    paths = (location() / f"{kind}-{at:%Y%m%d-%H%M%S}.zip" for at in times)
    return next(path for path in paths if not os.path.lexists(path))


def prune(kind: str, keep: int, newest: Path) -> None:
    """`newest` stays, whatever a clock that was once wrong says of the others."""
    for old in [path for path in existing(kind) if path != newest][keep - 1 :]:
        old.unlink(missing_ok=True)


def back_up_before_upgrade() -> Path:
    """Named by its migrations, so that a start which fails again and again leaves only one."""
    path = new_path(BEFORE_UPGRADE, f"{len(tables.migrations()):04}")
    back_up(path, with_uploads=False)
    prune(BEFORE_UPGRADE, _UPGRADES_KEPT, path)
    return path


def _is_ours(path: Path) -> bool:
    manifest = archive.manifest_of(path)
    return manifest is not None and manifest.secret_key == settings.SECRET_KEY
