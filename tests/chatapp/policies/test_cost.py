"""What one turn costs, in readings by the embedder and in queries."""

import asyncio
import threading
from uuid import UUID, uuid4

import pytest

from chatapp.base import background
from chatapp.base.database import query
from chatapp.llm import embedder, engine
from chatapp.plans import usage
from chatapp.policies.models import Policy
from chatapp.turns import early_moderation, leases, runner
from chatapp.web.api import schemas, sending
from tests.chatapp.policies.people import HARMFUL, serve
from tests.support.queries import recorded
from tests.support.scripted_engine import DEADLINE

QUESTION = "Where did I say that my sister lives?"


@pytest.fixture
def embedded_texts(bob, monkeypatch):
    bob.ask("Good morning")  # loads the model
    texts, encode = [], embedder.default._encode
    monkeypatch.setattr(
        embedder.default, "_encode", lambda batch: texts.extend(batch) or encode(batch)
    )
    return texts


@pytest.fixture
def as_a_web_process(bob, monkeypatch):
    """Sends a message, and takes its turn once its early check is done and `meanwhile` has run."""
    monkeypatch.setattr(early_moderation, "_KEPT_SECONDS", 600)
    monkeypatch.setattr(early_moderation, "_begun", {})

    def ask(content, meanwhile):
        async def main(_):
            with monkeypatch.context() as patch:
                patch.setattr(background, "_loop", asyncio.get_running_loop())
                new = schemas.NewMessage(content=content)
                sent = await sending.send(bob.user, UUID(bob.chat), new)
                await early_moderation._begun[bob.user.pk].reading
                await query(meanwhile)
                await runner._serve(*await query(leases.claim_due, ()))
            return sent.reply_id

        return bob.call("GET", f"messages/{engine.run(main)}")

    return ask


def test_a_message_is_embedded_once_and_before_its_turn(embedded_texts, as_a_web_process):
    before_the_turn = []
    reply = as_a_web_process(QUESTION, lambda: before_the_turn.extend(embedded_texts))
    embedder.default.submit_cached(
        QUESTION
    ).result()  # as recall and the search of files ask for it
    assert reply["status"] == "complete"
    assert (before_the_turn.count(QUESTION), embedded_texts.count(QUESTION)) == (1, 1)


def test_a_early_check_under_another_policy_does_not_count(bob, as_a_web_process):
    policy = bob.under(preset="flag-only")
    tighten = Policy.objects.filter(pk=policy.pk).update
    assert as_a_web_process(HARMFUL, lambda: tighten(preset="strict"))["status"] == "blocked"


def test_a_turn_reads_no_more_in_a_longer_chat(bob, monkeypatch):
    queries = recorded(monkeypatch)
    # A turn's accounting goes on beside its last save, and may end after it.
    settle, settled = usage.settle, threading.Semaphore(0)
    monkeypatch.setattr(usage, "settle", lambda *figures: (settle(*figures), settled.release()))
    counts = []
    for number in range(8):
        queries.clear()
        bob.ask(f"Tell me about the number {number}")
        assert settled.acquire(timeout=DEADLINE)
        counts.append(sum(sql.lstrip().startswith(("SELECT", "WITH")) for sql in queries))
    assert counts[-1] == counts[1] < 90


@pytest.mark.parametrize(("earlier_turns", "most"), [(0, 24), (3, 20)])
def test_few_queries_come_between_a_message_and_its_engine(bob, monkeypatch, earlier_turns, most):
    """Reads and writes, from the key's check on. An opening message also asks the answer cache."""
    bob.ask("Good morning")  # makes the person's meter, and notes the key's use
    bob.chat = bob.call("POST", "conversations")["id"]
    for number in range(earlier_turns):
        bob.ask(f"Tell me about the number {number}")
    queries, claims, before = recorded(monkeypatch), [], []
    monkeypatch.setattr(runner, "is_running", lambda: True)
    monkeypatch.setattr(runner, "start", claims.append)
    stream = engine.chat_stream
    monkeypatch.setattr(engine, "chat_stream", lambda *a: before.extend(queries) or stream(*a))

    reply_id = bob.say(QUESTION, id=str(uuid4()))
    serve(*claims)

    assert bob.call("GET", f"messages/{reply_id}")["status"] == "complete"
    counted = [sql for sql in before if not sql.startswith("BEGIN")]
    assert 0 < len(counted) <= most, "\n".join(sql[:90] for sql in counted)
