"""Keeping the index in step with the database, which alone is the truth.

Jobs and commands write only the database. A web process copies from there to the index: in the
background, and before a search for whatever that search needs.
"""

import logging
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import QuerySet
from filelock import FileLock, Timeout

from chatapp.base import outages, reserve
from chatapp.base.errors import SearchDownError, UnavailableError
from chatapp.knowledge import copies, embedding, queue
from chatapp.knowledge.models import File, IndexState, Passage, Removal, new_index_name
from retrieval import bm25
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
        with _using:
            index = _opened(timeout)
            if not settings.CONFIG.qdrant_url:
                yield index  # under the lock, since a rebuild closes it
                return
        yield index
    except IndexUnavailableError as error:
        if settings.CONFIG.qdrant_url:
            _open = None  # It may come back empty, which opening it again will show.
        raise SearchDownError(f"Files cannot be searched now. {error}") from error
    except EmbedderUnavailableError as error:
        raise UnavailableError(f"Files cannot be searched now. {error}") from error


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
    files = File.objects.filter(pk__in=file_ids, embedder=embedding.embedder.model_name)
    with (
        copies.folder() as folder,
        closing(EmbeddedIndex(folder, embedding.dimensions())) as index,
    ):
        for points in _points(list(files.values_list("pk", flat=True))):
            index.add(points)
        yield index


def unindexed() -> QuerySet[File]:
    return File.objects.filter(status=File.Status.READY, is_indexed=False)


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
        _add(batch)


def start_afresh() -> None:
    """Give up the index for a new one. Files that another embedder read are read again."""
    try:
        embedding.dimensions()  # or a mistyped name would cost every file its passages
    except EmbedderUnavailableError as error:
        raise UnavailableError(f"Files cannot be indexed or searched now. {error}") from error
    name = embedding.embedder.model_name
    with transaction.atomic():
        old = _state()
        retired = [*old.retired, old.name] if settings.CONFIG.qdrant_url else []
        IndexState.objects.update(name=new_index_name(), embedder=name, retired=retired)
        File.objects.filter(is_indexed=True).update(is_indexed=False)
        queue.again(File.objects.filter(status=File.Status.READY).exclude(embedder=name))


def keep() -> None:
    """For a thread of each web process. While nobody has files, it opens and loads nothing."""
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            is_closed = _open is None and File.objects.filter(is_indexed=True).exists()
            if (is_closed or is_behind()) and _has_room():
                catch_up()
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


def _points(file_ids: Sequence[str]) -> Iterator[list[Point]]:
    passages = Passage.objects.filter(file__in=file_ids, vector__isnull=False)
    keys = iter(list(passages.order_by("pk").values_list("pk", flat=True)))
    while batch := list(islice(keys, _POINTS_AT_ONCE)):
        rows = list(Passage.objects.filter(pk__in=batch).order_by())
        yield [
            Point(row.pk, row.file_id, vector, bm25.of_passage(embedding.searched_text(row)))
            for row, vector in zip(rows, embedding.vectors(rows), strict=True)
        ]


def _add(file_ids: Sequence[str]) -> None:
    files = unindexed().filter(pk__in=file_ids)
    queue.again(files.exclude(embedder=embedding.embedder.model_name))
    name, file_ids = _state().name, list(files.values_list("pk", flat=True))
    for points in _points(file_ids):
        with _writing() as index:
            index.add(points)
    with _writing() as index:
        index.settle()
    with transaction.atomic():
        if _state().name == name:
            files.filter(pk__in=file_ids).update(is_indexed=True)
        alive = File.objects.filter(pk__in=file_ids).values_list("pk", flat=True)
        for file_id in set(file_ids) - set(alive):  # its removal may have come before its points
            Removal.objects.get_or_create(file_id=file_id)


def _state() -> IndexState:
    new = {"embedder": embedding.embedder.model_name}
    return IndexState.objects.get_or_create(pk=1, defaults=new)[0]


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
    if _state().embedder != embedding.embedder.model_name:
        start_afresh()
    if was_open:
        was_open[1].close()
        _open = None
    name = _state().name
    index = _on_server(name) if settings.CONFIG.qdrant_url else _embedded(name)
    if index.count() < Passage.objects.filter(file__is_indexed=True).count():
        logger.warning("The index lacks passages, and is being filled from the database.")
        File.objects.update(is_indexed=False)
    _open = name, index
    return index


def _embedded(name: str) -> Index:
    from retrieval.index.embedded import EmbeddedIndex

    for old in _folder.glob("*"):
        if old.name != name:
            shutil.rmtree(old)
    dimensions = embedding.dimensions()
    _require_room()
    try:
        return EmbeddedIndex(_folder / name, dimensions)
    except IndexUnavailableError as error:
        logger.warning("%s It is being built again.", error)
        shutil.rmtree(_folder / name)
        return EmbeddedIndex(_folder / name, dimensions)


def _on_server(name: str) -> Index:
    from retrieval.index import server

    client = server.connect(settings.CONFIG.qdrant_url or "", settings.CONFIG.qdrant_key)
    for old in _state().retired:
        server.drop(client, old)
    IndexState.objects.filter(name=name).update(retired=[])
    return server.ServerIndex(client, name, embedding.dimensions())
