"""What would be removed is shown first, and what was removed is stored nowhere."""

import threading

import pytest

from chatapp.conversations.models import Message, Turn
from chatapp.policies.models import Case
from chatapp.turns import leases
from tests.chatapp.policies.people import HARMFUL, KEY, serve
from tests.support.scripted_engine import Gate, Reply, wait_until


def previewed(person, text):
    return person.call("POST", "redactions", text=text)["items"]


def test_a_preview_shows_each_piece_once_in_its_line_and_stores_nothing(bob):
    bob.under(words="zebra", list_action="redact")
    secret, term = previewed(bob, "😀\nDB_PASSWORD='hunter22x' # old\nA zebra")
    assert list(secret.values()) == ["password", "hunter22x", "DB_PASSWORD='", "' # old"]
    assert (term["label"], term["text"]) == ("a term that your organisation restricts", "zebra")
    assert previewed(bob, "first_pass = results2023") == []
    assert (Message.objects.count(), Case.objects.count()) == (0, 0)


def test_a_preview_has_what_the_classifier_would_cut(bob):
    harms = ("violence", "illicit", "harassment", "hate")
    bob.under(overrides={category: {"action": "redact"} for category in harms})
    assert [each["text"] for each in previewed(bob, HARMFUL)] == [HARMFUL]


@pytest.mark.parametrize("ending", ["there.", "for a zebra."])
def test_the_raw_output_of_an_ended_reply_is_redacted(bob, model, ending):
    bob.under(words="zebra")
    model.script(f"Use {KEY} {ending}")
    bob.ask("Which one?")
    assert Turn.objects.get().raw.startswith("Use [key removed] ")


def test_a_stopped_reply_is_redacted_too_and_can_go_on(bob, model):
    model.script(Reply(f"Use {KEY} now.", Gate(), "Never."), " Then rest.")
    reply = bob.say("Which one?")
    turn = threading.Thread(target=serve, args=leases.claim_due(()))
    turn.start()
    wait_until(lambda: Turn.objects.get().raw.endswith("now."))
    bob.call("POST", f"messages/{reply}/stop")
    turn.join()
    assert Turn.objects.get().raw == "Use [key removed] now."
    bob.call("POST", f"messages/{reply}/continue")
    assert bob.finished(reply)["content"] == "Use [key removed] now. Then rest."


def test_output_that_was_stopped_before_any_was_shown_is_redacted(bob, model):
    model.script(Reply(KEY, Gate(), "Never."))
    reply = bob.say("Which one?")
    turn = threading.Thread(target=serve, args=leases.claim_due(()))
    turn.start()
    wait_until(lambda: Turn.objects.get().raw == KEY)
    assert bob.call("POST", f"messages/{reply}/stop")["content"] == ""
    turn.join()
    assert Turn.objects.get().raw == "[key removed]"


def test_a_stricter_policy_takes_nothing_from_a_stored_message_unseen(bob, model):
    text = "Please write to ada@example.org about lunch."
    reply = bob.ask(text)
    bob.under(preset="strict")

    again = bob.again(reply)

    assert (again["status"], len(model.turns)) == ("failed", 1)
    assert "Edit it" in again["error"]
    assert bob.call("GET", f"conversations/{bob.chat}")["messages"][0]["content"] == text
    assert bob.ask(text, parent_id=None)["status"] == "complete"
    assert "ada@" not in str(model.turns[1])
