"""Writing files so that a power cut after the call loses neither their content nor their names."""

import os
from contextlib import suppress
from pathlib import Path


def sync(path: Path) -> None:
    """A file's content, or a folder's entries."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_name(path: Path) -> None:
    with suppress(PermissionError):  # a drop folder can be written to, but not opened
        sync(path.parent)


def make_folder(path: Path, mode: int = 0o777) -> None:
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(mode, parents=True, exist_ok=True)
    for folder in missing:
        sync_name(folder)


def put_in_place(draft: Path, path: Path) -> None:
    """`path` is the old file or the whole new one, whenever the power fails."""
    sync(draft)
    draft.replace(path)
    sync_name(path)


def publish(path: Path, content: bytes) -> None:
    """Whole or absent, and readable by all, since each image has a user of its own."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_bytes(content)
    draft.chmod(0o644)
    put_in_place(draft, path)
