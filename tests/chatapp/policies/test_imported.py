"""An imported chat keeps its secrets, and shows them to its owner alone."""

from uuid import uuid4

import pytest

from chatapp.conversations import steps
from chatapp.conversations.models import Feedback, Message
from chatapp.history.archive import archive_through
from chatapp.monitoring import training
from chatapp.monitoring.models import Consent
from tests.chatapp.history.chats import run_jobs
from tests.chatapp.policies.people import KEY, prompt_of
from tests.chatapp.policies.test_cases import shown
from tests.chatapp.policies.test_review import signed_in
from tests.chatapp.transfer.exports import bring_in, chatgpt, node

ASKED = f"Why is {KEY} refused by the zebra?"
ANSWERED = f"{KEY} has expired."
MARK = "[key removed]"


def bring(bob, later=0):
    nodes = {"q": node("root", "user", ASKED), "a": node("q", "assistant", ANSWERED)}
    for at in range(later):
        role = ("user", "assistant")[at % 2]
        nodes[str(at)] = node(list(nodes)[-1], role, "It is so, and we can say a lot on it. " * 20)
    bring_in(bob.user, [chatgpt(nodes=nodes)])
    conversation = bob.user.conversations.exclude(source_id="").get()
    bob.chat = str(conversation.id)
    return conversation.leaf


@pytest.fixture
def reply(bob):
    return bring(bob)


def is_whole():
    return {ASKED, ANSWERED} <= set(Message.objects.values_list("content", flat=True))


def test_a_follow_up_shows_the_model_no_secret(bob, model, reply):
    step = steps.Step(
        id=uuid4(), name="run", title="Run", arguments={"env": [KEY]}, status="complete", result=KEY
    )
    Message.objects.filter(id=reply.id).update(tool_calls=steps.stored([step]))

    assert bob.ask("And now?")["status"] == "complete"

    assert str(model.turns[0]).count(MARK) == 4
    assert KEY not in str(model.requests)
    assert is_whole()


def test_regenerating_overwrites_nothing(bob, model, reply):
    assert bob.again({"id": reply.id})["status"] == "complete"
    assert prompt_of(model.turns[0]) == ASKED.replace(KEY, MARK)
    assert is_whole()


def test_a_summary_and_what_is_recalled_hold_no_secret(bob, model):
    leaf = bring(bob, later=model.context // 200 * 2)
    bob.ask("And now?")
    run_jobs()

    summarised = [str(request) for request in model.requests if "Summarise" in str(request)]
    assert any(MARK in request for request in summarised)
    assert KEY not in str(model.requests)
    assert MARK in archive_through(leaf.conversation_id, leaf.id).passages[0].text
    assert is_whole()


def test_a_moderator_reads_no_secret(bob, reply):
    bob.under(words="zebra", list_action="flag")
    bob.again({"id": reply.id})
    assert shown(signed_in("mod"), kind="message") == [ASKED.replace(KEY, MARK)]


def test_training_data_holds_no_secret(bob, reply):
    Consent.objects.create(user=bob.user)
    Feedback.objects.create(message=reply, rating="up")
    [line] = training.fine_tuning()
    assert line.decode().count(MARK) == 2
