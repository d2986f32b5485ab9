import io
import sqlite3

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from chatapp.accounts.models import User
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Message
from chatapp.conversations.search import search
from chatapp.transfer import batches
from chatapp.transfer.importing import run_import
from chatapp.transfer.jobs import import_upload, start_import
from tests.chatapp.transfer.exports import (
    as_bytes,
    bring_in,
    chain,
    chatgpt,
    node,
    open_webui,
    shown,
)


def counts(report):
    names = ["total", "imported", "updated", "skipped", "empty", "damaged", "messages"]
    return {name: count for name in names if (count := getattr(report, name))}


def test_counts_are_true_and_a_damaged_conversation_spares_the_others(user):
    blank = chatgpt("blank", {"system": node("root", "system", "")})
    export = [chatgpt("a"), chatgpt("bad", mapping=[]), blank, None, chatgpt("a"), chain(5)]
    report = bring_in(user, export)

    assert counts(report) == {
        "total": 6,
        "imported": 2,
        "skipped": 1,
        "empty": 1,
        "damaged": 2,
        "messages": 7,
    }
    assert (user.conversations.count(), Message.objects.count()) == (2, 7)
    assert report.problems[0] == (
        "Conversation 2 (“Title bad”) was left out: its `mapping` is not an object."
    )


def test_what_was_imported_before_is_skipped_even_without_ids(user, stranger):
    export = [chatgpt(id=None), open_webui({"q": {"role": "user", "content": "Hi"}})]
    bring_in(user, export)

    assert counts(bring_in(user, export)) == {"total": 2, "skipped": 2}
    assert bring_in(stranger, export).imported == 2


def test_a_later_export_adds_only_the_new_messages(user):
    bring_in(user, [chain(2)])

    assert counts(bring_in(user, [chain(4)])) == {"total": 1, "updated": 1, "messages": 2}
    assert shown(user) == [f"Message {n}" for n in range(4)]


def test_a_later_export_leaves_the_person_on_the_branch_they_wrote_here(user):
    bring_in(user, [chain(2)])
    conversation = user.conversations.get()
    conversation.leaf = conversation.messages.create(
        parent=conversation.leaf, depth=2, role="user", content="Written here"
    )
    conversation.save()

    assert bring_in(user, [chain(4)]).messages == 2
    assert shown(user)[-1] == "Written here"


def test_imported_messages_can_be_searched(user):
    bring_in(user, [chatgpt()])
    assert len(search(user, "café").items) == 1


class KilledError(Exception):
    pass


@pytest.fixture
def commit_often(transactional_db, monkeypatch):
    monkeypatch.setattr(batches, "_HOLD_SECONDS", 0)
    return User.objects.create(username="owner")


def test_an_import_that_dies_inside_a_conversation_resumes_with_true_counts(commit_often):
    user, export = commit_often, [chatgpt("a"), chain(500), chatgpt("b")]

    def die(report):
        if report.messages > 300:
            raise KilledError

    with pytest.raises(KilledError):
        bring_in(user, export, watch=die)
    report = user.imports.get()
    assert (report.imported, report.messages, Message.objects.count()) == (1, 202, 202)

    run_import(report, io.BytesIO(as_bytes(export)))
    assert counts(report) == {"total": 3, "imported": 3, "messages": 504}
    assert Message.objects.count() == 504
    assert not user.conversations.filter(leaf=None).exists()


def test_others_can_write_in_the_middle_of_an_import(commit_often, monkeypatch):
    other = sqlite3.connect(connection.settings_dict["NAME"], timeout=0, isolation_level=None)
    seen, progress = [], []

    def write_meanwhile(_seconds):
        other.execute("BEGIN IMMEDIATE")
        seen.append(other.execute("SELECT count(*) FROM conversations_message").fetchone()[0])
        other.execute("COMMIT")

    monkeypatch.setattr(batches.time, "sleep", write_meanwhile)
    export = [chain(450), chatgpt()]
    report = bring_in(commit_often, export, watch=lambda now: progress.append(now.progress))
    other.close()

    assert {200, 400} < set(seen)
    assert progress == sorted(progress)
    assert any(0.5 < share < 1 for share in progress)
    assert report.progress == 1


def test_an_import_whose_process_dies_on_every_try_fails_and_drops_its_file(user):
    report = start_import(user, SimpleUploadedFile("export.json", as_bytes([chatgpt()])))
    job = Job.objects.filter(name=import_upload.name)
    job.update(tries=import_upload.max_tries)
    execution.execute(job.get().pk)
    report.refresh_from_db()
    assert (report.status, default_storage.exists(report.upload)) == ("failed", False)
    assert "server stopped" in report.error
