from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.answers.models import CacheSettings, Candidate
from chatapp.conversations.models import Message
from chatapp.deletion import accounts
from tests.chatapp.answers.asking import QUESTION, REWORDED, is_hit, opens
from tests.chatapp.policies.people import Person
from tests.support.scripted_engine import Reply

LONG = "Open the settings and choose a new one. " * 30


def test_a_rewording_gets_the_earlier_reply_without_the_engine_and_a_near_miss_does_not(bob, model):
    model.script(Reply(LONG))
    first = opens(bob)
    again = opens(bob, REWORDED)
    assert (is_hit(first), is_hit(again), len(model.turns)) == (False, True, 1)
    assert (again["content"], again["status"], again["model"]) == (LONG, "complete", first["model"])
    assert again["trace"]["first_token_ms"] > 0
    assert not is_hit(opens(bob, "How do I reset my router?"))


def test_a_fresh_answer_takes_the_place_of_the_cached_one(bob, model):
    model.script(Reply("Old."), Reply("New."))
    opens(bob)
    fresh = bob.again(opens(bob, REWORDED))
    assert (fresh["content"], is_hit(fresh)) == ("New.", False)
    assert opens(bob)["content"] == "New."


def test_an_edited_question_is_answered_afresh(bob):
    opens(bob)
    assert not is_hit(bob.ask(REWORDED, parent_id=None))


def test_answers_stay_within_their_scope(bob):
    opens(bob)
    assert not is_hit(opens(Person("eve")))
    assert not is_hit(opens(bob, temperature=1.5))
    bob.call("PATCH", "preferences", instructions="Answer like a sailor.")
    assert not is_hit(opens(bob))
    bob.call("PATCH", "preferences", instructions="")
    assert is_hit(opens(bob))
    Message.objects.update(model="since replaced")
    assert not is_hit(opens(bob))
    bob.under(system_prompt="Be brief.")
    assert not is_hit(opens(bob))


def test_history_and_memories_keep_a_turn_out_of_the_cache(bob):
    opens(bob, "Name a river in Spain.")
    bob.ask(QUESTION)
    memory = bob.call("POST", "memories", text="My account is at the bank.")
    opens(bob)
    assert not is_hit(opens(bob, "Name a river in Spain."))
    bob.call("DELETE", f"memories/{memory['id']}")
    assert not is_hit(opens(bob))
    assert not is_hit(bob.ask(QUESTION))


def test_a_temporary_chat_neither_writes_nor_reads(bob):
    bob.temporary(QUESTION)
    assert not Candidate.objects.exists()
    opens(bob)
    assert not bob.temporary(QUESTION)[1].trace.from_cache


@pytest.mark.parametrize(
    "spoil",
    [
        lambda bob, _: bob.call("DELETE", f"conversations/{bob.chat}"),
        lambda bob, reply: bob.call("PUT", f"messages/{reply}/feedback", rating="down", comment=""),
        lambda bob, reply: bob.call("POST", f"messages/{reply}/report"),
        lambda bob, reply: bob.finished(bob.call("POST", f"messages/{reply}/continue")["id"]),
        lambda *_: Message.objects.update(finish_reason="length"),
        lambda *_: Candidate.objects.update(created_at=timezone.now() - timedelta(hours=25)),
        lambda *_: CacheSettings.objects.create(pk=1, lifetime_hours=0),
    ],
    ids=["deleted", "disliked", "reported", "continued", "cut short", "old", "switched off"],
)
def test_a_reply_stops_being_given_again(bob, spoil):
    spoil(bob, opens(bob)["id"])
    assert not is_hit(opens(bob))


def test_nothing_outlives_the_account(bob):
    opens(bob)
    assert Candidate.objects.exists()
    accounts.remove(bob.user)
    assert not Candidate.objects.exists()


def test_a_question_that_differs_only_in_a_capital_is_answered_afresh(bob):
    opens(bob, "Convert 10 mW to watts")
    assert not is_hit(opens(bob, "Convert 10 MW to watts"))
    assert is_hit(opens(bob, "convert 10 mW to watts."))
