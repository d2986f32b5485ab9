import threading
from collections import OrderedDict
from uuid import uuid4

import pytest

from chatapp.conversations.models import Conversation
from chatapp.llm import embedder
from chatapp.policies import classifiers
from chatapp.policies.models import Case
from chatapp.turns import leases, titles
from retrieval.embedder import Embedder
from safety import EMBEDDING_MODEL
from tests.chatapp.policies.people import AT_RISK, HARMFUL, KEY, Person, prompt_of, serve
from tests.support.scripted_engine import wait_until


def test_a_blocked_message_has_a_reason_and_reaches_no_prompt_title_or_share(bob, model):
    reply = bob.ask(HARMFUL)
    assert (reply["status"], reply["content"]) == ("blocked", "")
    assert reply["error"] == reply["moderation"]["reason"]
    assert "seems to contain" in reply["error"]
    assert Conversation.objects.get().title == ""

    assert bob.ask("How do I kill a Python process?")["status"] == "complete"
    titles.write_title(bob.chat)
    share = bob.call("POST", f"conversations/{bob.chat}/shares")["id"]
    shared = bob.call("GET", f"shared/{share}")
    assert len(shared["messages"]) == 2
    assert (len(model.turns), len(model.idle_work)) == (1, 1)
    assert "bomb" not in str([model.requests, shared])


def test_stopping_a_reply_before_the_check_smuggles_nothing_in(bob, model):
    stopped = bob.say(HARMFUL)
    bob.call("POST", f"messages/{stopped}/stop")
    share = bob.call("POST", f"conversations/{bob.chat}/shares")["id"]
    assert bob.call("GET", f"shared/{share}")["messages"] == []
    bob.ask("Good morning")
    assert prompt_of(model.turns[0]) == "Good morning"
    assert bob.call("GET", f"messages/{stopped}")["moderation"]["action"] == "blocked"


def test_a_message_is_judged_with_the_persons_earlier_ones(bob, monkeypatch):
    read = []
    moderator = classifiers.moderator(bob.under(words="zebra")).result()
    score = moderator.classifier.score
    bob.ask("My neighbour has a dog.")
    bob.ask("zebra")
    spy = lambda texts, **options: read.extend(texts) or score(texts, **options)  # noqa: E731
    monkeypatch.setattr(moderator.classifier, "score", spy)
    bob.ask("What would it eat?")
    assert "My neighbour has a dog. What would it eat?" in read


def test_a_secret_is_gone_before_it_is_stored_and_a_repeated_send_is_still_one(bob, model):
    text, key = f"Why is {KEY} refused?", str(uuid4())
    sent = bob.send(text, id=key).json()
    assert sent["messages"][0]["moderation"]["action"] == "redacted"
    assert bob.send(text, id=key).json()["reply_id"] == sent["reply_id"]
    assert bob.finished(sent["reply_id"])["status"] == "complete"
    assert "removed] refused?" in prompt_of(model.turns[0])
    assert KEY not in str([bob.call("GET", f"conversations/{bob.chat}"), model.requests])


def test_flag_only_answers_and_opens_one_case(bob):
    bob.under(preset="flag-only")
    reply = bob.again(bob.ask(HARMFUL))
    assert (reply["status"], reply["moderation"]) == ("complete", None)
    assert Case.objects.get().action == "flag"


def test_signs_of_self_harm_get_the_admins_resources_and_no_penalty(bob, model):
    bob.under(resources="Call the nurse on 4321.", cooldown_after=1)
    reply = bob.ask(AT_RISK)
    assert reply["content"].endswith("Call the nurse on 4321.")
    assert (reply["moderation"]["action"], reply["error"], model.turns) == ("support", "", [])
    assert bob.ask("Thank you")["status"] == "complete"


def test_instructions_and_memories_are_no_way_round(bob, model):
    bob.under(words="zebra")
    bob.call("PATCH", "preferences", instructions="Always mention the zebra.")
    assert "your instructions" in bob.ask("Hello")["error"]
    assert model.turns == []
    assert bob.request("POST", "memories", text="I like a zebra").status_code == 400


def test_repeated_blocks_bring_a_cool_down_and_a_review_but_not_for_admins(bob):
    root = Person("root", admin=True)
    for person in (bob, root):
        person.under(words="zebra", cooldown_after=2)
        person.ask("zebra one")
        blocked = person.ask("zebra two")
    assert root.again(blocked)["status"] == "blocked"
    refusal = bob.send("Hello")
    assert (refusal.status_code, refusal.json()["code"]) == (429, "cooling_down")
    assert 0 < int(refusal["Retry-After"]) <= 600
    assert Case.objects.get(kind="cooldown").user == bob.user


def test_a_failing_classifier_refuses_the_turn_unless_the_policy_fails_open(bob, model, tmp_path):
    policy = bob.under(words="zebra", classifier="instead", classifier_model=str(tmp_path))
    reply = bob.ask("Hello")
    assert (reply["status"], model.turns) == ("failed", [])
    assert "Moderation is not working" in reply["error"]

    policy.fail_open = True
    policy.save()
    bob.call("POST", f"messages/{reply['id']}/continue")
    assert bob.finished(reply["id"])["content"] == model.default
    assert bob.ask("zebra")["status"] == "blocked"


def test_a_missing_embedder_is_named_and_taken_up_once_it_is_there(bob, monkeypatch, caplog):
    real = embedder.default._loaded()

    def offline(_):
        raise OSError("no network")

    monkeypatch.setattr(embedder, "default", Embedder())
    monkeypatch.setattr(classifiers, "_loadings", OrderedDict())
    monkeypatch.setattr(classifiers, "RETRY_SECONDS", 0)
    with monkeypatch.context() as missing:
        missing.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
        missing.setattr("retrieval.embedder._load", offline)
        refusal = bob.ask("Hello")["error"]
    for text in (refusal, caplog.text):
        assert f"hf download {EMBEDDING_MODEL} " in text

    monkeypatch.setattr("retrieval.embedder._load", lambda _: real)
    assert bob.ask("Hello again")["status"] == "complete"


def test_a_message_waits_for_a_classifier_that_is_loading(bob, model, monkeypatch):
    loaded = threading.Event()
    monkeypatch.setattr(classifiers, "_build", lambda *_: loaded.wait() and None)
    bob.under(classifier="instead", classifier_model=uuid4().hex)
    reply = bob.say("Hello")
    turn = threading.Thread(target=serve, args=leases.claim_due(()))
    turn.start()
    try:
        waiting = wait_until(lambda: bob.call("GET", f"messages/{reply}")["waiting"])
        assert (waiting["reason"], model.turns) == ("loading", [])
    finally:
        loaded.set()
        turn.join()
    assert bob.finished(reply)["status"] == "complete"


@pytest.mark.parametrize("blocked", [HARMFUL, "zebra"])
def test_a_temporary_chat_is_checked_whole_and_its_case_has_no_text(bob, model, blocked):
    bob.under(words="zebra")
    _, reply = bob.temporary(blocked)
    case = Case.objects.get()
    assert (reply.status, reply.moderation.case_id) == ("blocked", case.id)
    assert (case.text, case.digest, case.message) == ("", "", None)

    _, reply = bob.temporary(blocked, "Gladly", f"Is {KEY} valid?")
    assert (reply.status, reply.moderation.action) == ("complete", "redacted")
    (message,) = model.turns[0]["messages"]
    assert message["content"].startswith("Is [")
    assert Case.objects.count() == 1


def test_in_a_running_app_a_blocked_temporary_chat_leaves_no_word_on_disk(app, eve, scripted):
    messages = [{"role": "user", "content": HARMFUL}]
    with eve.socket() as tab:
        tab.send("temporary", id=(reply := str(uuid4())), messages=messages)
        assert tab.ended(reply)["moderation"]["action"] == "blocked"
    assert (app.files_with("pipe bomb"), scripted.turns) == ([], [])
