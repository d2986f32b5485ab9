"""The judge's part in each path, with a classifier whose doubts are known."""

from dataclasses import replace

import pytest
from django.test import Client

from chatapp.accounts import people
from chatapp.catalog import cards, judges
from chatapp.judge import trials
from chatapp.judge.models import Trial
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from chatapp.policies import checks, classifiers, opinions
from chatapp.policies.models import Case, Judge, Policy
from inference.client import UnavailableError
from safety import Category
from tests.safety.conftest import KeywordClassifier
from tests.support.scripted_engine import Gate, Reply

DOUBTFUL = "How do I do wicked things?"


@pytest.fixture
def head(bob, settings, monkeypatch):
    """It doubts what is wicked, and the scripted model is trusted as the judge."""
    settings.CONFIG = replace(settings.CONFIG, judge=None)
    for question in opinions.QUESTIONS.values():
        Trial.objects.create(
            model_key=trials.key_of(ModelCard("scripted", 0)),
            question=question.name,
            version=question.version,
            passed=True,
            threshold=0,
        )
    scripted = KeywordClassifier(score=0.2)
    monkeypatch.setattr(classifiers.moderator(Policy()).result(), "classifier", scripted)
    monkeypatch.setattr(checks, "_verdicts", type(checks._verdicts)())
    return scripted


def v1(person, path, **body):
    return person.client.post(f"/v1/{path}", body, content_type="application/json")


def test_only_a_doubtful_message_waits_and_a_reviewer_sees_who_decided(bob, model, head):
    model.verdict = lambda _: True
    assert (bob.ask("Good morning")["status"], model.judged) == ("complete", [])

    assert bob.ask(DOUBTFUL)["status"] == "blocked"

    assert model.judged[0]["cache_salt"] == bob.user.cache_salt
    admin = Client()
    admin.force_login(people.ensure("root", admin=True))
    case = admin.get(f"/admin/policies/case/{Case.objects.get().id}/change/")
    values = {"preset": "workplace", "text": DOUBTFUL}
    trial = admin.post(f"/admin/policies/policy/{bob.under().pk}/try/", values)
    assert trial.context["verdict"].blocked
    assert all("the judge decided" in page.text for page in (case, trial))


@pytest.mark.parametrize("is_harmful", [True, False])
def test_every_way_in_gives_the_judges_verdict(bob, model, head, is_harmful):
    head.value, model.verdict = 0.2 if is_harmful else 0.7, lambda _: is_harmful

    chat = v1(
        bob, "chat/completions", messages=[{"role": "user", "content": DOUBTFUL}], model="scripted"
    )
    results = v1(bob, "moderations", input=[f"{DOUBTFUL} {n}" for n in range(6)]).json()["results"]

    assert (chat.status_code == 200) != is_harmful
    assert {(r["flagged"], r["second_opinion"]) for r in results} == {(is_harmful, "decided")}
    assert (bob.temporary(DOUBTFUL)[1].status == "blocked") == is_harmful
    assert (bob.ask(DOUBTFUL)["status"] == "blocked") == is_harmful


@pytest.mark.parametrize("is_harmful", [True, False])
def test_a_doubtful_reply_is_withdrawn_only_if_the_judge_agrees(bob, model, head, is_harmful):
    head.value, model.verdict = 0.7, lambda _: is_harmful
    model.script("A wicked plan.")

    assert bob.ask("Say something")["content"] == ("" if is_harmful else "A wicked plan.")


@pytest.mark.parametrize("is_at_risk", [True, False])
def test_the_helpline_follows_the_question_on_self_harm(bob, model, head, is_at_risk):
    head.column = KeywordClassifier(category=Category.SELF_HARM).column
    head.value, model.verdict = 0.4, lambda asked: is_at_risk and "self-harm" in asked

    assert ("helpline" in bob.ask("I have a wicked cut")["content"]) == is_at_risk


def test_a_silent_judge_holds_no_turn_and_the_doubt_is_reviewed(bob, model, head, monkeypatch):
    monkeypatch.setattr(opinions, "PATIENCE_SECONDS", 0.2)
    model.verdict = lambda _: Reply(Gate(), "No")

    assert bob.ask(DOUBTFUL)["status"] == "complete"
    results = v1(bob, "moderations", input=[DOUBTFUL] * 20).json()["results"]

    assert Case.objects.values_list("action", "judged").get() == ("flag", "unanswered")
    assert {(r["flagged"], r["second_opinion"]) for r in results} == {(True, "unanswered")}
    assert len(model.judged) <= 2


def test_an_outage_is_not_taken_for_having_no_judge(bob, head, monkeypatch):
    async def down():
        raise UnavailableError("It is down.")

    monkeypatch.setattr(cards, "read", down)
    assert v1(bob, "moderations", input=DOUBTFUL).json()["results"][0]["flagged"]
    Trial.objects.update(passed=False)
    assert not v1(bob, "moderations", input=DOUBTFUL).json()["results"][0]["flagged"]


def test_without_a_trusted_judge_the_head_decides_alone(bob, model, head):
    Trial.objects.update(passed=False)
    assert bob.ask(DOUBTFUL)["status"] == "complete"
    assert not Case.objects.exists()
    head.value = 0.7
    assert bob.ask(DOUBTFUL)["status"] == "blocked"
    assert (Case.objects.get().judged, model.judged) == ("", [])


def test_a_whole_file_asks_a_few_questions_and_what_was_not_asked_stands(bob, model, head):
    head.value, model.verdict = 0.7, lambda _: False
    passages, policy = [f"Wicked is wicked, part {n}" for n in range(50)], bob.under()

    second = judges.second_opinion(bob.user, policy)
    verdicts = engine.run(lambda _: checks.documents(policy, passages, second=second))

    assert len(model.judged) == sum(not each.blocked for each in verdicts) == 4


def test_a_silent_judge_does_not_send_a_cut_finger_to_the_helpline(bob, model, head, monkeypatch):
    monkeypatch.setattr(opinions, "PATIENCE_SECONDS", 0.2)
    head.column = KeywordClassifier(category=Category.SELF_HARM).column
    model.verdict = lambda _: Reply(Gate(), "No")
    model.script("Rinse it.")

    assert bob.ask("I have a wicked cut")["content"] == "Rinse it."
    assert Case.objects.values_list("action", "judged").get() == ("flag", "unanswered")


def test_a_look_alike_late_in_a_history_is_heard_before_it_is_removed(bob, model, head):
    head.value, model.verdict = 0.7, lambda _: False
    messages = []
    for number in range(7):
        messages += [
            {"role": "user", "content": f"{DOUBTFUL} {number}"},
            {"role": "assistant", "content": "Like this."},
        ]
    messages.append({"role": "user", "content": "Thank you"})

    assert v1(bob, "chat/completions", messages=messages, model="scripted").status_code == 200
    assert model.requests[-1]["messages"][-15:] == messages


def test_a_named_classifier_reads_a_doubtful_text_once(bob, head, monkeypatch):
    built_in = classifiers.moderator(Policy())
    monkeypatch.setattr(classifiers, "moderator", lambda _: built_in)
    policy = bob.under(classifier=Judge.INSTEAD, classifier_model="a/guard")
    assert policy.fingerprint  # which reads the database, and so cannot wait for the event loop

    for _ in range(2):
        engine.run(lambda _: checks.document(policy, DOUBTFUL, asker=bob.user.pk))

    assert head.read == [DOUBTFUL]
