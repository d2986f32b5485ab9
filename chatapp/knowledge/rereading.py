"""Reading an outdated document again, while its old reading is still searched and shown.

Each step is stored, and two processes may take the same one. A `Rereading` that is gone tells the
slower of them to stop, as it does when the file is deleted.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timedelta
from itertools import chain, islice

from django.db import Error, transaction

from chatapp.base import outages, races
from chatapp.base.errors import UnavailableError
from chatapp.base.jobs import registry
from chatapp.knowledge import (
    copies,
    embedding,
    outdated,
    queue,
    reading,
    renewing,
    replacing,
    tables,
)
from chatapp.knowledge.models import PENDING, DraftPassage, File, Rereading, reader_version
from retrieval.embedder import EmbedderUnavailableError
from retrieval.reading import UnreadableError
from retrieval.reading.omissions import Omitted

logger = logging.getLogger(__name__)

_JOB_SECONDS = 20  # after which other jobs get their turn
_FAILED_AT_ONCE = 10
_POSTPONED_AT_ONCE = 10  # files in one job, after which the outage is taken to hit them all
_QUEUE_POLL = timedelta(seconds=2)


class _SupersededError(Exception):
    """The file was deleted, or another process has done this."""


class PostponedError(UnavailableError):
    """The storage or the reader is out of order, which is no fault of the file's."""


def go_on() -> None:
    """The smallest first. Those that had failed come last, whenever no upload is waiting."""
    deadline = time.monotonic() + _JOB_SECONDS
    postponed: list[str] = []  # until the next sweep, so that they hold up no others
    while file := outdated.files().exclude(pk__in=postponed).order_by("size", "pk").first():
        try:
            for _ in chain(steps(file), [None]):
                if time.monotonic() > deadline:
                    registry.enqueue(outdated.JOB, key="next")
                    return
        except EmbedderUnavailableError:
            return  # the embedder has logged why, and the next sweep begins again
        except PostponedError as error:
            logger.warning("%s", error)
            postponed.append(file.pk)
            if len(postponed) == _POSTPONED_AT_ONCE:
                return
    failed = outdated.files(File.Status.FAILED)
    if file_ids := list(failed.order_by("size").values_list("pk", flat=True)[:_FAILED_AT_ONCE]):
        if not File.objects.filter(status__in=PENDING).exists():
            queue.again(failed.filter(pk__in=file_ids))
        registry.enqueue(outdated.JOB, key="next", delay=_QUEUE_POLL)
    renewing.begin()


def finish(file_ids: Iterable[str]) -> None:
    for file_id in file_ids:
        while file := outdated.files().filter(pk=file_id).first():
            for _ in steps(file):
                pass


def steps(file: File) -> Iterator[None]:
    """Unless an outage interrupts them, the file is not outdated after the last."""
    try:
        embedding.dimensions()  # fails before anything is begun, if there is no such model
        draft = _draft(file.pk)
        if not draft.is_cut:
            _cut(file, draft)
            yield
        is_same = replacing.has_same_passages(draft)
        waiting, after, size = draft.passages.filter(vector=None), -1, reading.EMBEDDED_AT_ONCE
        while not is_same and (batch := list(waiting.filter(number__gt=after)[:size])):
            reading.embed(file, batch)
            DraftPassage.objects.bulk_update(batch, ["vector"])
            after, size = batch[-1].number, reading.next_batch_size(batch)
            yield
        replacing.replace(draft, with_passages=not is_same)
    except _SupersededError:
        logger.debug("%s was deleted, or read again elsewhere.", file)
    except UnreadableError as error:
        replacing.give_up(file.pk, str(error))
    except (Error, InterruptedError, EmbedderUnavailableError):
        raise
    except Exception as error:
        if outages.explain(error):
            raise
        is_lost = isinstance(error, FileNotFoundError)
        if isinstance(error, OSError | UnavailableError) and not is_lost:
            raise PostponedError(f"{file} will be read again later. {error}") from error
        if outdated.files().filter(pk=file.pk).exists():
            logger.exception("%s could not be read again.", file)
            replacing.give_up(file.pk, reading.FAULT)


@races.retried
def _draft(file_id: str) -> Rereading:
    """What another reader or embedder left unfinished is of no use."""
    if not outdated.files().select_for_update(of=["self"]).filter(pk=file_id):
        raise _SupersededError
    ours = {"reader_version": reader_version(), "embedder": embedding.embedder.model_name}
    Rereading.objects.filter(file=file_id).exclude(**ours).delete()
    return Rereading.objects.get_or_create(ours, file_id=file_id)[0]


def _cut(file: File, draft: Rereading) -> None:
    """The same file always gives the same chunks, so those of an earlier try are passed over."""

    def hold() -> None:
        is_there = File.objects.select_for_update().filter(pk=file.pk)  # the first lock, everywhere
        if not (is_there and Rereading.objects.filter(pk=draft.pk, is_cut=False).exists()):
            raise _SupersededError

    omissions: Counter[Omitted] = Counter()
    with copies.folder() as folder:
        store = folder / "tables"
        with closing(reading.cut(file, lambda _: None, omissions, store)) as chunks:
            numbered = enumerate(chunks)
            while batch := list(islice(numbered, reading.STORED_AT_ONCE)):
                rows = [reading.filled(DraftPassage(rereading=draft), *each) for each in batch]
                draft.tokens += reading.tokens_in(rows)
                with transaction.atomic():
                    hold()
                    DraftPassage.objects.bulk_create(rows, ignore_conflicts=True)
        draft.is_cut, draft.omissions, draft.tables = True, omissions, tables.catalogue(store)
        with tables.storing(file, store, is_draft=True):
            hold()
            draft.save()
