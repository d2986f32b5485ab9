"""Keeping the index in step with the database, which alone is the truth.

Jobs and commands write only the database. A web process copies from there to the index: in the
background, and before a search for whatever that search needs.

While the embedder is being changed, the index holds vectors of two models, file by file.
"""

import logging
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import numpy as np
from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import QuerySet
from filelock import FileLock, Timeout

from chatapp.base import outages, reserve
from chatapp.base.errors import SearchDownError, UnavailableError
from chatapp.knowledge import copies, embedding, outdated, renewing
from chatapp.knowledge.models import File, IndexState, Passage, Removal, new_index_name
from retrieval import bm25, terms
from retrieval.embedder import EmbedderUnavailableError
from retrieval.index import Index, IndexUnavailableError, Point

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_OUTAGE_SECONDS = 2
_FAULT_SECONDS = 30
_OWNER_SECONDS = 30  # how long a command may keep the embedded index from a web process
_FILES_AT_ONCE = 50
_POINTS_AT_ONCE = 200
_ROOM = 3 * reserve.BYTES  # a third of which may be the reserve, and about to be taken back

_folder = settings.CONFIG.data / "vectors"
_owning = FileLock(settings.CONFIG.data / "vectors.lock", thread_local=False)
_using = threading.RLock()
_open: tuple[str, Index] | None = None


class HeldElsewhereError(UnavailableError):
    """Another process has the embedded index."""


@contextmanager
def current(timeout: float = _OWNER_SECONDS) -> Iterator[Index]:
    global _open  # noqa: PLW0603
    try:
        with _using, explained():
            index = _opened(timeout)
            if not settings.CONFIG.qdrant_url:
                yield index  # under the lock, since a rebuild closes it
                return
        yield index
    except IndexUnavailableError as error:
        if settings.CONFIG.qdrant_url:
            _open = None  # It may come back empty, which opening it again will show.
        raise SearchDownError(f"Files cannot be searched now. {error}") from error


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except EmbedderUnavailableError as error:
        raise UnavailableError(f"Files cannot be indexed or searched now. {error}") from error


@contextmanager
def _writing() -> Iterator[Index]:
    with current() as index:
        _require_room()
        yield index


def _has_room() -> bool:
    """Edge writes through mapped files, and on a full disk such a write kills the process."""
    return bool(settings.CONFIG.qdrant_url) or shutil.disk_usage(_folder.parent).free >= _ROOM


def _require_room() -> None:
    if not _has_room():
        raise IndexUnavailableError("The server's disk is too full for the index.")


def is_at_hand() -> bool:
    """Whether this process can search without taking the embedded index from a web process."""
    return bool(settings.CONFIG.qdrant_url) or _owning.is_locked


@contextmanager
def scratch(file_ids: Sequence[str]) -> Iterator[Index]:
    """An index of these files alone, filled from the database and then thrown away."""
    from retrieval.index.embedded import EmbeddedIndex

    _require_room()
    with (
        copies.folder() as folder,
        closing(EmbeddedIndex(folder, embedding.dimensions())) as index,
    ):
        for points in _points(file_ids, index.dimensions):
            index.add(points)
        yield index


def unindexed() -> QuerySet[File]:
    return File.objects.filter(status=File.Status.READY, is_indexed=False)


def _with_old_terms() -> QuerySet[File]:
    """They can still be found, so no search waits for them."""
    return File.objects.filter(is_indexed=True, terms_version__lt=terms.VERSION)


def is_behind() -> bool:
    return unindexed().exists() or Removal.objects.exists()


def catch_up(timeout: float = _OWNER_SECONDS) -> None:
    with current(timeout):
        pass  # opening it may show that it was lost
    while removed := list(Removal.objects.values_list("pk", flat=True)[:_FILES_AT_ONCE]):
        with _writing() as index:
            index.remove(removed)
            index.settle()
        Removal.objects.filter(pk__in=removed).delete()
    while file_ids := list(unindexed().values_list("pk", flat=True)[:_FILES_AT_ONCE]):
        _add(file_ids)


def include(file_ids: Sequence[str]) -> None:
    """Make sure that a search finds these files, however recently they were read."""
    with current():
        missing = set(unindexed().values_list("pk", flat=True))
    waiting = iter(missing.intersection(file_ids) if missing else ())
    while batch := list(islice(waiting, _FILES_AT_ONCE)):
        name = _state().name
        _add(batch)
        if _state().name != name:  # an index for vectors of another size, and still empty
            include(file_ids)
            return


def renew_terms() -> None:
    """Of a few files, if the index has them under an earlier version's keywords."""
    if file_ids := list(_with_old_terms().values_list("pk", flat=True)[:_FILES_AT_ONCE]):
        _add(file_ids)


def start_afresh() -> None:
    """Give up the index for a new one, which is filled from the database."""
    model = _configured()
    with transaction.atomic():
        old = _state()
        retired = [*old.retired, old.name] if settings.CONFIG.qdrant_url else []
        IndexState.objects.update(name=new_index_name(), retired=retired, **model)
        File.objects.filter(is_indexed=True).update(is_indexed=False)


def _adopt_embedder() -> None:
    """The index stays if the new model's vectors have the size of the old one's."""
    with _using, explained():
        state, name = _state(), embedding.embedder.model_name
        if state.embedder == name and state.dimensions:
            return
        if state.dimensions == embedding.dimensions():
            IndexState.objects.update(embedder=name)
        else:
            start_afresh()


def keep() -> None:
    """For a thread of each web process. While nobody has files, it opens and loads nothing."""
    has_begun = False
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            if not has_begun:
                outdated.begin()
                renewing.begin()
                has_begun = True
            is_closed = _open is None and File.objects.filter(is_indexed=True).exists()
            if (is_closed or is_behind()) and _has_room():
                catch_up()
            if _open and _has_room():
                renew_terms()
            if _open:
                embedding.load_reranker()
            outages.report("search")
        except SearchDownError as error:
            outages.report("search", error)
            time.sleep(_OUTAGE_SECONDS)
        except Exception as error:  # Edge has no error class of its own, as for a full disk
            is_explained = isinstance(error, UnavailableError | Error)
            logger.warning("The index is behind: %s", error, exc_info=not is_explained)
            connection.close()
            time.sleep(_OUTAGE_SECONDS if outages.explain(error) else _FAULT_SECONDS)


def _points(file_ids: Sequence[str], dimensions: int) -> Iterator[list[Point]]:
    """A passage whose vector has another size can be found by its words alone."""
    blank = np.zeros(dimensions, np.float32)
    passages = Passage.objects.filter(file__in=file_ids, vector__isnull=False)
    keys = iter(list(passages.order_by("pk").values_list("pk", flat=True)))
    while batch := list(islice(keys, _POINTS_AT_ONCE)):
        points = []
        for row in Passage.objects.filter(pk__in=batch).order_by():
            (vector,), words = embedding.vectors([row]), embedding.searched_text(row)
            fitting = vector if len(vector) == dimensions else blank
            points.append(Point(row.pk, row.file_id, fitting, bm25.of_passage(words)))
        yield points


def _add(file_ids: Sequence[str]) -> None:
    due = (unindexed() | _with_old_terms()).filter(pk__in=file_ids)
    if not (versions := _versions(due)):
        return
    files = File.objects.filter(pk__in=versions)
    if any(embedder == embedding.embedder.model_name for embedder, _ in versions.values()):
        _adopt_embedder()
    with current() as index:
        name, dimensions = _state().name, index.dimensions
    for points in _points(list(versions), dimensions):
        with _writing() as index:
            if _state().name != name:
                return  # the new index has yet to take in every file
            now = _versions(files)
            if current_ones := [p for p in points if now.get(p.file) == versions[p.file]]:
                index.add(current_ones)
    with _writing() as index:
        for file_id in (key for key, (_, revision) in versions.items() if revision):
            kept = Passage.objects.filter(file=file_id).values_list("pk", flat=True)
            index.remove([file_id], sparing=list(kept))
        index.settle()
    with transaction.atomic():
        now = _versions(files.select_for_update())
        # Of a file that got new vectors or passages meanwhile, the index may have the old.
        changed = [key for key, version in now.items() if version != versions[key]]
        files.filter(pk__in=changed).update(is_indexed=False)
        if _state().name == name:
            done = files.filter(status=File.Status.READY).exclude(pk__in=changed)
            done.update(is_indexed=True, terms_version=terms.VERSION)
        for file_id in versions.keys() - now.keys():  # its removal may have come before its points
            Removal.objects.get_or_create(file_id=file_id)


def _versions(files: QuerySet[File]) -> dict[str, tuple[str, int]]:
    rows = files.values_list("pk", "embedder", "revision")
    return {key: (embedder, revision) for key, embedder, revision in rows}


def _state() -> IndexState:
    return IndexState.objects.first() or IndexState.objects.get_or_create(_configured(), pk=1)[0]


def _configured() -> dict[str, Any]:
    return {"embedder": embedding.embedder.model_name, "dimensions": embedding.dimensions()}


def _opened(timeout: float) -> Index:
    global _open  # noqa: PLW0603
    was_open = _open  # which a search that fails may clear at any time
    if was_open and was_open[0] == _state().name:
        return was_open[1]
    if not is_at_hand():
        try:
            _owning.acquire(timeout=timeout)
        except Timeout:
            raise HeldElsewhereError(
                "Another process has the embedded index. Several web processes need a Qdrant "
                "server: set HEARTH_QDRANT_URL."
            ) from None
    if _state().dimensions is None:
        start_afresh()
    if was_open:
        was_open[1].close()
        _open = None
    state = _state()
    name, form = state.name, _on_server if settings.CONFIG.qdrant_url else _embedded
    index = form(name, state.dimensions or embedding.dimensions())
    if index.count() < Passage.objects.filter(file__is_indexed=True).count():
        logger.warning("The index lacks passages, and is being filled from the database.")
        File.objects.update(is_indexed=False)
    _open = name, index
    return index


def _embedded(name: str, dimensions: int) -> Index:
    from retrieval.index.embedded import EmbeddedIndex

    for old in _folder.glob("*"):
        if old.name != name:
            shutil.rmtree(old)
    _require_room()
    try:
        return EmbeddedIndex(_folder / name, dimensions)
    except IndexUnavailableError as error:
        logger.warning("%s It is being built again.", error)
        shutil.rmtree(_folder / name)
        return EmbeddedIndex(_folder / name, dimensions)


def _on_server(name: str, dimensions: int) -> Index:
    from retrieval.index import server

    client = server.connect(settings.CONFIG.qdrant_url or "", settings.CONFIG.qdrant_key)
    for old in _state().retired:
        server.drop(client, old)
    IndexState.objects.filter(name=name).update(retired=[])
    return server.ServerIndex(client, name, dimensions)
