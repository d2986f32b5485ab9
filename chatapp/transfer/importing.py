"""An import from start to end. It can be stopped at any moment and run again."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO
from uuid import UUID

from django.db import transaction

from chatapp.transfer import account
from chatapp.transfer.batches import Batches
from chatapp.transfer.formats.detection import Source, read_conversation
from chatapp.transfer.formats.values import as_object, as_text
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.models import Import
from chatapp.transfer.reading.export_file import ExportFile
from chatapp.transfer.reading.json_stream import Header
from chatapp.transfer.records import ConversationRecord
from chatapp.transfer.storing import store
from chatapp.transfer.survey import Survey, survey

_CHECKING_SHARE = 0.1  # of the progress bar
_MOST_PROBLEMS = 20
_REPORT_SECONDS = 0.25
_READING_SECONDS = 0.05

Watcher = Callable[[Import], None]
_Reading = tuple[Source, ConversationRecord] | str  # or why it cannot be read


def run_import(report: Import, content: IO[bytes], watch: Watcher = lambda _: None) -> None:
    """Fills in the report as it goes. A file that is not whole fails before anything is written."""
    try:
        file = ExportFile(content)
        found = _check(report, file, watch)
    except UnreadableError as error:
        fail(report, as_text(str(error)))
        return

    def save_progress() -> None:
        report.progress = _CHECKING_SHARE + (1 - _CHECKING_SHARE) * report.done / report.total
        report.save(force_update=True)
        watch(report)

    projects = _begin(report, found, sorted(file.notes))
    for group in _in_groups(_readings(file, report.done)):
        with Batches(save_progress) as batches:
            for reading in group:
                batches.step()
                _import_one(report, reading, projects, batches)
    report.status, report.progress = Import.Status.COMPLETE, 1
    report.save(force_update=True)


def fail(report: Import, cause: str) -> None:
    report.status, report.error = Import.Status.FAILED, cause
    report.save(update_fields=["status", "error"])


def _check(report: Import, file: ExportFile, watch: Watcher) -> Survey:
    reported_at = -_REPORT_SECONDS

    def on_progress(share: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= _REPORT_SECONDS and not report.done:
            reported_at = time.monotonic()
            report.status, report.progress = Import.Status.CHECKING, share * _CHECKING_SHARE
            report.save(update_fields=["status", "progress"])
            watch(report)

    return survey(file, on_progress)


@transaction.atomic
def _begin(report: Import, found: Survey, notes: list[str]) -> dict[str, UUID]:
    notes += account.restore_preferences(report.owner, found.account)
    added, memory_notes = account.restore_memories(report.owner, found.account)
    projects, project_notes = account.restore_projects(report.owner, found.account)
    notes += memory_notes + project_notes
    report.problems += [note for note in notes if note not in report.problems]
    report.memories += added
    report.status, report.source = Import.Status.IMPORTING, found.source or ""
    report.total = found.total
    report.save(force_update=True)
    return projects


def _readings(file: ExportFile, done: int) -> Iterator[_Reading]:
    items = (item for item in file.items() if not isinstance(item, Header))
    for number, item in islice(enumerate(items, 1), done, None):
        try:
            yield read_conversation(item)
        except UnreadableError as error:
            title = as_text(as_object(item).get("title"))[:80]
            yield f"Conversation {number}{f' (“{title}”)' if title else ''} was left out: {error}."


def _in_groups(readings: Iterable[_Reading]) -> Iterator[list[_Reading]]:
    """Reads ahead for a while, so that reading holds no lock, and others can write meanwhile."""
    group: list[_Reading] = []
    began = time.monotonic()
    for reading in readings:
        group.append(reading)
        if time.monotonic() - began > _READING_SECONDS:
            yield group
            group, began = [], time.monotonic()
    yield group


def _import_one(
    report: Import, reading: _Reading, projects: dict[str, UUID], batches: Batches
) -> None:
    if isinstance(reading, str):
        report.damaged += 1
        if report.damaged <= _MOST_PROBLEMS:
            report.problems.append(reading)
        return

    def count_messages(added: int) -> None:
        report.messages += added
        batches.step()

    outcome = store(report.owner, *reading, projects, count_messages)
    setattr(report, outcome, getattr(report, outcome) + 1)
