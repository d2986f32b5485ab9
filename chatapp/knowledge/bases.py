"""What a person does to knowledge bases."""

import hashlib
from collections.abc import Sequence
from typing import IO, Any

from django.db.models import Count, Q, QuerySet, Sum

from chatapp import races
from chatapp.accounts.models import User
from chatapp.conversations.access import one
from chatapp.conversations.changes import scrub_soon
from chatapp.conversations.models import Conversation, Project
from chatapp.errors import ConflictError
from chatapp.knowledge import access, files, purging, queue
from chatapp.knowledge.models import PENDING, Entry, File, KnowledgeBase

MAX_BASES = 1000  # of one person, whose list is not paged


def counted(bases: QuerySet[KnowledgeBase]) -> QuerySet[Any]:
    """With `file_count`, `reading_count`, `failed_count` and `size`."""
    return bases.select_related("owner").annotate(
        file_count=Count("entries"),
        reading_count=Count("entries", filter=Q(entries__file__status__in=PENDING)),
        failed_count=Count("entries", filter=Q(entries__file__status=File.Status.FAILED)),
        size=Sum("entries__file__size", default=0),
    )


@races.retried
def create(user: User, name: str, **values: Any) -> KnowledgeBase:
    if KnowledgeBase.objects.filter(owner=user).count() >= MAX_BASES:
        raise ConflictError(f"You have {MAX_BASES:,} knowledge bases. Delete one first.")
    return change(user, KnowledgeBase.objects.create(owner=user, name=name).pk, **values)


@races.retried
def change(
    user: User, base_id: str, group_ids: Sequence[int] | None = None, **values: Any
) -> KnowledgeBase:
    base = access.own_base(user, base_id)
    KnowledgeBase.objects.filter(pk=base.pk).update(**values)
    if group_ids is not None:
        # One who has left a group can still leave the base shared with it.
        held = set(base.groups.values_list("pk", flat=True))
        added = [one(access.groups(user), str(key)).pk for key in set(group_ids) - held]
        base.groups.set([*held.intersection(group_ids), *added])
    return access.base(user, base_id)


def delete(user: User, base_id: str) -> None:
    """Its files go too, unless something else holds them."""
    purging.delete_unheld(_delete(user, base_id))


@races.retried
def _delete(user: User, base_id: str) -> list[str]:
    base = access.own_base(user, base_id)
    file_ids = list(base.entries.values_list("file", flat=True))
    base.delete()
    scrub_soon()
    return file_ids


def upload(base: KnowledgeBase, name: str, stream: IO[bytes], *, is_synced: bool = False) -> File:
    """Add a file, or a new version of the one of that name, which stays until this is read."""
    named = base.entries.filter(file__name=files.clean_name(name)).select_related("file")
    digest = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
    if (newest := named.order_by("pk").last()) and newest.file.sha256 == digest:
        has_failed = newest.file.status == File.Status.FAILED
        return files.retry(base.owner, newest.file_id) if has_failed else newest.file
    stream.seek(0)
    file = files.receive(base.owner, name, stream, keep=files.UNSENT)
    add(base, file, replaces=True, is_synced=is_synced)
    queue.advance()
    return file


@races.retried
def add(base: KnowledgeBase, file: File, **values: Any) -> Entry:
    """The file must be the owner's, or sharing it would pass on what was shared with them."""
    base, file = access.own_base(base.owner, base.pk), access.own_file(base.owner, file.pk)
    files.hand_over([file])
    entry, _ = Entry.objects.update_or_create(base=base, file=file, defaults=values)
    if File.objects.filter(pk=file.pk, status=File.Status.READY).exists():
        retire_versions_before(file)
    return entry


@races.retried
def remove(base: KnowledgeBase, file_id: str) -> None:
    file = one(File.objects.filter(entries__base=base), file_id)
    base.entries.filter(file=file).delete()
    purging.delete_unheld([file.pk])


def retire_versions_before(file: File) -> None:
    for entry in file.entries.filter(replaces=True).select_related("base"):
        older = entry.base.entries.filter(file__name=file.name, pk__lt=entry.pk)
        file_ids = list(older.values_list("file", flat=True))
        older.delete()
        purging.delete_unheld(file_ids)


def chosen(user: User, holder: Conversation | Project) -> list[str]:
    readable = holder.knowledge_bases.filter(pk__in=access.bases(user))
    return list(readable.order_by("name").values_list("pk", flat=True))


@races.retried
def choose(user: User, holder: Conversation | Project, base_ids: Sequence[str]) -> None:
    # Locked first, as by a message that adds a base. It may also have just been deleted.
    one(type(holder).objects.select_for_update(), holder.pk)
    holder.knowledge_bases.set([access.base(user, base_id) for base_id in base_ids])
