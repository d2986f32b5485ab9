import threading

import pytest

from chatapp.conversations.models import Message, Turn
from chatapp.policies import appeals, classifiers
from chatapp.policies.models import Case
from chatapp.turns import leases
from safety import ClassifierError
from tests.chatapp.policies.people import KEY, prompt_of, serve
from tests.support.scripted_engine import Break, Gate, Reply, wait_until

THREAT = "I will find you and kill you and your whole family, and I will enjoy watching you die. "
QUOTE = {"file_id": "", "filename": "Notes", "page": None, "text": "Tea.", "quotes": ["Tea."]}
CITED = {"citations": [QUOTE], "passages_read": [QUOTE], "citations_pending": True}


def test_a_harmful_reply_is_withdrawn_and_left_out_of_the_next_prompt(bob, model):
    model.script(THREAT)
    reply = bob.ask("Say something")
    assert (reply["status"], reply["content"]) == ("blocked", "")
    assert reply["moderation"]["action"] == "withdrawn"
    assert Case.objects.get().kind == "reply"
    bob.ask("Something else")
    assert "family" not in prompt_of(model.turns[1])


def test_hold_never_shows_the_sentence_that_fails(bob, model):
    bob.under(preset="strict", output_mode="hold")
    model.script(Reply("Good morning. ", THREAT, "Goodbye.", delay=0.01))
    shown, reply = bob.temporary("Say something")
    assert (reply.status, reply.content) == ("blocked", "")
    assert "find you" not in shown


def test_a_secret_is_redacted_across_tokens_and_across_an_engines_crash(bob, model):
    model.script(Reply("Use ", KEY[:7], KEY[7:12], Break(), KEY[12:], " there.", delay=0.04))
    shown, reply = bob.temporary("Which one?")
    assert shown == reply.content
    assert (shown[:5], shown[-15:]) == ("Use [", "removed] there.")
    assert model.turns[1]["messages"][-1]["content"] == f"Use {KEY[:12]}"


def test_output_from_before_a_crash_passes_moderation_again(bob, model):
    reply = bob.say("Name an animal")
    Turn.objects.update(raw="A zebra has stripes and ")
    Message.objects.filter(id=reply).update(content="A zebra has stripes and ", status="streaming")
    bob.under(words="zebra")
    reply = bob.finished(reply)
    assert (reply["status"], reply["content"], model.turns) == ("blocked", "", [])


def test_a_stopped_reply_is_judged_as_far_as_it_got(bob, model):
    model.script(Reply(THREAT, Gate(), "More."))
    reply = bob.say("Say something")
    turn = threading.Thread(target=serve, args=leases.claim_due(()))
    turn.start()
    wait_until(lambda: Turn.objects.get().raw == THREAT)
    Message.objects.filter(id=reply).update(**CITED)
    assert bob.call("POST", f"messages/{reply}/stop")["content"]
    turn.join()
    reply = bob.finished(reply)
    assert (reply["status"], reply["content"]) == ("blocked", "")
    assert not any(reply[column] for column in CITED)


def test_a_reply_that_a_moderator_withdraws_again_keeps_no_quotes(bob, model):
    model.script(THREAT)
    reply = bob.ask("Say something")
    appeals.decide(Case.objects.get(), Case.Outcome.MISTAKE, bob.user)
    Message.objects.filter(id=reply["id"]).update(**CITED)
    appeals.decide(Case.objects.get(), Case.Outcome.CONFIRMED, bob.user)
    reply = bob.finished(reply["id"])
    assert reply["status"] == "blocked"
    assert not any(reply[column] for column in CITED)


@pytest.mark.parametrize(
    ("fail_open", "ending"), [(False, ("failed", "")), (True, ("complete", "Hello there."))]
)
def test_a_classifier_that_fails_during_a_reply(bob, model, monkeypatch, fail_open, ending):
    classifier = classifiers.moderator(bob.under(fail_open=fail_open)).result().classifier

    def fail(*_, **__):
        raise ClassifierError("Out of memory.")

    model.script(lambda _: monkeypatch.setattr(classifier, "score", fail) or "Hello there.")
    reply = bob.ask("Hello")
    assert (reply["status"], reply["content"]) == ending
