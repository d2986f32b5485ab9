"""Watching the installation itself: its disk, its jobs and its engines' load."""

import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from chatapp.base.jobs.models import Job
from chatapp.monitoring import alerts, engines
from chatapp.monitoring.models import Alert, Check, Failure, Rating, Sample, Watch

_SAMPLES_KEPT = timedelta(days=31)
_HISTORY_KEPT = timedelta(days=400)
_DISK_MARGIN = 0.02  # or a disk that hovers at the limit would alert every few minutes


@dataclass(frozen=True)
class Disk:
    use: float  # 0 to 1
    free: int  # bytes


def disk() -> Disk:
    """The data folder's. What is reserved for root counts as neither used nor free."""
    _, used, free = shutil.disk_usage(settings.CONFIG.data)
    return Disk(used / max(used + free, 1), free)


def failed_jobs() -> QuerySet[Job]:
    return Job.objects.filter(due_at=None)


def check_disk() -> None:
    now, limit = disk(), Watch.current().disk_percent / 100
    if now.use >= limit:
        text = f"The data folder's disk is {now.use:.0%} full, with {now.free / 1e9:.1f} GB left."
        alerts.report("disk", text)
    elif now.use < limit - _DISK_MARGIN:
        alerts.report("disk", None)


def check_jobs() -> None:
    counts = Counter(failed_jobs().values_list("name", flat=True))
    for name, count in counts.items():
        times = "once" if count == 1 else f"{count} times"
        alerts.report(f"job:{name}", f"The job {name} has failed for good, {times}.")
    mended = Alert.objects.filter(key__startswith="job:", ended_at=None)
    mended.exclude(key__in=[f"job:{name}" for name in counts]).update(ended_at=timezone.now())


def sample_engines() -> None:
    Sample.objects.bulk_create(
        Sample(model=model, running=stats.running, queued=stats.queued, kv_use=stats.kv_use)
        for model, stats in engines.read().items()
    )


def forget_the_old() -> None:
    now = timezone.now()
    Sample.objects.filter(at__lt=now - _SAMPLES_KEPT).delete()
    for kind in (Check, Failure, Rating):
        kind.objects.filter(at__lt=now - _HISTORY_KEPT).delete()
    Alert.objects.filter(ended_at__lt=now - _HISTORY_KEPT).delete()
