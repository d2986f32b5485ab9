"""Putting a backup in the place of an installation."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import ZipFile

from django.conf import settings
from django.core.files import File as Stream
from django.core.files.storage import default_storage
from django.db import Error
from django.utils import timezone

from chatapp.backups import archive, databases, folder, loading, tables, workplace
from chatapp.backups.archive import BackupError, Manifest
from chatapp.backups.writing import back_up, upload_names
from chatapp.base import datafolder, disk, filestore, scratch
from chatapp.base.errors import UnavailableError
from chatapp.knowledge.models import File, IndexState, Rereading, TableStore, new_index_name


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    replaced: Path | None  # where the installation that was here is kept
    missing_uploads: list[str]


@dataclass(frozen=True)
class _Earlier:
    """The installation that is being replaced."""

    kept_at: Path | None = None
    uploads: set[str] = field(default_factory=set)
    indexes: list[str] = field(default_factory=list)


def restore(path: Path) -> Restored:
    with archive.checked(path) as (backup, manifest):
        loading.refuse_newer(manifest)
        try:
            with databases.alone():
                is_damaged = databases.is_damaged()
                if not is_damaged:
                    databases.refuse_if_foreign()
                databases.refuse_if_in_use()
                earlier = _set_aside() if is_damaged else _keep_earlier()
                brought = archive.names(backup, archive.UPLOADS)
                # One that is here already may be another database's, such as the one being moved.
                added = {name for name in brought if not default_storage.exists(name)}
                with workplace.opened(added | earlier.uploads) as place:
                    with _storing_uploads(backup), databases.replacing(place):
                        loading.load(backup, manifest)
                        _tidy(manifest, earlier)
                        uploads = upload_names()
                    if not settings.CONFIG.secret_key:
                        datafolder.replace_key(settings.CONFIG.data, manifest.secret_key)
                    _put_programs(backup)
                    for name in earlier.uploads - uploads:
                        default_storage.delete(name)
            workplace.clear_abandoned()
            absent = uploads.difference(brought)
            missing = sorted(name for name in absent if not default_storage.exists(name))
        except (OSError, Error, UnavailableError) as error:
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise BackupError(f"{path} could not be restored: {cause}.") from error
    return Restored(manifest, earlier.kept_at, missing)


def _set_aside() -> _Earlier:
    suffix = f"damaged-{timezone.now():%Y%m%d-%H%M%S}"
    datafolder.copy_key(settings.CONFIG.data, suffix)
    return _Earlier(databases.set_aside(suffix))


def _keep_earlier() -> _Earlier:
    if not tables.has_people():
        return _Earlier()
    back_up(path := folder.new_path(folder.BEFORE_RESTORE))
    indexes = [name for (name,) in tables.select("knowledge_indexstate", "name")]
    return _Earlier(path, upload_names(), indexes)


@contextmanager
def _storing_uploads(backup: ZipFile) -> Iterator[None]:
    """Before the rows that name them, and taken back if those fail."""
    added = []
    try:
        for name in archive.names(backup, archive.UPLOADS):
            info = backup.getinfo(archive.UPLOADS + name)
            if (checksum := _checksum(name)) == info.CRC:
                continue
            if checksum is None:
                added.append(name)
            else:
                default_storage.delete(name)  # uploads never change, so this one is damaged
            with backup.open(info) as content:
                default_storage.save(name, Stream(content))
        yield
    except BaseException:
        for name in added:
            default_storage.delete(name)
        raise


def _checksum(name: str) -> int | None:
    checksum = 0
    try:
        with default_storage.open(name) as content:
            while block := content.read(archive.BLOCK_BYTES):
                checksum = zlib.crc32(block, checksum)
    except FileNotFoundError:
        return None
    return checksum


def _tidy(manifest: Manifest, earlier: _Earlier) -> None:
    for name in manifest.deleted_uploads:
        File.objects.filter(content=name).delete()
    for name in [*manifest.deleted_uploads, *manifest.lost_uploads]:  # Tables can be made again.
        for store in TableStore.objects.filter(content=name):
            Rereading.objects.filter(file=store.file_id).delete()
            File.objects.filter(pk=store.file_id).update(reader_version=0)
            store.delete()
    # A web process fills a new index from the passages' stored vectors.
    retired = earlier.indexes if settings.CONFIG.qdrant_url else []
    IndexState.objects.update(name=new_index_name(), retired=retired)
    File.objects.update(is_indexed=False)
    if filestore.Note.read() is None:  # or newer uploads that are here could pass for orphans
        filestore.Note(pairing="", swept_at=timezone.now(), foreign=set()).write()


def _put_programs(backup: ZipFile) -> None:
    """Beside any that are here, and never over one."""
    for name in archive.names(backup, archive.PROGRAMS):
        info = backup.getinfo(archive.PROGRAMS + name)
        path = settings.CONFIG.data / info.filename
        if not (path.exists() or path.is_symlink()):
            disk.make_folder(path.parent)
            with scratch.draft_of(path) as draft:
                with backup.open(info) as content, draft.open("wb") as program:
                    shutil.copyfileobj(content, program)
                draft.chmod(info.external_attr >> 16 & 0o755 | 0o400)
