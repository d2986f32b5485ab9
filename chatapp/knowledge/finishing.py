"""How a command sees its work through, whether or not `hearth up` is running beside it."""

import time
from collections.abc import Collection, Container

from tqdm import tqdm

from chatapp.base.jobs import execution
from chatapp.knowledge import indexing, outdated, queue, rereading
from chatapp.knowledge.models import PENDING, File

_POLL_SECONDS = 0.3


def read_again(file_ids: Container[str] | None = None) -> None:
    """Those of these files, or of all, that an earlier reader read."""
    due = outdated.files().values_list("pk", flat=True)
    wanted = [key for key in due if file_ids is None or key in file_ids]
    with indexing.explained():
        rereading.finish(tqdm(wanted, desc="Reading again", unit="file", disable=None, leave=False))


def read_and_index(file_ids: Collection[str] | None = None) -> None:
    """Returns once those files, or all, are read and can be searched."""
    wanted = None if file_ids is None else set(file_ids)

    def left() -> int:
        pending = set(File.objects.filter(status__in=PENDING).values_list("pk", flat=True))
        return len(pending if wanted is None else pending & wanted)

    read_again(wanted)
    total = left()
    with tqdm(desc="Reading", total=total, unit="file", disable=None, leave=False) as bar:
        while count := left():
            bar.update(total - count - bar.n)
            if job := execution.due().filter(name=queue.JOB).first():
                execution.execute(job.pk)
            else:
                queue.fail_abandoned()
                time.sleep(_POLL_SECONDS)
    while indexing.is_behind():
        try:
            indexing.catch_up(timeout=0)
        except indexing.HeldElsewhereError:  # by the web process, which does it instead
            time.sleep(_POLL_SECONDS)
