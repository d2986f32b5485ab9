from contextlib import contextmanager
from dataclasses import replace
from uuid import uuid4

import pytest

from chatapp.accounts import keys, people
from chatapp.conversations.models import Conversation, Feedback, Message
from chatapp.deletion import steps
from chatapp.llm import engine
from chatapp.turns import attempts, leases
from chatapp.turns.buffer import ReplyBuffer
from tests.support.app import ChatEngine
from tests.support.queries import recorded

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def owner(client):
    user = people.ensure("ada")
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {keys.create(user)}"
    client.get("/api/session")  # a key's first use is written down
    return user


@pytest.fixture
def counting(monkeypatch):
    queries = recorded(monkeypatch)

    @contextmanager
    def count(into):
        before = len(queries)
        yield
        into.append(len(queries) - before)

    return count


def chat_of(owner, length):
    conversation = Conversation.objects.create(owner=owner, title_is_final=True)
    ids = [uuid4() for _ in range(length)]
    Message.objects.bulk_create(
        Message(
            id=ids[depth],
            conversation=conversation,
            parent_id=ids[depth - 1] if depth else None,
            depth=depth,
            role=("user", "assistant")[depth % 2],
            content=f"Message {depth}",
        )
        for depth in range(length)
    )
    Feedback.objects.bulk_create(Feedback(message_id=key, rating="up") for key in ids[1::2])
    Conversation.objects.filter(id=conversation.id).update(leaf=ids[-1])
    return f"/api/conversations/{conversation.id}"


def test_opening_a_chat_takes_as_many_queries_at_any_length(client, owner, counting):
    counts = []
    for length in (2, 60, 2000):
        path = chat_of(owner, length)
        with counting(counts):
            assert len(client.get(path).json()["messages"]) == min(length, 50)
    assert counts == [7, 7, 7]


def test_a_turn_takes_no_more_queries_in_a_longer_chat(client, owner, counting, settings):
    sending, writing = [], []
    with ChatEngine(context=1024) as scripted:
        settings.CONFIG = replace(settings.CONFIG, engine_url=scripted.url)
        for length in (400, 2000):
            path = chat_of(owner, length)
            with counting(sending):
                client.post(f"{path}/messages", {"content": "Hi"}, content_type="application/json")
            with counting(writing):
                (claim,) = leases.claim_due(())
                buffer = ReplyBuffer(claim.progress)
                engine.run(lambda _, c=claim, d=buffer: attempts.write_reply(c.turn, d))
                leases.save([leases.Change(claim, claim.progress, buffer.progress)])
            assert client.get(path).json()["messages"][-1]["content"] == scripted.default
    # A person's first turn also creates their meters.
    assert sending[1] <= sending[0]
    assert writing[1] <= writing[0]


def test_pages_lead_to_the_first_of_two_thousand_messages_and_all_can_be_deleted(client, owner):
    path = chat_of(owner, 2000)
    texts, query = [], {}
    while query.get("before", True):
        page = client.get(path, {"limit": 200} | query).json()
        texts[:0] = [message["content"] for message in page["messages"]]
        query = {"before": page["older"]}
    assert texts == [f"Message {depth}" for depth in range(2000)]
    assert client.delete(path).status_code == 204
    assert client.get(path).status_code == 404
    while steps.take():
        pass
    assert not Message.objects.exists()
