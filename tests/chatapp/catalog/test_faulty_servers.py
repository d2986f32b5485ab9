"""A model's server that refuses, breaks off or stalls, as people and admins see it."""

import json
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from chatapp.catalog.models import Entry
from chatapp.llm import queue
from chatapp.monitoring import failures
from chatapp.monitoring.models import Alert, Failure
from chatapp.plans.models import UsageEvent
from chatapp.turns import attempts, buffer, generation, watchdog
from tests.chatapp.catalog.test_routing import far, far_server, through_api  # noqa: F401
from tests.support.panel import run_jobs
from tests.support.scripted_engine import Call, End, Gate, Raw, Refusal, Reply

NO_QUOTA = Refusal(429, "You exceeded your current quota.", "insufficient_quota")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(attempts, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(generation, "RATE_LIMIT_PAUSES", (0, 0))
    queue.of.cache_clear()


@pytest.fixture
def reasons(monkeypatch):
    """What the person is shown while they wait."""
    shown, update = [], buffer.ReplyBuffer.update

    def spy(self, **changes):
        shown.extend([changes["waiting"].detail] if changes.get("waiting") else [])
        update(self, **changes)

    monkeypatch.setattr(buffer.ReplyBuffer, "update", spy)
    return shown


@pytest.fixture(params=["foreign", "engine"])
def faulty(request, bob, far, model):  # noqa: F811
    """The server of the default model, with the other as `spare`."""
    bob.under(foreign_models="far")
    own = Entry.built_in()
    if request.param == "foreign":
        Entry.objects.filter(name="far").update(is_default=True)
        server, name, entry, spare = far, "far", far.entry, own
    else:
        server, name, entry, spare = model, "scripted", own, far.entry
    server.name, server.spare, server.row = name, spare, Entry.objects.filter(pk=entry.pk)
    return server


def events(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()


def test_a_reply_that_the_server_breaks_off_is_continued_or_fails(bob, faulty):
    faulty.script(Reply("Half ", End("abort")), "and the rest.")
    reply = bob.ask("Name a colour.")
    assert (reply["status"], reply["content"]) == ("complete", "Half and the rest.")

    bob.chat = bob.call("POST", "conversations")["id"]
    faulty.script(Reply("a ", End("error")), Reply("b ", End(None)), Reply("c ", End("melted")))
    reply = bob.ask("Name a river.")
    assert (reply["status"], reply["content"]) == ("failed", "a b c ")
    assert reply["error"].endswith("broke off the reply (melted).")

    bob.chat = bob.call("POST", "conversations")["id"]
    faulty.script("The Nile.")
    assert bob.ask("Name a river.")["content"] == "The Nile."

    faulty.script(Reply("Half ", End("abort")))
    assert through_api(bob, "default").status_code == 503


def test_an_empty_reply_fails(bob, model):
    model.script("", " \n", "<think>Hm.</think>")
    reply = bob.ask("Name a colour.")
    assert (reply["status"], reply["error"]) == (
        "failed",
        "The reply failed after 3 tries. The model gave an empty reply.",
    )


def test_silence_is_no_failure_after_a_tool_at_the_limit_or_on_continue(bob, model):
    model.script(Reply(Call("calculator", {"expression": "6*7"})), "", "It is 42.")
    reply = bob.ask("Work something out.", tool="auto")
    assert (reply["status"], len(reply["tool_calls"]), reply["content"]) == (
        "complete",
        1,
        "It is 42.",
    )

    model.script(Reply(End("length")))
    reply = bob.ask("Think hard.")
    assert (reply["status"], reply["finish_reason"]) == ("complete", "length")

    model.script(Reply("All.", End("length")), "")
    reply = bob.ask("Say it all.")
    bob.call("POST", f"messages/{reply['id']}/continue")
    reply = bob.finished(reply["id"])
    assert (reply["finish_reason"], reply["content"]) == ("stop", "All.")


def test_a_refusal_that_lasts_gives_its_cause_at_once(bob, faulty):
    for refusal, cause in [
        (NO_QUOTA, "has no quota left, which an admin has to mend. You exceeded your current"),
        (Refusal(401, "Expired."), "refused our key"),
        (Raw(b"<h1>Not here</h1>", 404), "does not have the model"),
        (Refusal(429, retry_after=3600), "is limiting requests. Try again in 1 hour."),
    ]:
        faulty.reset()
        faulty.script(refusal)
        reply = bob.ask("Name a colour.")
        assert (reply["status"], len(faulty.requests)) == ("failed", 1)
        assert cause in reply["error"]
    faulty.script(NO_QUOTA)
    answer = through_api(bob, "default")
    assert (answer.status_code, answer["X-Should-Retry"]) == (502, "false")
    assert Failure.objects.filter(model=faulty.name, fallback="").count() == 5


def test_a_rate_limit_is_explained_and_tried_a_few_times(bob, model, reasons):
    model.script(*[Refusal(429, "Slow down.")] * 9)
    reply = bob.ask("Name a colour.")
    assert (reply["status"], len(model.requests)) == ("failed", 3)
    assert reply["error"].endswith("is limiting requests. Try again later. Slow down.")
    assert "The server of scripted is limiting requests. Trying again in 1 second" in reasons


def test_a_queue_that_never_moves_is_left(bob, model, monkeypatch):
    monkeypatch.setattr(queue, "STUCK_SECONDS", 0.5)
    model.script(*[Refusal(429, code="queue_full")] * 9)
    assert "queue has been full" in bob.ask("Name a colour.")["error"]


def test_silence_is_explained_and_bounded(bob, faulty, reasons, monkeypatch):
    monkeypatch.setattr(buffer, "EXPLAIN_AFTER_SECONDS", 0.1)
    faulty.row.update(timeout=2)
    faulty.script(Reply("Begun ", Gate()))
    reply = bob.ask("Name a colour.")
    assert (reply["status"], reply["content"]) == ("failed", "Begun ")
    assert reply["error"] == (
        "The model's server sent nothing for 2 seconds. "
        "If it is only slow, an admin can allow it longer."
    )
    assert f"Waiting for {faulty.name} to go on" in reasons


def test_any_other_wait_ends_too_and_says_what_it_was_for(bob, model, monkeypatch):
    bob.ask("Have the classifier loaded.")
    monkeypatch.setattr(watchdog, "LONGEST_SECONDS", 1)
    model.not_ready = "Downloading big: 43%."
    assert bob.ask("Name a colour.")["error"].endswith(
        "for the model to load. The last news was: Downloading big: 43%."
    )


def test_counts_that_are_null_are_estimated(bob, model):
    choice = {"delta": {"content": "Blue, like the sea."}, "finish_reason": "stop"}
    usage = dict.fromkeys(["prompt_tokens", "completion_tokens", "prompt_tokens_details"])
    model.script(*[Raw(events({"choices": [choice], "usage": usage}))] * 2)
    assert bob.ask("Name a colour.")["status"] == "complete"
    assert through_api(bob, "default").json()["usage"]["total_tokens"] == 9
    run_jobs("plans.record_usage")
    assert UsageEvent.objects.filter(prompt_tokens__gt=0, completion_tokens__gt=0).count() == 2


def test_what_a_fallback_covers_is_counted_shown_and_alerted(root, bob, faulty):
    faulty.row.update(fallback=faulty.spare)
    for trouble in (Refusal(404), NO_QUOTA):
        faulty.script(trouble)
        assert bob.ask("Name a colour.")["trace"]["stand_in"] == "fallback"
    faulty.script(Reply("Lost ", End("abort")))
    answer = through_api(bob, "default").json()
    assert "Lost" not in answer["choices"][0]["message"]["content"]

    spare = answer["model"]
    alert = f"The server of {faulty.name} broke off a reply. {spare} is answering in its place."
    assert [each.text for each in Alert.objects.all()] == [alert]
    assert alert in (dashboard := root.read("dashboard/"))
    assert "3, of which 3 went to a fallback" in dashboard
    assert "It failed 3 times in the last 24 hours" in root.read("models/")
    labels = f'cause="has no quota left",fallback="{spare}",model="{faulty.name}",window="5m"'
    assert f"hearth_model_failures{{{labels}}} 1.0" in root.client.get("/metrics").text

    run_jobs("plans.record_usage")
    Failure.objects.update(at=F("at") - timedelta(minutes=6))
    failures.end_alerts()
    assert Alert.objects.get().ended_at is None
    assert bob.ask("And another.")["model"] == faulty.name
    run_jobs("plans.record_usage")
    failures.end_alerts()
    assert Alert.objects.get().ended_at <= timezone.now()


def test_an_engine_that_refuses_everything_is_covered_too(bob, far, model, monkeypatch):  # noqa: F811
    bob.under(foreign_models="far")
    Entry.objects.filter(pk=Entry.built_in().pk).update(fallback=far.entry)
    monkeypatch.setattr(model, "key", "a new one")
    assert (
        bob.ask("Name a colour.")["model"] == through_api(bob, "default").json()["model"] == "far"
    )
    counted = Failure.objects.values_list("model", "cause", "fallback")
    assert list(counted) == [("scripted", "refused our key", "far")] * 2
