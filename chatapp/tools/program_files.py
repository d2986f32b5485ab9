"""The files in a program's folder: the chat's own, its knowledge bases' sheets, and all tables."""

import re
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, groupby
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from chatapp.accounts.models import User
from chatapp.conversations import tree
from chatapp.conversations.models import Message
from chatapp.knowledge import access, choices, copies, files, tables
from chatapp.knowledge.models import File, Table
from chatapp.knowledge.tool_results import forget_file
from chatapp.tools.models import SheetReading
from chatapp.tools.tool import ToolContext
from retrieval.tables import schema, store

_MAX_FILES = 50
_MAX_BYTES = 500_000_000  # of those files
_MAX_TABLES = 200
_MAX_CELLS = 20_000_000  # of those tables, which are written out for each run
_SHEET = r"\.(xlsx|xlsm|csv|tsv)$"  # what pandas opens
_BEFORE_TABLE = " - "


@dataclass(frozen=True)
class Input:
    file: File
    table: schema.Table | None = None  # this one of its tables, as a CSV; or else the file itself


@dataclass(frozen=True)
class Inputs:
    named: Mapping[str, Input] = field(default_factory=dict)  # the most wanted first
    left_over: int = 0  # how many did not fit

    @property
    def file_ids(self) -> list[str]:
        return list(dict.fromkeys(each.file.pk for each in self.named.values()))


def of_message(user: User, message: Message, code: str) -> Inputs:
    return of_chat(user, message, (), (), code, ())


def of_turn(context: ToolContext, code: str = "") -> Inputs:
    made = [each.file_id for step in context.earlier for each in step.files if each.file_id]
    file_ids = made if context.leaf else [*made, *context.file_ids]
    text = f"{context.question}\n{code}"
    return of_chat(context.user, context.leaf, file_ids, context.base_ids, text, context.found_ids)


def of_chat(
    user: User,
    leaf: Message | None,
    file_ids: Sequence[str],
    base_ids: Sequence[str],
    text: str,
    found: Collection[str],
) -> Inputs:
    """A stored chat has its own knowledge bases, and its attachments beside `file_ids`."""
    base_ids = choices.of_chat(user, leaf.conversation_id)[0] if leaf else base_ids
    attached = access.of_chat(user, leaf) if leaf else []
    others = access.files(user).filter(id__in=file_ids).order_by("created_at")
    return _named(user, _shelved(user, base_ids, text, found), [*attached, *others])


@contextmanager
def on_disk(inputs: Inputs) -> Iterator[dict[str, Path]]:
    """By name. A program finds out for itself if a file's tables have just gone."""
    paths = {}
    with ExitStack() as stack:
        folder = stack.enter_context(copies.folder())
        for file, own in groupby(inputs.named.items(), lambda pair: pair[1].file):
            wanted = {}
            for name, each in own:
                if each.table is None:
                    paths[name] = stack.enter_context(files.on_disk(file))
                else:
                    wanted[name] = each.table
            if wanted:
                with suppress(tables.MissingError), tables.on_disk(file) as kept:
                    for name, table in wanted.items():
                        paths[name] = folder / f"{file.pk}-{table.number}"
                        store.write_csv(kept, table, paths[name])
        yield paths


@transaction.atomic
def note_reading(reply_id: UUID, file_ids: Collection[str]) -> None:
    """No attachment leads from a knowledge base's file to the replies whose code could read it."""
    if file_ids and tree.exists(reply_id):
        alive = File.objects.select_for_update().filter(pk__in=file_ids)
        rows = [SheetReading(reply_id=reply_id, file=file) for file in alive.only("pk")]
        SheetReading.objects.bulk_create(rows, ignore_conflicts=True)


def file_deleted(instance: File, **_: Any) -> None:
    readers = SheetReading.objects.filter(file=instance).values("reply")
    forget_file(Message.objects.filter(pk__in=readers), instance.pk)


def _shelved(user: User, base_ids: Sequence[str], text: str, found: Collection[str]) -> list[File]:
    """The most wanted last: those that `text` names, then those that a search `found`, then new."""
    if not base_ids:
        return []

    def is_named(file: File) -> bool:
        path = PurePath(_flat(file.name))
        return path.name in text or path.stem + _BEFORE_TABLE in text

    bases = access.bases(user).filter(pk__in=base_ids)
    ready = File.objects.filter(entries__base__in=bases, status=File.Status.READY)
    has_tables = Exists(Table.objects.filter(file=OuterRef("pk")))
    usable = ready.filter(Q(name__iregex=_SHEET) | has_tables).order_by("created_at")
    return sorted(usable, key=lambda file: (is_named(file), file.pk in found, _is_sheet(file)))


def _named(user: User, shelved: Sequence[File], attached: Sequence[File]) -> Inputs:
    """As many as fit, from the last. Another of the same name gets a number."""
    wanted = list(dict.fromkeys(reversed([*shelved, *attached])))
    originals = _originals(user, wanted, set(attached))
    left_over = sum(name is None for name in originals.values())
    named: dict[str, Input] = {}
    taken = set(filter(None, originals.values()))
    places, cells = _MAX_TABLES, _MAX_CELLS
    for file in wanted:
        if name := originals.get(file):
            named[name] = Input(file)
        if not places:
            left_over += file not in originals
            continue
        rows = list(file.tables.all())
        if (
            len(rows) == 1
            and name
            and name.lower().endswith(".csv")
            and not rows[0].description["totals"]
        ):
            continue  # it is its own table
        for table in map(tables.described, rows):
            if not places or (size := table.rows * len(table.columns)) > cells:
                left_over += 1
                continue
            title = _flat(files.clean_name(table.name or f"table {table.number + 1}"))
            stem = _cut(PurePath(_flat(file.name)).stem) + _BEFORE_TABLE + _cut(title)
            taken.add(name := _unused(stem, ".csv", taken))
            named[name] = Input(file, table)
            places, cells = places - 1, cells - size
    return Inputs(named, left_over)


def _originals(
    user: User, wanted: Sequence[File], attached: Container[File]
) -> dict[File, str | None]:
    """The names of those that are given as they are, and None for those that do not fit."""
    names: dict[File, str | None] = {}
    taken: set[str] = set()
    room = _MAX_BYTES
    for file in wanted:
        if (file in attached or _is_sheet(file)) and access.may_use_original(user, file):
            names[file] = None
            if len(taken) < _MAX_FILES and file.size <= room:
                path = PurePath(_flat(file.name))
                names[file] = name = _unused(_cut(path.stem), _cut(path.suffix), taken)
                taken.add(name)
                room -= file.size
    return names


def _is_sheet(file: File) -> bool:
    return bool(re.search(_SHEET, file.name, re.IGNORECASE))


def _unused(stem: str, suffix: str, taken: Container[str]) -> str:
    names = (f"{stem}{f' ({n})' if n > 1 else ''}{suffix}" for n in count(1))
    return next(name for name in names if name not in taken)


def _cut(part: str) -> str:
    return part.encode()[:100].decode(errors="ignore")


def _flat(name: str) -> str:
    return name.replace("/", "_").lstrip(".") or "file"
