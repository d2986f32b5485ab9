"""The files in a program's folder: the chat's own, and the sheets of its knowledge bases."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePath
from typing import Any
from uuid import UUID

from django.db import transaction

from chatapp.accounts.models import User
from chatapp.conversations import tree
from chatapp.conversations.models import Message
from chatapp.knowledge import access, choices
from chatapp.knowledge.models import File
from chatapp.knowledge.tool_results import forget_file
from chatapp.tools.models import SheetReading
from chatapp.tools.tool import ToolContext

_MAX_FILES = 50
_MAX_BYTES = 500_000_000  # of those files
_SHEET = r"\.(xlsx|xlsm|csv|tsv)$"


def of_message(user: User, message: Message, code: str) -> list[File]:
    """The most wanted last, as everywhere here."""
    base_ids, _ = choices.of_chat(user, message.conversation_id)
    return _together(_sheets(user, base_ids, code, ()), access.of_chat(user, message))


def of_turn(context: ToolContext, code: str = "") -> list[File]:
    user, leaf = context.user, context.leaf
    base_ids = choices.of_chat(user, leaf.conversation_id)[0] if leaf else context.base_ids
    ids = [made.file_id for step in context.earlier for made in step.files if made.file_id]
    ids += [] if leaf else context.file_ids
    return _together(
        _sheets(user, base_ids, f"{context.question}\n{code}", context.found_ids),
        access.of_chat(user, leaf) if leaf else [],
        list(access.files(user).filter(id__in=ids).order_by("created_at")),
    )


def by_name(given: Sequence[File]) -> dict[str, File]:
    """The most wanted first, as many as fit. Another file of the same name gets a number."""
    named: dict[str, File] = {}
    room = _MAX_BYTES
    for file in reversed(given):
        if len(named) < _MAX_FILES and file.size <= room:
            path = PurePath(_flat(file.name))
            stem, suffix = (
                part.encode()[:100].decode(errors="ignore") for part in (path.stem, path.suffix)
            )
            names = (
                f"{stem}{f' ({n})' if n > 1 else ''}{suffix}" for n in range(1, _MAX_FILES + 1)
            )
            named[next(name for name in names if name not in named)] = file
            room -= file.size
    return named


@transaction.atomic
def note_reading(reply_id: UUID, given: Collection[File]) -> None:
    """No attachment leads from a knowledge base's sheet to the replies whose code could read it."""
    sheets = [file.pk for file in given if re.search(_SHEET, file.name, re.IGNORECASE)]
    if sheets and tree.exists(reply_id):
        alive = File.objects.select_for_update().filter(pk__in=sheets).values_list("pk", flat=True)
        rows = [SheetReading(reply_id=reply_id, file_id=file_id) for file_id in alive]
        SheetReading.objects.bulk_create(rows, ignore_conflicts=True)


def file_deleted(instance: File, **_: Any) -> None:
    readers = SheetReading.objects.filter(file=instance).values("reply")
    forget_file(Message.objects.filter(pk__in=readers), instance.pk)


def _sheets(user: User, base_ids: Sequence[str], text: str, found: Collection[str]) -> list[File]:
    """Those that `text` names are wanted most, then those that a search `found`, then new ones."""
    if not base_ids:
        return []
    bases = access.bases(user).filter(pk__in=base_ids)
    ready = File.objects.filter(entries__base__in=bases, status=File.Status.READY)
    sheets = ready.filter(name__iregex=_SHEET).order_by("created_at")
    return sorted(sheets, key=lambda file: (_flat(file.name) in text, file.pk in found))


def _together(*lists: Sequence[File]) -> list[File]:
    backwards = (file for files in reversed(lists) for file in reversed(files))
    return list(dict.fromkeys(backwards))[::-1]


def _flat(name: str) -> str:
    return name.replace("/", "_").lstrip(".") or "file"
