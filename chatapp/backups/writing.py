"""Making a backup, while people go on chatting."""

import shutil
from pathlib import Path
from uuid import UUID
from zipfile import ZipFile

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import Error
from django.utils import timezone

from chatapp.backups import archive, tables
from chatapp.backups.archive import BackupError, Manifest
from chatapp.base.errors import UnavailableError
from chatapp.transfer.models import Import


def back_up(path: Path, *, with_uploads: bool = True) -> Manifest:
    try:
        with archive.creating(path) as output:
            manifest = _write(output, with_uploads)
            archive.finish(output, manifest)
    except (OSError, Error, UnavailableError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise BackupError(f"The backup {path} could not be made: {cause}.") from error
    return manifest


def upload_names() -> set[str]:
    """What the database, at whichever migration, expects the storage to hold."""
    files = {name for (name,) in tables.select("knowledge_file", "content") if name}
    files |= {name for (name,) in tables.select("knowledge_tablestore", "content")}
    waiting = tables.select(
        "transfer_import", "id, owner_id", "status NOT IN ('complete', 'failed')"
    )
    return files | {Import(id=UUID(str(key)), owner_id=owner).upload for key, owner in waiting}


def _write(output: ZipFile, with_uploads: bool) -> Manifest:
    made_at, rows = timezone.now(), {}
    with tables.snapshot():
        migrations = tables.migrations()
        for table in tables.stored():
            with archive.add(output, archive.TABLES + table) as entry:
                rows[table] = tables.write(table, entry)
        uploads = upload_names() if with_uploads else set()
    # An upload is stored before its row and never changes, so the snapshot need not wait for this.
    missing = {name for name in sorted(uploads) if not _copy_upload(name, output)}
    lost = missing & upload_names() if missing else set()
    for program in sorted((settings.CONFIG.data / archive.PROGRAMS).glob("*")):
        if with_uploads and program.is_file() and not program.is_symlink():
            with program.open("rb") as content:
                with archive.add(output, archive.PROGRAMS + program.name) as entry:
                    shutil.copyfileobj(content, entry)
                output.infolist()[-1].external_attr = program.stat().st_mode << 16
    return Manifest(
        format=archive.FORMAT,
        made_at=made_at,
        secret_key=settings.SECRET_KEY,
        migrations=migrations,
        rows=rows,
        entries=len(output.namelist()),
        deleted_uploads=sorted(missing - lost),
        lost_uploads=sorted(lost),
    )


def _copy_upload(name: str, output: ZipFile) -> bool:
    try:
        content = default_storage.open(name)
    except FileNotFoundError:
        return False
    with content, archive.add(output, archive.UPLOADS + name) as entry:
        shutil.copyfileobj(content, entry, archive.BLOCK_BYTES)
    return True
