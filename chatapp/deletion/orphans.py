"""Uploads with no row, from a process that was killed between storing one and committing it.

To a new, restored, older or wrong database, real uploads look just the same. So a note in the data
folder says which database last looked. Any other one notes the files that it does not know, and
those are never swept.
"""

import logging
import re
from datetime import datetime
from typing import cast

from django.conf import settings
from django.core.files.storage import default_storage
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from chatapp.accounts.models import Site
from chatapp.backups.writing import upload_names
from chatapp.base import filestore

logger = logging.getLogger(__name__)

_OURS = re.compile(r"users/\d+/(files/file-\w+|imports/[0-9a-f-]+)")
_MOST_FROM_KILLS = 100


def sweep(stored_before: float) -> None:
    storage = cast(filestore.Uploads, default_storage)
    # The note first and the rows last, so that neither is behind what it is compared with.
    note, swept_at = filestore.Note.read(), Site.current().swept_at
    stored = {name: at for name, at in storage.listing() if _OURS.fullmatch(name)}
    unknown = stored.keys() - upload_names()
    known, foreign = len(stored) - len(unknown), unknown
    if note is None and swept_at is None and known >= len(unknown):
        foreign = set()  # the first start after an upgrade
    elif note and _continues(note, swept_at):
        is_explained = len(unknown - note.foreign) <= max(known, _MOST_FROM_KILLS)
        foreign = unknown & note.foreign if is_explained else unknown
    if foreign - (note.foreign if note else set()):
        logger.warning(
            "The storage has uploads that this database does not know (%d). They are kept, and "
            "listed in %s. If that is a surprise, check HEARTH_DATA and HEARTH_DATABASE_URL.",
            len(foreign),
            filestore.Note.path(),
        )
    for name in unknown - foreign:
        if stored[name] < stored_before:
            storage.delete_orphan(name)
    Site.change(swept_at=(now := timezone.now()))
    filestore.Note(pairing=_pairing(), swept_at=now, foreign=foreign).write()
    storage.abort_unfinished(stored_before)


def _continues(note: filestore.Note, swept_at: datetime | None) -> bool:
    """Whether this is the database of the note, and no earlier copy of it."""
    return note.pairing == _pairing() and swept_at is not None and swept_at >= note.swept_at


def _pairing() -> str:
    """This database, known by the moment at which it was made, with this storage."""
    made = MigrationRecorder.Migration.objects.earliest("pk").applied
    config = settings.CONFIG
    # A copy of the data folder has its own users/, but the same bucket.
    storage = f"{config.s3_url} {config.data.resolve()}" if config.s3_url else "users/"
    return f"{made.isoformat()} {storage}"
