"""Which files are read next. Only a few are jobs at a time, so that other jobs get their turn."""

from django.db.models import Exists, OuterRef, QuerySet

from chatapp import races
from chatapp.jobs import registry
from chatapp.jobs.models import Job
from chatapp.knowledge.models import Entry, File

JOB = "knowledge.read"
_FOR_BASES = 1
_AT_ONCE = 3  # so a file that is dropped on a chat never waits behind a knowledge base


@races.retried
def advance() -> None:
    """Start on as many queued files as there is room for, the smallest first."""
    read = registry.find(JOB)
    assert read is not None
    files = File.objects.annotate(in_base=Exists(Entry.objects.filter(file=OuterRef("pk"))))
    reading = list(files.filter(status=File.Status.READING).values_list("in_base", flat=True))
    queued = files.filter(status=File.Status.QUEUED).order_by("in_base", "size")
    for file in queued[: max(_AT_ONCE - len(reading), 0)]:
        if file.in_base and sum(reading) >= _FOR_BASES:
            break
        if File.objects.filter(pk=file.pk, status=file.status).update(status=File.Status.READING):
            reading.append(file.in_base)
            registry.enqueue(read, {"file_id": file.pk}, key=file.pk)


def again(files: QuerySet[File]) -> None:
    """Have files read from their start."""
    files.update(status=File.Status.QUEUED, progress=0, error="", embedder="", is_indexed=False)
    advance()


@races.retried
def fail_abandoned() -> None:
    """A file that kills its reader every time must not keep its place for ever."""
    alive = Job.objects.filter(name=JOB).exclude(due_at=None)
    reading = File.objects.filter(status=File.Status.READING)
    candidates = set(reading.values_list("pk", flat=True))
    candidates -= {arguments["file_id"] for arguments in alive.values_list("arguments", flat=True)}
    reading.filter(pk__in=candidates).update(
        status=File.Status.FAILED, error="Its reading was interrupted too often. Try again."
    )
    advance()
