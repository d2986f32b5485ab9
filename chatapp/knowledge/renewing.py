"""New vectors for the files that another model embedded, while their old ones are still searched.

A file's new vectors gather beside the old, and take their place all at once.
"""

import logging
import time
from collections.abc import Iterator

from django.db import transaction
from django.db.models import F, QuerySet

from chatapp.base.jobs import registry
from chatapp.base.jobs.models import Job
from chatapp.knowledge import embedding, outdated, reading
from chatapp.knowledge.models import File, Passage
from retrieval.embedder import EmbedderUnavailableError

logger = logging.getLogger(__name__)

JOB = "knowledge.renew"
_AT_ONCE = 8
_JOB_SECONDS = 20  # after which other jobs get their turn


def waiting() -> QuerySet[File]:
    ready = File.objects.filter(status=File.Status.READY)
    return ready.exclude(embedder=embedding.embedder.model_name)


def _due() -> QuerySet[File]:
    """An outdated file is read again first, or passages that are to go would be embedded."""
    return waiting().exclude(pk__in=outdated.files())


def begin() -> None:
    """Unless there is nothing to do, or it is under way."""
    if (count := _due().count()) and not Job.objects.filter(name=JOB).exclude(due_at=None):
        logger.info("Files to embed again with %s: %d.", embedding.embedder.model_name, count)
        registry.enqueue(JOB, key="next")


def go_on() -> None:
    deadline = time.monotonic() + _JOB_SECONDS
    try:
        for _ in steps():
            if time.monotonic() > deadline:
                registry.enqueue(JOB, key="next")
                return
    except EmbedderUnavailableError:
        return  # the embedder has logged why, and the next sweep begins again
    if not waiting().exists():
        logger.info("Every file is embedded with %s.", embedding.embedder.model_name)


def steps() -> Iterator[int]:
    """The newest files first. Each step is stored, and gives the passages that it embedded."""
    name = embedding.embedder.model_name
    while file := _due().order_by("-created_at").first():
        embedding.dimensions()  # fails before anything is changed, if there is no such model
        _claim(file, name)
        ours = waiting().filter(pk=file.pk, next_embedder=name)
        left, after = Passage.objects.filter(file__in=ours, next_vector=None), -1
        while batch := list(left.filter(number__gt=after).defer("vector")[:_AT_ONCE]):
            reading.yield_to_replies(file)
            for row, vector in zip(batch, embedding.of_passages(batch), strict=True):
                row.next_vector = vector
            with transaction.atomic():
                if ours.select_for_update():
                    Passage.objects.bulk_update(batch, ["next_vector"])
            after = batch[-1].number
            yield len(batch)
        with transaction.atomic():
            if ours.select_for_update() and not left.exists():
                file.passages.update(vector=F("next_vector"), next_vector=None)
                ours.update(embedder=name, next_embedder="", is_indexed=False)


@transaction.atomic
def _claim(file: File, name: str) -> None:
    """What a third model left unfinished is of no use."""
    if waiting().filter(pk=file.pk).exclude(next_embedder=name).update(next_embedder=name):
        file.passages.exclude(next_vector=None).update(next_vector=None)
