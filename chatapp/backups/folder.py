"""The backups that Hearth makes by itself, each kind under a name of its own."""

import time
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from chatapp import disk
from chatapp.backups import archive, tables
from chatapp.backups.archive import BackupError
from chatapp.backups.writing import back_up

SCHEDULED, BEFORE_UPGRADE, BEFORE_RESTORE = "scheduled", "before-upgrade", "before-restore"
_UPGRADES_KEPT = 3
_ABANDONED_SECONDS = 24 * 3600


def existing(kind: str) -> list[Path]:
    """Newest first."""
    found = _folder().glob(f"{kind}-[0-9]*.zip")
    return sorted(found, key=lambda path: path.stat().st_mtime, reverse=True)


def new_path(kind: str, label: str = "") -> Path:
    try:
        disk.make_folder(_folder(), 0o700)
    except OSError as error:
        raise BackupError(f"The folder {_folder()} cannot be made: {error.strerror}.") from error
    return _folder() / f"{kind}-{label or timezone.now().strftime('%Y%m%d-%H%M%S')}.zip"


def prune(kind: str, keep: int) -> None:
    for old in existing(kind)[keep:]:
        old.unlink(missing_ok=True)
    for draft in _folder().glob(f".hearth-*{archive.UNFINISHED}"):  # of a process that was killed
        if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
            draft.unlink(missing_ok=True)


def back_up_before_upgrade() -> Path:
    """Named by its migrations, so that a start which fails again and again leaves only one."""
    path = new_path(BEFORE_UPGRADE, f"{len(tables.migrations()):04}")
    back_up(path, with_uploads=False)
    prune(BEFORE_UPGRADE, _UPGRADES_KEPT)
    return path


def _folder() -> Path:
    return Path(settings.CONFIG.backup_folder or settings.CONFIG.data / "backups")
