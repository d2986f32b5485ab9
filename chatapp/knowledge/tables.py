"""A file's tables: what they hold is in the database, and their rows are beside its content."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from django.core.files import File as Stream
from django.db import transaction

from chatapp.base.errors import NotFoundError
from chatapp.knowledge import copies, outdated
from chatapp.knowledge.models import File, Table, TableStore
from retrieval.tables import schema, store


class MissingError(NotFoundError):
    """The file has just been deleted, or the storage has lost its tables."""


def described(row: Table) -> schema.Table:
    return schema.Table.model_validate(row.description)


@contextmanager
def on_disk(file: File) -> Iterator[Path]:
    """The store of its tables, to read and never to change. One that was lost is made again."""
    with ExitStack() as stack:
        try:
            kept = TableStore.objects.get(file=file, is_draft=False)
            path = stack.enter_context(copies.on_disk(kept.content))
            path.stat()
        except (TableStore.DoesNotExist, FileNotFoundError):
            outdated.mark(File.objects.filter(pk=file.pk, tables__number__isnull=False))
            raise MissingError(
                "This file's tables are missing from the storage. Try again once it has been read."
            ) from None
        yield path


def catalogue(path: Path | None) -> list[dict[str, Any]]:
    """The descriptions of the tables in a store. A file without tables has none."""
    found = store.catalogue(path) if path and path.exists() else []
    return [table.model_dump(mode="json") for table in found]


@contextmanager
def storing(file: File, path: Path | None, *, is_draft: bool = False) -> Iterator[None]:
    """A transaction, at whose end the store at `path`, if there is one, is the file's.

    The caller makes sure within it that the file is still there.
    """
    new = TableStore(file=file, is_draft=is_draft)
    if path and path.exists():
        name = f"users/{file.owner_id}/files/{file.pk}_tables_{secrets.token_hex(8)}"
        with path.open("rb") as content:
            new.content.save(name, Stream(content), save=False)
    try:
        with transaction.atomic():
            yield
            TableStore.objects.filter(file=file, is_draft=is_draft).delete()
            if new.content:
                new.save()
    except BaseException:
        new.content.delete(save=False)
        raise


def describe(file: File, descriptions: Iterable[dict[str, Any]]) -> None:
    """In the place of its earlier tables, within a transaction."""
    file.tables.all().delete()
    Table.objects.bulk_create(
        Table(file=file, number=each["number"], rows=each["rows"], description=each)
        for each in descriptions
    )
