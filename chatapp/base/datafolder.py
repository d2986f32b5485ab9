"""The data folder and the secret key in it."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from chatapp.base import disk, scratch
from chatapp.base.config import ConfigError

_KEY_FILE = "secret_key"


def prepare(data: Path) -> None:
    """Create the folder, readable by its owner alone, and a secret key if it has none."""
    try:
        disk.make_folder(data, 0o700)
        if not (data / _KEY_FILE).exists():
            _create_key(data)
    except OSError as error:
        raise ConfigError(
            f"The data folder {data} cannot be written: {error.strerror}. "
            "Set HEARTH_DATA to a folder that can."
        ) from error


def _create_key(data: Path) -> None:
    with scratch.folder(data, scratch.DRAFTS) as place:
        (draft := place / "draft").touch(0o600)
        draft.write_text(secrets.token_urlsafe(50))
        disk.sync(draft)
        with suppress(FileExistsError):  # A process beside this one was first, and its key stands.
            os.link(draft, data / _KEY_FILE)  # whole or absent, and never replaced
    disk.sync(data)


def replace_key(data: Path, key: str) -> None:
    with scratch.draft_of(data / _KEY_FILE) as draft:
        draft.write_text(key)


def copy_key(data: Path, suffix: str) -> None:
    shutil.copy(data / _KEY_FILE, copy := data / f"{_KEY_FILE}.{suffix}")
    disk.sync(copy)
    disk.sync_name(copy)


def secret_key(data: Path) -> str:
    """The stored key. Tools that load the settings without `prepare` get a throwaway one."""
    path = data / _KEY_FILE
    if not path.exists():
        return secrets.token_urlsafe(50)
    if key := path.read_text().strip():
        return key
    raise ConfigError(f"{path} is empty. Delete it to get a new key; everyone signs in again.")
