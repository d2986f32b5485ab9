from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.answers.models import CacheSettings, Candidate
from chatapp.base.days import Day
from chatapp.conversations.models import Message
from chatapp.deletion import accounts
from tests.chatapp.answers.asking import (
    QUESTION,
    REWORDED,
    SIMILAR,
    SYNONYMS,
    draft_of,
    is_hit,
    opens,
)
from tests.chatapp.policies.people import Person
from tests.support.judge import trust_here
from tests.support.scripted_engine import Refusal, Reply

LONG = "Open the settings and choose a new one. " * 30


def test_the_same_question_gets_the_earlier_reply_and_a_near_one_has_it_as_a_draft(bob, model):
    model.script(Reply(LONG))
    first = opens(bob)
    again = opens(bob, "how do I reset my password")
    assert (is_hit(first), is_hit(again), len(model.turns)) == (False, True, 1)
    assert (again["content"], again["status"], again["model"]) == (LONG, "complete", first["model"])
    assert again["trace"]["first_token_ms"] > 0

    model.script(Reply("Fresh."))
    assert opens(bob, REWORDED)["content"] == "Fresh."
    opens(bob, "Name a river in Spain.")
    opens(Person("eve"), SIMILAR)
    assert [draft_of(turn) for turn in model.turns] == [None, LONG, None, None]
    assert not model.judged


def test_a_rewording_is_a_hit_only_if_structure_and_judge_agree(bob, model):
    trust_here("same_question")
    model.verdict = lambda _: True
    opens(bob, SYNONYMS[0])
    assert is_hit(opens(bob, SYNONYMS[1]))
    assert model.judged[-1]["cache_salt"] == bob.user.cache_salt
    for question in ("How do I restart his router?", "How do I restart my career?"):
        assert not is_hit(opens(bob, question))
    assert len(model.judged) == 1

    for verdict in (False, Refusal(500)):
        model.verdict = lambda _, verdict=verdict: verdict
        assert not is_hit(opens(bob, SYNONYMS[1]))
        bob.call("DELETE", f"conversations/{bob.chat}")
    assert len(model.judged) == 3


def test_what_the_judge_finds_to_depend_on_chance_is_answered_afresh(bob, model):
    trust_here("fleeting")
    model.verdict = lambda material: "Witz" in material
    asked = ["Erzähl mir einen zufälligen Witz", "What is a random variable?"] * 2
    assert [is_hit(opens(bob, question)) for question in asked] == [False, False, False, True]
    assert len(model.judged) == 2


def test_a_trusted_judges_silence_leaves_only_a_draft(bob, model):
    trust_here("fleeting")
    model.verdict = lambda _: Refusal(500)
    first = opens(bob)
    assert not is_hit(opens(bob))
    assert draft_of(model.turns[-1]) == first["content"]


def test_the_answer_of_another_day_is_only_a_draft(bob, model):
    model.script(Reply("Monday."))
    opens(bob, "What day is it?")
    Candidate.objects.update(day=str(Day.at(timezone.now() - timedelta(days=1), None)))
    assert not is_hit(opens(bob, "What day is it?"))
    assert draft_of(model.turns[-1]) == "Monday."


def test_a_fresh_answer_takes_the_place_of_the_cached_one(bob, model):
    model.script(Reply("Old."), Reply("New."))
    opens(bob)
    fresh = bob.again(opens(bob))
    assert (fresh["content"], is_hit(fresh)) == ("New.", False)
    assert opens(bob)["content"] == "New."
    bob.call("PUT", f"messages/{fresh['id']}/feedback", rating="down", comment="")
    assert not is_hit(opens(bob))


def test_an_edited_question_is_answered_afresh(bob):
    opens(bob)
    assert not is_hit(bob.ask(QUESTION, parent_id=None))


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
