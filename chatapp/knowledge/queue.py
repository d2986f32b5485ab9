"""Which files are read next. Only a few are jobs at a time, so that other jobs get their turn."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from chatapp.base import races
from chatapp.base.jobs import registry
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Turn
from chatapp.knowledge.models import Attachment, Entry, File, reader_version

JOB = "knowledge.read"
_FOR_BASES = 1
_AT_ONCE = 3  # so a file that is dropped on a chat never waits behind a knowledge base


@races.retried
def advance() -> None:
    """Start on as many queued files as there is room for, the smallest first."""
    files = File.objects.annotate(can_wait=_can_wait())
    reading = list(files.filter(status=File.Status.READING).values_list("can_wait", flat=True))
    queued = files.filter(status=File.Status.QUEUED).order_by("can_wait", "size")
    for file in queued[: max(_AT_ONCE - len(reading), 0)]:
        if file.can_wait and sum(reading) >= _FOR_BASES:
            break
        if File.objects.filter(pk=file.pk, status=file.status).update(status=File.Status.READING):
            reading.append(file.can_wait)
            registry.enqueue(JOB, {"file_id": file.pk}, key=file.pk)


def _can_wait() -> Q:
    """A knowledge base's files, and an import's until someone goes on with their chat."""
    answering = Turn.objects.filter(due_at__isnull=False).values("reply__conversation")
    awaited = Attachment.objects.filter(file=OuterRef("pk"), message__conversation__in=answering)
    in_base = Entry.objects.filter(file=OuterRef("pk"))
    return Q(Exists(in_base)) | Q(~Exists(awaited), origin__isnull=False)


def again(files: QuerySet[File]) -> None:
    """Have files read from their start."""
    afresh = {"embedder": "", "reader_version": reader_version(), "is_indexed": False}
    files.update(status=File.Status.QUEUED, progress=0, error="", **afresh)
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
