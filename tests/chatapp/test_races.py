"""Two transactions at once. SQLite has no such thing, so `test_on_postgresql.py` runs these."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import IntegrityError, connection, connections, transaction

from chatapp.accounts import people
from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.errors import NotFoundError
from chatapp.conversations import changes
from chatapp.conversations.models import Conversation, Message, Status
from chatapp.conversations.values import ReplySettings
from chatapp.deletion import conversations
from chatapp.history import window
from chatapp.history.budget import ContextBudget
from chatapp.knowledge import bases, files
from chatapp.memory import actions as memories
from chatapp.memory.models import Memory
from chatapp.plans import usage
from chatapp.plans.models import Kind, Outcome, Slot
from chatapp.policies import checks, stored
from chatapp.policies.access import for_user
from chatapp.turns import actions, leases, metering
from safety import Action, Verdict
from tests.support.scripted_engine import DEADLINE, wait_until

__test__ = connection.vendor == "postgresql"
pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def ada():
    return people.ensure("ada")


@pytest.fixture
def reply(ada):
    chat = Conversation.objects.create(owner=ada)
    return actions.send(ada, chat.id, "Hello", ReplySettings()).reply


def someone_waits():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()


@pytest.fixture
def meanwhile(monkeypatch):
    """Just before a function's first call, a rival runs until it ends or waits for a lock."""
    started = []

    def alone(rival):
        with closing(connections["default"]):
            return rival()

    def meanwhile(module, name, rival):
        function = getattr(module, name)

        def interrupted(*args, **kwargs):
            monkeypatch.setattr(module, name, function)
            started.append(pool.submit(alone, rival))
            wait_until(lambda: started[-1].done() or someone_waits(), "the rival")
            return function(*args, **kwargs)

        monkeypatch.setattr(module, name, interrupted)
        return lambda: started[-1].result(DEADLINE)

    with ThreadPoolExecutor(1) as pool:
        yield meanwhile
    (rival,) = started
    rival.result()


def rename(name, to):
    User.objects.filter(username=name).update(first_name=to)


def test_both_sides_of_a_deadlock_get_their_work_done(meanwhile):
    runs = []

    @races.retried
    def rename_both(first, second):
        runs.append(first)
        rename(first, first)
        people.find(second)
        rename(second, first)

    people.ensure("ada"), people.ensure("bob")
    finish = meanwhile(people, "find", lambda: rename_both("bob", "ada"))
    rename_both("ada", "bob")
    finish()
    assert len(runs) == 3
    assert set(User.objects.values_list("first_name", flat=True)) == {runs[-1]}


def test_an_error_that_no_race_caused_is_raised(ada):
    runs = []

    @races.retried
    def duplicate():
        runs.append(1)
        User.objects.create(username="ada")

    with pytest.raises(IntegrityError):
        duplicate()
    assert len(runs) == races._TRIES
    with pytest.raises(IntegrityError), transaction.atomic():
        duplicate()
    assert len(runs) == races._TRIES + 1


def test_what_was_committed_is_not_done_again(ada):
    @races.retried
    def start_a_chat():
        Conversation.objects.create(owner=ada)
        transaction.on_commit(lambda: User.objects.create(username="ada"))

    with pytest.raises(IntegrityError):
        start_a_chat()
    assert Conversation.objects.count() == 1


def test_regenerating_a_reply_as_it_is_settled_is_no_deadlock(ada, reply, meanwhile, monkeypatch):
    monkeypatch.setattr(races, "_TRIES", 1)
    (claim,) = leases.claim_due(())
    metering._take(ada, reply.id, claim.lease)
    used = usage.Usage(Kind.TURN, Outcome.COMPLETE)
    meanwhile(actions, "queue_reply", lambda: usage.settle(ada, used, claim.lease))
    again = actions.regenerate(ada, reply.id, ReplySettings())
    assert Slot.objects.get().id == again.id


def test_a_chat_for_a_project_that_has_just_gone_is_refused(ada, meanwhile):
    project = ada.projects.create(name="Pumps")
    meanwhile(changes, "announce", ada.projects.all().delete)
    with pytest.raises(NotFoundError, match="project"):
        changes.create(ada, None, project.id, ReplySettings())


def test_a_file_for_a_base_that_has_just_gone_is_refused(ada, meanwhile):
    base = bases.create(ada, "Manuals")
    meanwhile(files, "hand_over", lambda: bases.delete(ada, base.pk))
    with pytest.raises(NotFoundError, match="knowledge base"):
        bases.upload(base, "pump.txt", io.BytesIO(b"It pumps."))


def test_an_edit_of_a_memory_that_has_just_gone_is_refused(ada, meanwhile):
    memory = memories.save(ada, "I like tea.")
    meanwhile(memories, "one", lambda: memories.delete(ada))
    with pytest.raises(NotFoundError, match="memory"):
        memories.edit(ada, memory.id, "I like coffee.")


def test_a_memory_that_is_deleted_during_its_edit_stays_deleted(ada, meanwhile):
    memory = memories.save(ada, "I like tea.")
    finish = meanwhile(checks, "scan", lambda: memories.delete(ada))
    assert memories.edit(ada, memory.id, "I like coffee.").text == "I like coffee."
    finish()
    assert not Memory.objects.exists()


def test_a_prompt_for_a_message_that_has_just_gone_is_refused(ada, reply):
    conversations.delete_conversation(ada, reply.conversation_id)
    with pytest.raises(NotFoundError, match="deleted"):
        window.load(ada, reply.parent_id, ContextBudget(2048))


def test_a_block_is_stored_by_the_second_try(ada, reply, monkeypatch):
    def lose_once(_):
        monkeypatch.undo()
        User.objects.create(username="ada")

    monkeypatch.setattr(stored, "announce", lose_once)
    message, verdict = reply.parent, Verdict(Action.BLOCK, {}, {}, (), "Hello", "No.")
    assert stored.rule_on_message(ada, for_user(ada), message, verdict, reply.id).blocked
    assert message.status == Message.objects.get(id=message.id).status == Status.BLOCKED
