"""Storing, attaching and deleting files."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import IO

from django.core.files import File as Stream
from django.db.models import QuerySet
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.errors import ConflictError, InvalidError
from chatapp.base.text import storable
from chatapp.conversations.models import Message
from chatapp.knowledge import access, copies, deleting, kinds, queue
from chatapp.knowledge.images import uploads as images
from chatapp.knowledge.models import NAME_LENGTH, Attachment, File
from chatapp.plans import storage
from retrieval.reading import LIMITS, UnreadableError

# How long an upload is kept while nothing holds it. A draft may wait as long as a sign-in lasts.
UNSENT = timedelta(days=30)
TEMPORARY = timedelta(days=1)
_BLOCK_BYTES = 1 << 20


def store(
    user: User,
    name: str,
    stream: IO[bytes],
    *,
    keep: timedelta | None = UNSENT,
    purpose: str = "user_data",
) -> File:
    """Keep a file and start on its reading."""
    file = receive(user, name, stream, keep=keep, purpose=purpose)
    queue.advance()
    return file


def receive(
    user: User, name: str, stream: IO[bytes], *, keep: timedelta | None, purpose: str = "user_data"
) -> File:
    """Keep a file. It stays queued until the queue next advances."""
    file = File(owner=user, name=clean_name(name), purpose=purpose)
    file.kept_until = None if keep is None else file.created_at + keep
    with copies.folder() as folder:
        path = folder / "file"
        file.sha256 = _copy(stream, path)
        file.kind, file.media_type = kinds.identify(path)
        if file.kind == File.Kind.IMAGE:
            image = images.clean(path)  # which rewrites the file, or refuses it
            file.media_type = image.media_type
            file.details = {"width": image.width, "height": image.height}
        file.size = path.stat().st_size
        storage.claim(user, file.size)
        with path.open("rb") as content:
            file.content.save(f"users/{user.pk}/files/{file.id}", Stream(content), save=False)
    try:
        file.save(force_insert=True)
    except BaseException:
        file.content.delete(save=False)
        raise
    return file


def clean_name(name: str) -> str:
    """One line, without the controls that could make `exe.pdf` of `fdp.exe`."""
    line = " ".join(storable(name).split())
    shown = "".join(c for c in line if c.isprintable() or c in "\u200c\u200d")
    return shown[-NAME_LENGTH:] or "file"


def digest(stream: IO[bytes]) -> str:
    sha256: str = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
    stream.seek(0)
    return sha256


def _copy(stream: IO[bytes], path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("wb") as copy:
        while block := stream.read(_BLOCK_BYTES):
            digest.update(block)
            copy.write(block)
            if copy.tell() > LIMITS.file_bytes:
                break
    try:
        LIMITS.check_size(path.stat().st_size)
    except UnreadableError as error:
        raise InvalidError(str(error)) from None
    return digest.hexdigest()


def refuse_failed(files: Sequence[File]) -> None:
    for file in files:
        if file.status == File.Status.FAILED:
            raise InvalidError(f"“{file.name}” could not be read. {file.error}")


def attach(message: Message, files: Sequence[File]) -> None:
    rows = [Attachment(message=message, file=file) for file in files]
    Attachment.objects.bulk_create(rows, ignore_conflicts=True)
    hand_over(files)


def hand_over(files: Sequence[File]) -> None:
    """From now on, an upload lasts as long as what holds it."""
    _uploads().filter(pk__in=[file.pk for file in files]).update(kept_until=timezone.now())


def _uploads() -> QuerySet[File]:
    """Not a program's files, which stay for as long as it asked."""
    return File.objects.filter(kept_until__isnull=False, has_expiry=False)


def take_back(message: Message) -> None:
    """The message returns to its draft, so its uploads are kept like any that are unsent."""
    uploads = _uploads().filter(attachments__message=message, owner=message.conversation.owner_id)
    uploads.update(kept_until=timezone.now() + UNSENT)


@races.retried
def retry(user: User, file_id: str) -> File:
    file = access.own_file(user, file_id)
    if file.status != File.Status.FAILED:
        raise ConflictError("Only a file that could not be read can be tried again.")
    queue.again(File.objects.filter(pk=file.pk))
    return access.file(user, file_id)


@races.retried
def delete(user: User, file_id: str, *, if_unsent: bool = False) -> None:
    """A draft asks `if_unsent`, since another tab may have sent the same draft."""
    file = access.own_file(user, file_id)
    if not (if_unsent and (file.attachments.exists() or file.entries.exists())):
        deleting.delete_file(file)


def on_disk(file: File) -> AbstractContextManager[Path]:
    return copies.on_disk(file.content)
