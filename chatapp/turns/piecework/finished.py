"""The parts that are done, which neither a crash nor Stop and Continue has the model do again."""

import hashlib
import json
from typing import Any
from uuid import UUID

from django.db import IntegrityError, transaction

from chatapp.base.database import query
from chatapp.base.errors import RefusalError
from chatapp.conversations import tree
from chatapp.conversations.changes import scrub_soon
from chatapp.conversations.models import Message
from chatapp.knowledge import access
from chatapp.knowledge.models import File, FinishedPart
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest


class Finished:
    """A temporary chat's are only in its buffer, and so last from one try to the next."""

    def __init__(self, turn: TurnRequest, buffer: ReplyBuffer) -> None:
        self._turn, self._known = turn, buffer.finished_parts

    async def load(self) -> None:
        if not self._turn.is_temporary:
            rows = FinishedPart.objects.filter(reply=self._turn.reply_id)
            self._known.update(await query(lambda: dict(rows.values_list("digest", "result"))))

    def get(self, file: File, asked: object) -> Any:
        """None if it is not done. `asked` is any JSON that tells this work from all other."""
        return self._known.get(_digest(file, asked))

    async def put(self, file: File, asked: object, result: Any) -> None:
        self._known[digest := _digest(file, asked)] = result
        if not self._turn.is_temporary:
            await query(_store, self._turn.reply_id, file, digest, result)

    async def forget(self) -> None:
        if self._known and not self._turn.is_temporary:
            await query(_delete, self._turn.reply_id)
        self._known.clear()


def refuse_if_gone(turn: TurnRequest, file: File, *, was_attached: bool) -> None:
    """The work may take hours, and a file may be deleted, removed or unshared meanwhile."""
    found = access.files(turn.user).filter(pk=file.pk)
    if was_attached and turn.leaf:
        found = found.filter(attachments__message__conversation=turn.leaf.conversation_id)
    if not found.exists():
        raise RefusalError("A file was removed while the model went through it.")


def attached_ids(leaf: Message | None) -> set[str]:
    if leaf is None:
        return set()
    files = File.objects.filter(attachments__message__conversation=leaf.conversation_id)
    return set(files.values_list("pk", flat=True))


def _digest(file: File, asked: object) -> str:
    return hashlib.sha256(json.dumps([file.pk, asked]).encode()).hexdigest()


@transaction.atomic
def _delete(reply_id: UUID) -> None:
    FinishedPart.objects.filter(reply=reply_id).delete()
    scrub_soon()


def _store(reply_id: UUID, file: File, digest: str, result: Any) -> None:
    row = FinishedPart(reply_id=reply_id, file_id=file.pk, digest=digest, result=result)
    try:
        FinishedPart.objects.bulk_create([row], ignore_conflicts=True)
    except IntegrityError:
        if tree.exists(reply_id) and File.objects.filter(pk=file.pk).exists():
            raise
