"""What is too large for one step is hidden at once, and erased by a job."""

import io

import pytest
from django.core.files.storage import default_storage
from django.db import connection
from django.db.models import signals
from django.test import Client
from django.utils import timezone

from chatapp.accounts import keys, people, placeholders
from chatapp.accounts.models import User
from chatapp.answers.models import Candidate, Suggestion
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.conversations import changes
from chatapp.conversations.models import Conversation, Feedback, Message
from chatapp.conversations.values import ReplySettings
from chatapp.deletion import accounts, conversations, steps
from chatapp.history.models import Compaction, Notes, Summary
from chatapp.knowledge import bases, deleting, files
from chatapp.knowledge.models import Attachment, Entry, File, KnowledgeBase, Passage, Removal
from chatapp.monitoring import training
from chatapp.monitoring.models import Consent
from chatapp.plans import storage
from chatapp.policies.models import Case
from chatapp.sharing import shares
from chatapp.transfer.exporting import export_account
from chatapp.turns import actions, leases

pytestmark = pytest.mark.django_db(transaction=True)

LONG = placeholders.FEW_ROWS + 10


@pytest.fixture
def ada():
    return people.ensure("ada")


def api(user):
    return Client(headers={"Authorization": f"Bearer {keys.create(user)}"})


def chat_of(owner, count, text="quokka", **values):
    chat, rows = Conversation.objects.create(owner=owner, title=text[:20], **values), []
    for depth in range(count):
        role = "assistant" if depth % 2 else "user"
        parent = rows[-1] if rows else None
        rows.append(Message(conversation=chat, parent=parent, depth=depth, role=role, content=text))
    Message.objects.bulk_create(rows)
    Conversation.objects.filter(pk=chat.pk).update(leaf=rows[-1])
    return chat, rows


def file_of(owner, passages=1, base=None):
    file = File(owner=owner, name="quokka.txt", size=6, status="ready", kept_until=timezone.now())
    file.content.save(f"users/{owner.pk}/files/{file.id}", io.BytesIO(b"quokka"))
    Passage.objects.bulk_create(Passage(file=file, number=n, digest=n) for n in range(passages))
    if base:
        Entry.objects.create(base=base, file=file)
    return file


def run_jobs():
    while job := execution.due().first():
        execution.execute(job.pk)
    assert not Job.objects.exclude(error="")
    assert not User._base_manager.filter(is_placeholder=True)


def test_a_long_chat_is_out_of_every_reach_before_it_is_erased(ada):
    chat, rows = chat_of(ada, LONG, source_id="chatgpt:1")
    Consent.objects.create(user=ada)
    Feedback.objects.create(message=rows[1], rating="up")
    Candidate.objects.create(reply=rows[1], owner=ada)
    Suggestion.objects.create(example=rows[0], people=5)
    case = Case.objects.create(user=ada, message=rows[0], kind="message", note="quokka")
    share = shares.create(ada, chat.id, public=False, title=None, token=None)
    actions.send(ada, chat.id, "quokka again", ReplySettings())
    (claim,) = leases.claim_due([])
    client = api(ada)
    paths = [f"conversations/{chat.id}", f"messages/{rows[0].id}", f"shared/{share.id}"]
    lists = ["conversations", "search?q=quokka", "shares"]
    for path in paths + lists:
        assert b"quokka" in client.get(f"/api/{path}").content
    assert list(training.fine_tuning())

    assert client.delete(f"/api/conversations/{chat.id}").status_code == 204

    assert Message.objects.count() > LONG
    assert [client.get(f"/api/{path}").status_code for path in paths] == [404] * 3
    for path in lists:
        assert b"quokka" not in client.get(f"/api/{path}").content
    assert b"quokka" not in b"".join(export_account(ada))
    assert (storage.used_by(ada), list(training.fine_tuning())) == (0, [])
    assert (Candidate.objects.count(), Suggestion.objects.count()) == (0, 0)
    case.refresh_from_db()
    assert (case.message, case.note) == (None, "")
    assert leases.save([leases.Change(claim, claim.progress, claim.progress)]) == [False]
    assert list(User.objects.all()) == [ada]
    again, _ = chat_of(ada, 2, source_id="chatgpt:1")
    run_jobs()
    assert set(Message.objects.values_list("conversation", flat=True)) == {again.id}
    assert len(client.get("/api/search?q=quokka").json()["items"]) == 1


def test_each_step_is_small_and_leaves_a_whole_database(ada):
    chat, rows = chat_of(ada, LONG)
    Message.objects.bulk_create(Message(conversation=chat, parent=rows[4], depth=5) for _ in rows)
    summary = Summary.objects.create(conversation=chat, through=rows[100], depth=100)
    compaction = Compaction.objects.create(
        conversation=chat, anchor=rows[150], through=rows[100], depth=100, summary=summary
    )
    Notes.objects.bulk_create(Notes(message=row, compaction=compaction) for row in rows[140:])
    conversations.delete_conversation(ada, chat.id)
    counts = [2 * LONG]
    while steps.take(100):
        connection.close()  # nothing is remembered between steps, so a kill costs nothing
        connection.check_constraints()
        counts.append(Message.objects.count())
    assert counts == [420, 320, 220, 120, 20, 0, 0, 0]
    assert not Conversation.objects.exists()


def test_a_few_huge_messages_take_several_steps(ada):
    chat, _ = chat_of(ada, 3, "." * 600_000)
    conversations.delete_conversation(ada, chat.id)
    steps.take()
    assert Message.objects.count() == 1


def test_a_step_skips_no_receiver():
    assert not signals.pre_delete.has_listeners(Message)
    assert not signals.post_delete.has_listeners(Message)


def test_a_short_chat_goes_at_once_and_its_id_is_free(ada):
    chat, _ = chat_of(ada, placeholders.FEW_ROWS)
    conversations.delete_conversation(ada, chat.id)
    assert not Message.objects.exists()
    assert changes.create(ada, chat.id, None, ReplySettings()).id == chat.id


def test_a_large_account_is_gone_and_its_name_free_before_it_is_erased(ada):
    chat, rows = chat_of(ada, LONG)
    share = shares.create(ada, chat.id, public=False, title=None, token=None)
    file = file_of(ada, LONG, KnowledgeBase.objects.create(owner=ada))
    Attachment.objects.create(message=rows[0], file=file)
    client = api(ada)

    accounts.remove(ada)

    assert (Message.objects.count(), Passage.objects.count()) == (LONG, LONG)
    assert client.get("/api/conversations").status_code == 401
    assert not User.objects.exists()
    namesake = api(people.ensure("ada"))
    for path in (f"shared/{share.id}", f"files/{file.id}", f"conversations/{chat.id}"):
        assert namesake.get(f"/api/{path}").status_code == 404
    run_jobs()
    assert not any(model.objects.exists() for model in (Conversation, File, KnowledgeBase))
    assert not default_storage.exists(file.content.name)


def test_a_large_base_takes_along_only_the_files_that_nothing_else_holds(ada):
    base, other = (KnowledgeBase.objects.create(owner=ada) for _ in range(2))
    shared, attached, *own = (file_of(ada, 1, base) for _ in range(deleting.FILES + 5))
    Entry.objects.create(base=other, file=shared)
    Attachment.objects.create(message=chat_of(ada, 1)[1][0], file=attached)

    bases.delete(ada, base.id)

    assert File.objects.count() == deleting.FILES + 5
    assert set(ada.files.all()) == {shared, attached}
    run_jobs()
    assert set(File.objects.all()) == {shared, attached}
    assert Removal.objects.count() == len(own)
    assert not any(default_storage.exists(file.content.name) for file in own)


def test_a_large_file_leaves_its_chat_and_the_storage_before_its_passages_go(ada):
    file = file_of(ada, LONG, KnowledgeBase.objects.create(owner=ada))
    Attachment.objects.create(message=chat_of(ada, 1)[1][0], file=file)

    files.delete(ada, file.id)

    assert Passage.objects.count() == LONG
    assert [*ada.files.all(), *Attachment.objects.all(), *Entry.objects.all()] == []
    assert not default_storage.exists(file.content.name)
    run_jobs()
    assert not File.objects.exists()
