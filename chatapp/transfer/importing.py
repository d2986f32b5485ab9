"""An import from start to end. It can be stopped at any moment and run again."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import IO

from django.db import transaction

from chatapp.base import live
from chatapp.transfer import account, knowledge_bases
from chatapp.transfer.attaching import files_of
from chatapp.transfer.batches import Batches
from chatapp.transfer.contents import Contents
from chatapp.transfer.files import FileImporter
from chatapp.transfer.formats import chatgpt, hearth
from chatapp.transfer.formats.detection import Source, read_conversation
from chatapp.transfer.formats.foreign import ForeignConversation
from chatapp.transfer.formats.values import as_object, as_text
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.models import Import
from chatapp.transfer.reading.export_file import ExportFile
from chatapp.transfer.reading.json_stream import Header
from chatapp.transfer.records import ConversationRecord, FeedbackRecord
from chatapp.transfer.storing import Links, store
from chatapp.transfer.survey import Survey, survey

_CHECKING_SHARE = 0.1  # of the progress bar
_MOST_PROBLEMS = 20
_REPORT_SECONDS = 0.25
_READING_SECONDS = 0.05
_UNNAMED_FILES = "Chats that may have had files"
_FROM_BEFORE_FILES = (
    "This export is from Hearth 0.1.0, which left out attached files and knowledge bases without "
    "naming them. Import an export from a newer Hearth to add them to these chats."
)

Watcher = Callable[[Import], None]
_Reading = tuple[Source, ConversationRecord] | str  # or why it cannot be read


def run_import(
    report: Import, content: IO[bytes], watch: Watcher = lambda _: None, *, any_size: bool = False
) -> None:
    """Fills in the report as it goes. A file that is not whole fails before anything is written."""
    try:
        file = ExportFile(content, any_size=any_size)
        with closing(Contents(file)) as contents:
            found = _check(report, file, contents, watch)
            _write(report, file, found, contents, watch)
    except UnreadableError as error:
        fail(report, as_text(str(error)))


def fail(report: Import, cause: str) -> None:
    report.status, report.error = Import.Status.FAILED, cause
    report.save(update_fields=["status", "error"])


def _check(report: Import, file: ExportFile, contents: Contents, watch: Watcher) -> Survey:
    reported_at = -_REPORT_SECONDS

    def on_progress(share: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= _REPORT_SECONDS and not report.done:
            reported_at = time.monotonic()
            report.status, report.progress = Import.Status.CHECKING, share * _CHECKING_SHARE
            report.save(update_fields=["status", "progress"])
            watch(report)

    return survey(file, on_progress, contents)


def _write(
    report: Import, file: ExportFile, found: Survey, contents: Contents, watch: Watcher
) -> None:
    files = FileImporter(report, contents)
    thumbs = chatgpt.read_thumbs(contents.beside(chatgpt.THUMBS))
    listed = found.account.files or []
    files_done = 0

    def save_progress() -> None:
        share = (files_done + report.done) / (len(listed) + found.total)
        report.progress = max(report.progress, _CHECKING_SHARE + (1 - _CHECKING_SHARE) * share)
        report.save(force_update=True)
        watch(report)

    report.status, report.source = Import.Status.IMPORTING, found.source or ""
    report.total = found.total
    report.save(force_update=True)
    for record in listed:
        files.bring("hearth", record)
        files_done += 1
        save_progress()
    links = _begin(report, found, files, sorted(file.notes))
    for group in _in_groups(_readings(file, report.done, found.total, files, thumbs)):
        with Batches(save_progress) as batches:
            for reading in group:
                batches.step()
                _import_one(report, reading, links, files, batches)
    if found.source == "hearth" and found.account.files is None and report.messages:
        report.leave_out(_UNNAMED_FILES, report.imported + report.updated, _FROM_BEFORE_FILES)
    report.status, report.progress = Import.Status.COMPLETE, 1
    report.save(force_update=True)


def _begin(report: Import, found: Survey, files: FileImporter, notes: list[str]) -> Links:
    """What belongs to no conversation."""
    counted = dict(report.left_out)
    with transaction.atomic():
        report.left_out = {}
        for note in notes:
            report.note(note)
        account.restore_preferences(report, found.account)
        account.restore_memories(report, found.account)
        bases = knowledge_bases.restore(report, found.account)
        projects = account.restore_projects(report, found.account, bases)
        files.count(files.found)
        if report.done:  # An earlier run has counted these, and more.
            report.left_out = counted
        report.save(force_update=True)
        live.publish(report.owner_id, live.Hint("settings"))
    knowledge_bases.fill(found.account, bases, files.found)
    return Links(projects, bases, files.found)


def _readings(
    file: ExportFile, done: int, total: int, files: FileImporter, thumbs: dict[str, FeedbackRecord]
) -> Iterator[_Reading]:
    """Each comes once its files are stored, which takes too long for a transaction."""
    items = (i for i in file.items() if not (isinstance(i, Header) or hearth.is_content(i)))
    for number, item in islice(enumerate(items, 1), done, total):
        try:
            source, record = read_conversation(item)
        except UnreadableError as error:
            title = as_text(as_object(item).get("title"))[:80]
            yield f"Conversation {number}{f' (“{title}”)' if title else ''} was left out: {error}."
        else:
            for named in files_of(record):
                files.bring(source, named)
            for message in record.messages:
                message.feedback = message.feedback or thumbs.get(message.id)
            yield source, record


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
    report: Import, reading: _Reading, links: Links, files: FileImporter, batches: Batches
) -> None:
    if isinstance(reading, str):
        report.damaged += 1
        if report.damaged <= _MOST_PROBLEMS:
            report.problems.append(reading)
        return

    def count_messages(added: int) -> None:
        report.messages += added
        batches.step()

    source, record = reading
    outcome = store(report.owner, source, record, links, count_messages)
    files.count(named.id for named in files_of(record))
    knowledge_bases.count_unlinked(report, record.knowledge_base_ids, links.bases)
    if isinstance(record, ForeignConversation):
        for kind, count in record.left_out.items():
            report.leave_out(kind, count)
    setattr(report, outcome, getattr(report, outcome) + 1)
