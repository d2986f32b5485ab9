"""The backup file, which every later version must still read. See docs/operate/backups.md."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from django.conf import settings
from pydantic import BaseModel

from chatapp.base import scratch
from chatapp.base.errors import RefusalError

FORMAT = 1
TABLES, UPLOADS, PROGRAMS = "tables/", "uploads/", "mcp/"
BLOCK_BYTES = 1 << 20
_LINK = ".link"
_MANIFEST = "manifest.json"
_MANIFEST_BYTES = 64 << 20
# What zipfile raises for a changed byte depends on the field that it falls in.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class BackupError(RefusalError):
    """A backup cannot be made or restored."""


class _Header(BaseModel):
    format: int


class Manifest(_Header):
    made_at: datetime
    secret_key: str
    migrations: list[tuple[str, str]]  # applied, as app and name: they define the tables
    rows: dict[str, int]  # by table
    entries: int  # in the file, this one aside
    deleted_uploads: list[str]  # they have rows, but were deleted before they could be copied
    lost_uploads: list[str]  # they have rows, and the storage did not have them


@contextmanager
def creating(path: Path) -> Iterator[zipfile.ZipFile]:
    """The file is its owner's alone, and appears whole or not at all."""
    _refuse_to_replace(path)
    remove_drafts(path.parent)
    with scratch.draft_of(path) as draft, _noted(draft.parent):
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            yield archive
        _refuse_to_replace(path)  # Minutes may have passed.


def manifest_of(path: Path) -> Manifest | None:
    """None unless this is a backup, and nothing more. Its checksums are not read."""
    if path.is_symlink() or not path.is_file():
        return None
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_MANIFEST) as entry:
            manifest = Manifest.model_validate_json(entry.read(_MANIFEST_BYTES))
            return manifest if len(archive.namelist()) == manifest.entries + 1 else None
    except (*_DAMAGE, KeyError):
        return None


def _refuse_to_replace(path: Path) -> None:
    if path.is_symlink():
        raise BackupError(f"{path} is a link to {path.readlink()}. Give a file's own name.")
    is_empty = path.is_file() and not path.stat().st_size
    if path.exists() and not (is_empty or manifest_of(path)):
        raise BackupError(f"{path} exists and is not a backup of Hearth's. Choose another name.")


@contextmanager
def _noted(place: Path) -> Iterator[None]:
    """A link in the data folder lets the next start find a draft, wherever it is."""
    link = settings.CONFIG.data / f"{place.name}{_LINK}"
    with suppress(OSError):  # A full disk must not stop a backup to another.
        link.symlink_to(place.absolute())
    try:
        yield
    finally:
        link.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Those of a process that was killed. Version 0.1.0 wrote plain files."""
    files = [path for path in folder.glob(scratch.DRAFTS) if path.is_file()]
    for path in (*files, *scratch.abandoned(folder, scratch.DRAFTS)):
        with suppress(PermissionError):  # another user's
            scratch.remove(path)


def remove_noted_drafts() -> None:
    for link in settings.CONFIG.data.glob(scratch.DRAFTS + _LINK):
        with suppress(FileNotFoundError):  # its backup has just ended
            remove_drafts((place := link.readlink()).parent)
            if place.parent.exists() and not place.exists():
                link.unlink()


def add(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    return archive.open(name, "w", force_zip64=True)


def finish(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))


@contextmanager
def checked(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Open a backup, once all of it has been read and has matched its checksums."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise BackupError(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        try:
            if file.read(2) != b"PK":
                raise BackupError(f"{path} is not a Hearth backup.")
            if not zipfile.is_zipfile(file):
                raise BackupError(f"{path} is cut short: its end is missing. Copy it again.")
            archive = zipfile.ZipFile(file)
            manifest = _manifest(archive, path)
            _check_entries(archive, manifest)
        except _DAMAGE as error:
            raise BackupError(f"{path} is damaged: {error}") from error
        yield archive, manifest


def names(archive: zipfile.ZipFile, folder: str) -> list[str]:
    return [name.removeprefix(folder) for name in archive.namelist() if name.startswith(folder)]


def _manifest(archive: zipfile.ZipFile, path: Path) -> Manifest:
    if _MANIFEST not in archive.namelist():
        raise BackupError(f"{path} is not a Hearth backup: it has no {_MANIFEST}.")
    with archive.open(_MANIFEST) as entry:
        text = entry.read(_MANIFEST_BYTES)
    try:
        if (found := _Header.model_validate_json(text).format) > FORMAT:
            raise BackupError(
                f"{path} was made by a newer Hearth (its format is {found}, and this one reads "
                f"up to {FORMAT}). Upgrade, then restore it."
            )
        return Manifest.model_validate_json(text)
    except ValueError:
        raise ValueError(f"{_MANIFEST} cannot be read.") from None  # pydantic would quote the key


def _check_entries(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    if (found := len(archive.namelist()) - 1) != manifest.entries:
        raise ValueError(f"it has {found} entries of {manifest.entries}.")
    if set(names(archive, TABLES)) != manifest.rows.keys():
        raise ValueError(f"its tables are not those of {_MANIFEST}.")
    for name in archive.namelist():
        if {"", ".", ".."} & set(name.split("/")):
            raise ValueError(f"{name!r} is no name for an entry.")
        if name.startswith(UPLOADS) and not name.startswith(f"{UPLOADS}users/"):
            raise ValueError(f"{name!r} is no name for an upload.")
    if wrong := archive.testzip():
        raise ValueError(f"{wrong} does not match its checksum.")
