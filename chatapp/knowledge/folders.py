"""Keeping a knowledge base in step with a folder.

A synced file is known by its folder and its exact path, never by the name that it is shown under.
So a sync touches only what the same folder brought.
"""

import hashlib
import os
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote_to_bytes

from django.db import transaction

from chatapp.base import races
from chatapp.base.errors import InvalidError, NotFoundError
from chatapp.base.text import storable
from chatapp.knowledge import bases, files
from chatapp.knowledge.models import Entry, File, KnowledgeBase

_CLOCK_SKEW_SECONDS = 60  # a network drive has its own clock


@dataclass(frozen=True)
class SyncResult:
    name: str
    outcome: Literal["added", "updated", "unchanged", "removed", "skipped"]
    file: File | None = None
    cause: str = ""


def sync(base: KnowledgeBase, folder: Path, moved_from: Path | None = None) -> Iterator[SyncResult]:
    folder = folder.absolute()
    paths = {_encoded(path.relative_to(folder)): path for path in _walk(folder)}
    own = _claim(base, folder, paths, moved_from)
    versions = defaultdict(list)
    for entry in own:
        versions[entry.path].append(entry)
    for key, path in paths.items():
        _join(base, versions[key])
        try:
            yield _bring(base, folder, path, versions[key])
        except (InvalidError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            yield SyncResult(_name(folder, path), "skipped", cause=cause)
    for entry in own:
        if entry.path not in paths:
            yield _remove(base, entry)


def others(base: KnowledgeBase, folder: Path) -> Mapping[str, int]:
    """How many files other folders have brought. Those that 0.1.0 synced are under ""."""
    synced = base.entries.filter(is_synced=True).exclude(folder=_encoded(folder.absolute()))
    return Counter(storable(_decoded(key)) for key in synced.values_list("folder", flat=True))


def _claim(
    base: KnowledgeBase, folder: Path, paths: Mapping[str, Path], moved_from: Path | None
) -> list[Entry]:
    """The entries that this folder brought, oldest first, now under its present address."""
    synced = list(base.entries.filter(is_synced=True).select_related("file").order_by("pk"))
    places = {os.path.realpath(place) for place in (folder, moved_from) if place}
    known = {entry.folder for entry in synced} - {""}
    keys = {key for key in known if os.path.realpath(_decoded(key)) in places}
    if _place_unrecorded([e for e in synced if not e.folder], folder, paths) or (
        moved_from and os.path.realpath(moved_from) == os.path.realpath(folder)
    ):
        keys.add("")
    own = [entry for entry in synced if entry.folder in keys]
    if not paths and (own or any(not entry.folder for entry in synced)):
        raise InvalidError(
            f"{folder} is empty, as a drive that is not mounted would be. Nothing was removed."
        )
    with transaction.atomic():
        for entry in (entry for entry in own if entry.folder != _encoded(folder)):
            entry.folder, entry.mount = _encoded(folder), ""
            base.entries.filter(pk=entry.pk).update(folder=entry.folder, path=entry.path, mount="")
    return own


def _place_unrecorded(entries: Sequence[Entry], folder: Path, paths: Mapping[str, Path]) -> bool:
    """Give a path to each entry that 0.1.0 synced, and say whether they came from this folder.

    It kept only names, and all are from one folder, as each sync removed any other's files. They
    are taken for this one's if it has half of the names, and one of those with the same content.
    Another folder may share as much, but is known by a file that differed already at that sync.
    """
    named = defaultdict(list)
    for key, path in paths.items() if entries else ():
        named[_name(folder, path)].append(key)
    has_same = is_another = False
    for entry in entries:
        keys = named[entry.file.name]
        same = [key for key in keys if _digest(paths[key]) == entry.file.sha256]
        entry.path = next(iter(same or keys), "")
        has_same |= bool(same)
        is_another |= bool(keys) and not same and all(_predates(paths[key], entry) for key in keys)
    has_half = 2 * sum(bool(entry.path) for entry in entries) >= len(entries)
    return has_same and has_half and not is_another


def _predates(path: Path, entry: Entry) -> bool:
    """By the time of change, which no copy or archive can carry over."""
    with suppress(OSError):
        return path.stat().st_ctime + _CLOCK_SKEW_SECONDS < entry.created_at.timestamp()
    return False


def _digest(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as stream:  # The sync itself says why it is unreadable.
        return files.digest(stream)
    return None


@races.retried
def _join(base: KnowledgeBase, versions: Sequence[Entry]) -> None:
    """A folder that was synced from two addresses has brought its files twice."""
    if len({entry.lineage for entry in versions}) > 1:
        newest = versions[-1]
        base.entries.filter(pk__in=[each.pk for each in versions]).update(lineage=newest.lineage)
        if newest.file.status == File.Status.READY:
            bases.retire_versions_before(newest.file)


def _bring(base: KnowledgeBase, folder: Path, path: Path, versions: Sequence[Entry]) -> SyncResult:
    name, mount = _name(folder, path), _encoded(_mount_point(path))
    place = {"folder": _encoded(folder), "path": _encoded(path.relative_to(folder))}
    with path.open("rb") as stream:
        digest = files.digest(stream)
        if not versions:
            by_hand = base.entries.filter(is_synced=False, file__name=name, file__sha256=digest)
            if twin := by_hand.first():
                return SyncResult(name, "unchanged", twin.file)
            # Not random, so that two syncs at once leave one file.
            lineage = hashlib.sha256(repr(place).encode()).hexdigest()[:32]
        elif (newest := versions[-1]).file.sha256 == digest:
            if newest.mount != mount:
                base.entries.filter(pk=newest.pk).update(mount=mount)
            return SyncResult(name, "unchanged", bases.unchanged(newest.file))
        else:
            lineage = newest.lineage
        file = bases.store(
            base, name, stream, is_synced=True, lineage=lineage, mount=mount, **place
        )
    return SyncResult(name, "updated" if versions else "added", file)


def _remove(base: KnowledgeBase, entry: Entry) -> SyncResult:
    mount = _decoded(entry.mount)
    if mount and not os.path.ismount(mount):
        cause = f"It is kept, since {storable(mount)} is not mounted."
        return SyncResult(entry.file.name, "skipped", cause=cause)
    with suppress(NotFoundError):  # someone has just deleted it
        bases.remove(base, entry.file_id)
    return SyncResult(entry.file.name, "removed")


def _mount_point(path: Path) -> Path:
    return next(parent for parent in path.resolve().parents if os.path.ismount(parent))


def _name(folder: Path, path: Path) -> str:
    return files.clean_name(path.relative_to(folder).as_posix())


def _encoded(path: Path) -> str:
    return quote(os.fsencode(path))


def _decoded(key: str) -> str:
    return os.fsdecode(unquote_to_bytes(key))


def _walk(folder: Path) -> Iterator[Path]:
    """Without hidden files, Office's lock files, and links, which could lead anywhere.

    What cannot be looked at must not be taken for gone, so it stops the sync before any change.
    """

    def refuse(error: OSError) -> None:
        raise InvalidError(f"{error.filename} cannot be listed: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, n) for n in sorted(names) if not n.startswith((".", "~$"))):
            try:
                if stat.S_ISREG(path.lstat().st_mode):
                    yield path
            except FileNotFoundError:
                continue  # it went after it was listed
            except OSError as error:
                refuse(error)
