"""The process that stores a message begins its turn, with what it has read by then."""

from uuid import UUID

import pytest

from chatapp.conversations.values import ReplySettings
from chatapp.turns import actions, chat_state, leases, runner
from tests.chatapp.policies.people import HARMFUL, bob, model, prompt_of, serve, server  # noqa: F401


@pytest.fixture
def started(monkeypatch):
    claims = []
    monkeypatch.setattr(runner, "is_running", lambda: True)
    monkeypatch.setattr(runner, "start", claims.append)
    return claims


def test_nobody_else_claims_it_and_the_next_message_waits(bob, started):  # noqa: F811
    first, second = bob.say("Good morning"), bob.say("And good night")
    assert [str(claim.reply_id) for claim in started] == [first]
    assert leases.claim_due(()) == []
    serve(*started)
    assert bob.finished(second)["status"] == "complete"


def test_an_earlier_message_that_was_never_checked_is_checked_now(bob, model, started):  # noqa: F811
    bob.call("POST", f"messages/{bob.say(HARMFUL)}/stop")
    reply_id = bob.say("Good morning")
    serve(started[1])
    assert bob.call("GET", f"messages/{reply_id}")["status"] == "complete"
    assert "pipe bomb" not in prompt_of(model.turns[-1])


def test_what_was_read_before_the_chat_moved_is_not_used(bob, started):  # noqa: F811
    chat, asked = UUID(bob.chat), ReplySettings()
    stale = chat_state.preview(bob.user, chat, asked)
    bob.call("POST", f"messages/{bob.say('Good morning')}/stop")
    late = actions.send(bob.user, chat, "Good night", asked, preview=stale)
    assert len(started) == 1
    assert [claim.reply_id for claim in leases.claim_due(())] == [late.reply.id]
