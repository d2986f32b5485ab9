"""The job that attaches citations, run in the test's own process."""

from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from chatapp.accounts import people
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Conversation, Message
from chatapp.knowledge import citations, deleting, entailing
from chatapp.knowledge.models import File, Source
from chatapp.turns import citing
from tests.chatapp.knowledge.library import QUESTION, WARRANTY
from tests.chatapp.policies.people import model, server  # noqa: F401

JOBS = Job.objects.filter(name=citing.attach.name)


@pytest.fixture
def reply(transactional_db, model, monkeypatch):  # noqa: F811
    monkeypatch.setattr(entailing, "model", None)
    monkeypatch.setattr("chatapp.catalog.judges.is_off", lambda: True)
    ada = people.ensure("ada")
    chat = {"conversation": Conversation.objects.create(owner=ada), "status": "complete"}
    asked = Message.objects.create(role="user", content=QUESTION, depth=0, **chat)
    file = File.objects.create(owner=ada, name="pump.txt", size=1, status="ready")
    Source.objects.create(message=asked, kind="passage", file=file, text=WARRANTY)
    said = {"role": "assistant", "content": WARRANTY, "citations_pending": True}
    made = Message.objects.create(parent=asked, depth=1, **said, **chat)
    citing._enqueue(ada, made.id)
    return made


def tried(reply):
    JOBS.update(due_at=timezone.now())
    execution.execute(JOBS.get().pk)
    reply.refresh_from_db()
    return reply


@pytest.mark.parametrize(
    ("said", "column", "is_old"),
    [
        (WARRANTY, "citations", False),
        (WARRANTY, "citations", True),
        ("It is guaranteed for 37 months.", "passages_read", False),
    ],
)
def test_a_files_text_goes_with_it_after_its_message_was_searched_anew(reply, said, column, is_old):
    Message.objects.filter(id=reply.id).update(content=said)
    assert getattr(tried(reply), column)
    if is_old:
        reply.sources.all().delete()
        import_module("chatapp.history.migrations.0006_cited_rows").mark(apps, None)
    reply.parent.sources.all().delete()
    deleting.delete_files(File.objects.all())
    reply.refresh_from_db()
    assert getattr(reply, column) == []


def test_a_second_job_is_put_back_and_holds_no_thread(reply):
    with citing._reading:
        assert tried(reply).citations_pending
    assert JOBS.get().tries == 0
    assert tried(reply).citations


@pytest.mark.parametrize("failures", [2, 3])
def test_only_the_last_failure_gives_up_and_lists_what_was_read(reply, monkeypatch, failures):
    with monkeypatch.context() as broken:
        broken.setattr(citations, "_find", lambda *_, **__: 1 / 0)
        assert [tried(reply).citations_pending for _ in range(2)] == [True, True]
        if failures == 3:
            assert [each["text"] for each in tried(reply).passages_read] == [WARRANTY]
    if failures == 2:
        assert tried(reply).citations
    assert not reply.citations_pending
