"""From a stored file to passages with vectors. It needs only the database, and resumes anywhere."""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from django.db import Error, transaction
from django.db.models import Max
from django.utils import timezone

from chatapp.base import outages
from chatapp.base.text import storable
from chatapp.conversations.models import Turn
from chatapp.knowledge import bases, copies, embedding, files, kinds, outdated, tables
from chatapp.knowledge.models import BasePassage, File, Passage, reader_version
from chatapp.llm.tokens import about
from chatapp.plans.models import Slot
from retrieval.chunking import Chunk
from retrieval.embedder import EmbedderUnavailableError
from retrieval.reading import UnreadableError
from retrieval.reading.omissions import Omitted

logger = logging.getLogger(__name__)

P = TypeVar("P", bound=BasePassage)

FAULT = "Hearth met an error, which its log describes."
_CUTTING_SHARE = 0.3  # of the progress bar; embedding has the rest
STORED_AT_ONCE = 200
EMBEDDED_AT_ONCE = 8
_REPORT_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 4  # between steps, so that a server that is always busy still indexes


class _DeletedError(Exception):
    """The file went while it was being read."""


def read(file_id: str) -> None:
    file = File.objects.filter(pk=file_id, status=File.Status.READING).first()
    if file is None:
        return
    try:
        if file.embedder != embedding.embedder.model_name or file.is_outdated:
            _start_over(file)
        if not file.is_cut:
            keep_passages(file, _chunks(file))
        finish(file)
    except _DeletedError:
        logger.debug("%s was deleted while it was read.", file)
    except (UnreadableError, EmbedderUnavailableError) as error:
        _fail(file, str(error))
    except (Error, InterruptedError):
        raise  # the job tries again
    except Exception as error:
        if outages.explain(error):
            raise
        if File.objects.filter(pk=file.pk).exists():  # or its content went from under the reader
            logger.exception("%s could not be read.", file)
            _fail(file, FAULT)


def keep_passages(file: File, pieces: Iterable[Chunk]) -> None:
    """The same file always gives the same chunks, so those of an earlier try are passed over."""
    numbered, tokens = enumerate(pieces), 0
    while batch := list(islice(numbered, STORED_AT_ONCE)):
        rows = [filled(Passage(file=file), *each) for each in batch]
        tokens += tokens_in(rows)
        with transaction.atomic():
            _update(file, tokens=tokens)
            Passage.objects.bulk_create(rows, ignore_conflicts=True)
    _update(file, is_cut=True, pages=file.passages.aggregate(last=Max("page"))["last"])


def finish(file: File) -> None:
    """Embed the passages that have no vector yet, and declare the file ready."""
    total, after, size = file.passages.count(), -1, EMBEDDED_AT_ONCE
    waiting = file.passages.filter(vector=None)
    while batch := list(waiting.filter(number__gt=after)[:size]):
        embed(file, batch)
        after, size = batch[-1].number, next_batch_size(batch)
        with transaction.atomic():
            _update(file, progress=_CUTTING_SHARE + (1 - _CUTTING_SHARE) * after / total)
            Passage.objects.bulk_update(batch, ["vector"])
    with transaction.atomic():
        _update(file, status=File.Status.READY, progress=1, is_indexed=False)
        bases.retire_versions_before(file)


@transaction.atomic
def _start_over(file: File) -> None:
    _discard(file)
    ours = {"embedder": embedding.embedder.model_name, "reader_version": reader_version()}
    _update(file, is_cut=False, tokens=0, omissions={}, **ours)


def _chunks(file: File) -> Iterator[Chunk]:
    """After the last, the file has its tables and its omissions."""
    same = File.objects.filter(
        owner=file.owner_id, sha256=file.sha256, name=file.name, embedder=file.embedder
    ).filter(status=File.Status.READY, reader_version=file.reader_version)
    if twin := same.first():
        yield from _copied(file, twin)
        if same.filter(pk=twin.pk, revision=twin.revision).exists():
            return
        raise Error("The file's twin changed while it was copied.")

    omissions: Counter[Omitted] = Counter()
    with copies.folder() as folder:
        store = folder / "tables"
        yield from cut(
            file, lambda share: _update(file, progress=_CUTTING_SHARE * share), omissions, store
        )
        _keep_tables(file, store, omissions)


def _copied(file: File, twin: File) -> Iterator[Chunk]:
    for number in range(0, twin.passages.count(), STORED_AT_ONCE):
        rows = twin.passages.filter(number__gte=number)[:STORED_AT_ONCE]
        yield from (Chunk(row.text, row.page, row.heading, row.overlap) for row in rows)
    try:
        with tables.on_disk(twin) if twin.tables.exists() else nullcontext() as store:
            _keep_tables(file, store, twin.omissions)
    except tables.MissingError as error:
        raise Error("The file's twin has lost its tables.") from error


def _keep_tables(file: File, store: Path | None, omissions: Mapping[Omitted, int]) -> None:
    descriptions = tables.catalogue(store)
    with tables.storing(file, store):
        _update(file, omissions=omissions)
        tables.describe(file, descriptions)


def cut(
    file: File, progress: Callable[[float], None], omissions: Counter[Omitted], store: Path
) -> Generator[Chunk]:
    """From the file's content, with pauses for replies."""
    reported = time.monotonic()

    def pause(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_SECONDS:
            progress(share)
            yield_to_replies(file)
            reported = time.monotonic()

    try:
        with (
            files.on_disk(file) as path,
            closing(kinds.blocks(file, path, pause, omissions, store)) as blocks,
        ):
            yield from embedding.chunks(blocks)
    except UnreadableError as error:
        if not (error.code == "no_text" and file.kind == File.Kind.IMAGE):
            raise


def filled(row: P, number: int, piece: Chunk) -> P:
    row.number, row.page, row.overlap = number, piece.page, piece.overlap
    row.text, row.heading = storable(piece.text), storable(piece.heading)
    digest = hashlib.blake2b(embedding.searched_text(row).encode(), digest_size=8).digest()
    row.digest = int.from_bytes(digest, signed=True)
    return row


def tokens_in(rows: Iterable[BasePassage]) -> int:
    return sum(about(row.fresh_text) + 1 for row in rows)


def next_batch_size(batch: Sequence[BasePassage]) -> int:
    """Few at a time, so that replies soon get their turn, unless they cost next to nothing."""
    return STORED_AT_ONCE if all(map(embedding.is_bulk, batch)) else EMBEDDED_AT_ONCE


def embed(file: File, batch: Sequence[BasePassage]) -> None:
    """Text that the owner has elsewhere, as in the file's last version, keeps its vector."""
    embedded = Passage.objects.filter(vector__isnull=False).order_by()
    name = embedding.embedder.model_name
    theirs = embedded.filter(file__owner=file.owner_id, file__embedder=name)
    new = []
    for row in batch:
        if not embedding.is_bulk(row):
            row.vector = theirs.filter(digest=row.digest).values_list("vector", flat=True).first()
        new += [] if row.vector else [row]
    if new:
        yield_to_replies(file)
        for row, vector in zip(new, embedding.of_passages(new), strict=True):
            row.vector = vector


def yield_to_replies(file: File) -> None:
    deadline = time.monotonic() + _LONGEST_PAUSE_SECONDS
    while _holds_up_a_reply(file) and time.monotonic() < deadline:
        time.sleep(0.1)


def _holds_up_a_reply(file: File) -> bool:
    """Not while a reply waits for files, as the owner's temporary chat may without a trace here."""
    now = timezone.now()
    turns = Turn.objects.filter(lease__isnull=False, due_at__gt=now)
    waits = [wait and wait["reason"] for wait in turns.values_list("reply__waiting", flat=True)]
    others = Slot.objects.filter(lease__isnull=False, held_until__gt=now).exclude(
        user=file.owner_id
    )
    is_busy = "files" not in waits and (bool(waits) or others.exists())
    return is_busy and file.pk not in outdated.hurried()


def _update(file: File, **values: Any) -> None:
    if not File.objects.filter(pk=file.pk, status=File.Status.READING).update(**values):
        raise _DeletedError
    for name, value in values.items():
        setattr(file, name, value)


def _discard(file: File) -> None:
    for rows in (file.passages, file.tables, file.table_stores):
        rows.all().delete()


@transaction.atomic
def _fail(file: File, cause: str) -> None:
    _discard(file)
    File.objects.filter(pk=file.pk).update(
        status=File.Status.FAILED, error=storable(cause), is_cut=False
    )
