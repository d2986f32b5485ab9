"""What a person does to knowledge bases."""

import posixpath
import re
from collections.abc import Sequence
from itertools import count
from typing import IO, Any, Literal

from django.db.models import Count, Q, QuerySet, Sum

from chatapp.accounts.models import User
from chatapp.base import preconditions, races
from chatapp.base.errors import ConflictError
from chatapp.conversations.access import one
from chatapp.conversations.changes import announce_settings, scrub_soon
from chatapp.knowledge import access, deleting, files, outdated, purging, queue
from chatapp.knowledge.models import PENDING, Entry, File, KnowledgeBase

MAX_BASES = 1000  # of one person, whose list is not paged

IfExists = Literal["keep", "replace", "refuse"]


class NameTakenError(ConflictError):
    code = "name_taken"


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
    user: User,
    base_id: str,
    group_ids: Sequence[int] | None = None,
    expected: preconditions.Values | None = None,
    **values: Any,
) -> KnowledgeBase:
    base = one(KnowledgeBase.objects.select_for_update(), access.own_base(user, base_id).pk)
    preconditions.check(expected or {}, vars(base), values)
    announce_settings(user)
    KnowledgeBase.objects.filter(pk=base.pk).update(**values)
    if group_ids is not None:
        # One who has left a group can still leave the base shared with it.
        held = set(base.groups.values_list("pk", flat=True))
        added = [one(access.groups(user), str(key)).pk for key in set(group_ids) - held]
        base.groups.set([*held.intersection(group_ids), *added])
    return access.base(user, base_id)


@races.retried
def delete(user: User, base_id: str) -> None:
    """Its files go too, unless something else holds them."""
    deleting.delete_bases(KnowledgeBase.objects.filter(pk=access.own_base(user, base_id).pk))
    announce_settings(user)
    purging.delete_unheld()
    scrub_soon()


def upload(base: KnowledgeBase, name: str, stream: IO[bytes], if_exists: IfExists = "keep") -> File:
    """Add a file by hand. One that it replaces stays until this one has been read."""
    name, digest = files.clean_name(name), files.digest(stream)
    entries = base.entries.select_related("file")
    # The newest, and rather not a folder's, which the next sync would bring back.
    rival = entries.filter(file__name=name).order_by("-is_synced", "pk").last()
    if rival is None:
        return store(base, name, stream)
    if if_exists == "replace":
        same = rival if rival.file.sha256 == digest else None
    else:
        twins = entries.filter(file__sha256=digest)
        same = next((twin for twin in twins if _is_numbered(twin.file.name, name)), None)
    if same:
        entries.filter(pk=same.pk).update(is_synced=False)  # no sync may take it any more
        file = unchanged(same.file)
        outdated.hurry([file.pk])
        return file
    if if_exists == "refuse":
        raise NameTakenError("A different file here has this name.")
    if if_exists == "replace":
        return store(base, name, stream, lineage=rival.lineage)
    names = (_numbered(name, number) for number in count(2))
    return store(base, next(n for n in names if not entries.filter(file__name=n).exists()), stream)


def _numbered(name: str, number: int) -> str:
    stem, suffix = posixpath.splitext(name)
    return files.clean_name(f"{stem} ({number}){suffix}")


def _is_numbered(given: str, name: str) -> bool:
    """Whether it is `name`, with or without a number."""
    stem, suffix = map(re.escape, posixpath.splitext(name))
    return bool(re.fullmatch(rf"{stem}( \(\d+\))?{suffix}", given))


def unchanged(file: File) -> File:
    """It has been given again, which is a request to read it if that failed."""
    return files.retry(file.owner, file.pk) if file.status == File.Status.FAILED else file


def store(base: KnowledgeBase, name: str, stream: IO[bytes], **values: Any) -> File:
    file = files.receive(base.owner, name, stream, keep=files.TEMPORARY)
    add(base, file, **values)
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
    for entry in file.entries.select_related("base"):
        older = entry.base.entries.filter(lineage=entry.lineage, pk__lt=entry.pk)
        if entry.is_synced:  # A folder never replaces what was uploaded by hand.
            older = older.filter(is_synced=True)
        file_ids = list(older.values_list("file", flat=True))
        older.delete()
        purging.delete_unheld(file_ids)
