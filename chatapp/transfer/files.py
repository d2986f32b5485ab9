"""Importing files. Each is stored as an upload is, and only once."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.errors import InvalidError, StorageFullError
from chatapp.conversations.access import conversations
from chatapp.knowledge import access, files, queue
from chatapp.knowledge.models import Attachment, Entry, File
from chatapp.transfer.contents import Contents
from chatapp.transfer.formats.detection import Source
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.models import SOURCE_ID_LENGTH, FileOrigin, Import
from chatapp.transfer.records import FileRecord


@dataclass(frozen=True)
class Found:
    """What became of a file that an export names."""

    name: str  # empty for a picture that has none
    file: File | None = None
    is_own: bool = True
    cause: str = ""  # why there is no file


def source_key(source_id: str) -> str:
    too_long = len(source_id) > SOURCE_ID_LENGTH
    return hashlib.sha256(source_id.encode()).hexdigest() if too_long else source_id


def live_files(user: User) -> QuerySet[File]:
    """Their own, less those that are only waiting to be erased."""
    attached = Attachment.objects.filter(
        file=OuterRef("pk"), message__conversation__in=conversations(user)
    )
    is_held = Exists(attached) | Exists(Entry.objects.filter(file=OuterRef("pk")))
    is_kept = Q(kept_until=None) | Q(kept_until__gt=timezone.now())
    return access.files(user).filter(is_held | is_kept, owner=user)


class FileImporter:
    def __init__(self, report: Import, contents: Contents) -> None:
        self.found: dict[str, Found] = {}  # by their ids in the export
        self._report = report
        self._user = report.owner
        self._contents = contents
        self._counted: set[str] = set()

    def bring(self, source: Source, record: FileRecord) -> None:
        if record.id not in self.found:
            self.found[record.id] = self._find(source, record)

    def count(self, keys: Iterable[str]) -> None:
        """Reports those of these files that did not come, each once."""
        for key in keys:
            found = self.found[key]
            if found.file is None and key not in self._counted:
                self._counted.add(key)
                what = f"“{found.name}”" if found.name else "A picture"
                self._report.leave_out("Files", why=f"{what} was not imported. {found.cause}")

    def _find(self, source: Source, record: FileRecord) -> Found:
        name = self._contents.name(record)
        name = name and files.clean_name(name)
        source_id = source_key(record.source_id or f"{source}:{record.id}")
        # A file that began here is known by its own id, wherever it has been since.
        imported = FileOrigin.objects.filter(source_id=source_id).values_list("file", flat=True)
        same = [source_id.removeprefix("hearth:"), *imported.filter(file__owner=self._user)]
        if file := live_files(self._user).filter(pk__in=same).first():
            return Found(name, file)
        try:
            return Found(name, self._store(record, name or "image", source_id))
        except (UnreadableError, InvalidError, StorageFullError) as error:
            # It may be in a knowledge base that someone shares with the person, here too.
            shared = access.files(self._user).exclude(owner=self._user).filter(pk=record.id)
            return Found(name, shared.first(), is_own=False, cause=str(error))

    def _store(self, record: FileRecord, name: str, source_id: str) -> File:
        with self._contents.open(record) as content:
            file = files.receive(
                self._user, name, content, keep=files.UNSENT, purpose=record.purpose
            )
        file.created_at = record.created_at or file.created_at
        file.kept_until = None if record.is_kept else record.expires_at or file.kept_until
        file.has_expiry = record.expires_at is not None
        self._report.files += 1
        with transaction.atomic():
            file.save(update_fields=["created_at", "kept_until", "has_expiry"])
            FileOrigin.objects.create(file=file, source_id=source_id)
            self._report.save(update_fields=["files"])
        queue.advance()
        return file
