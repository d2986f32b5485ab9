"""Putting a file's new reading in the place of its old one, and of all that was drawn from that."""

from datetime import timedelta
from itertools import zip_longest
from uuid import UUID

from django.db import connection
from django.db.models import F, Max, Q, QuerySet

from chatapp.base import races
from chatapp.base.jobs import registry
from chatapp.base.text import storable
from chatapp.conversations.changes import scrub_soon
from chatapp.knowledge import outdated, sources, tables
from chatapp.knowledge.models import (
    File,
    FinishedPart,
    Removal,
    Rereading,
    Source,
    reader_version,
)

LATE_JOB = "knowledge.withdraw"
_LATE = (timedelta(minutes=1), timedelta(hours=1))  # a search; a reply that reads in parts
_COLUMNS = "number, page, heading, overlap, digest, text, vector"
_NOBODY = str(UUID(int=0))


def has_same_passages(draft: Rereading) -> bool:
    old, new = (
        rows.values_list("page", "heading", "overlap", "digest").iterator()
        for rows in (draft.file.passages, draft.passages)
    )
    return all(one == other for one, other in zip_longest(old, new))


@races.retried
def replace(draft: Rereading, *, with_passages: bool) -> None:
    row = outdated.files().filter(pk=draft.file_id)
    file = row.select_for_update(of=["self"]).first()
    if file is None or not Rereading.objects.filter(pk=draft.pk).exists():
        return
    if with_passages:
        _drop_passages(file)
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO knowledge_passage (file_id, {_COLUMNS}) "  # noqa: S608
                f"SELECT %s, {_COLUMNS} FROM knowledge_draftpassage "
                "WHERE rereading_id = %s ORDER BY number",
                [file.pk, draft.pk],
            )
        pages = file.passages.aggregate(last=Max("page"))["last"]
        row.update(embedder=draft.embedder, next_embedder="", tokens=draft.tokens, pages=pages)
    elif draft.tables or draft.omissions != file.omissions:
        _withdraw(Source.objects.filter(file=file))  # the model has not been told of them
    file.table_stores.filter(is_draft=False).delete()
    file.table_stores.update(is_draft=False)
    tables.describe(file, draft.tables)
    row.update(reader_version=draft.reader_version, omissions=draft.omissions)
    Rereading.objects.filter(pk=draft.pk).delete()


@races.retried
def give_up(file_id: str, cause: str) -> None:
    """It fails like any unreadable file, since its old reading may be false or show hidden text."""
    row = outdated.files().filter(pk=file_id)
    if (file := row.select_for_update(of=["self"]).first()) is None:
        return
    Rereading.objects.filter(file=file).delete()
    _drop_passages(file)
    file.table_stores.all().delete()
    tables.describe(file, [])
    Removal.objects.get_or_create(file_id=file.pk)
    failed = {"status": File.Status.FAILED, "is_cut": False, "tokens": 0, "omissions": {}}
    row.update(reader_version=reader_version(), error=storable(cause), **failed)


@races.retried
def withdraw_late(file_id: str, last_passage: int) -> None:
    """A turn that had the old passages in hand stores them after they were replaced."""
    rows = Source.objects.filter(file=file_id)
    late = rows.filter(data__passages__0__lte=last_passage).values_list("message", flat=True)
    _withdraw(rows.filter(message__in=set(late)))


def _drop_passages(file: File) -> None:
    last = file.passages.aggregate(last=Max("pk", default=0))["last"]
    file.passages.all().delete()
    File.objects.filter(pk=file.pk).update(revision=F("revision") + 1, is_indexed=False)
    FinishedPart.objects.filter(file=file).delete()
    _withdraw(Source.objects.filter(file=file))
    if file.attachments.exists() or file.entries.exists():
        for delay in _LATE:
            registry.enqueue(LATE_JOB, {"file_id": file.pk, "last_passage": last}, delay=delay)
    scrub_soon()


def _withdraw(rows: QuerySet[Source]) -> None:
    """No prompt shows them again. Replies hold their own quotes, which a deleted file must still
    find by these rows. And as no message holds their text, another reply chooses afresh.
    """
    kept = Q(kind__in=[sources.CITED, sources.WISH]) | Q(data__has_key="rewrite")
    rows.exclude(kept).update(kind=sources.CITED, text="", data={sources.HOLDER: _NOBODY})
