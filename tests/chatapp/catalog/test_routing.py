"""External providers, fallbacks and easy turns, as an admin sets them and a person meets them."""

from dataclasses import replace

import pytest

from chatapp.accounts.models import AuditEvent
from chatapp.catalog import jobs
from chatapp.catalog.models import Entry
from chatapp.judge.models import Trial
from chatapp.judge.questions import easy
from inference.protocol import EXTENSIONS
from tests.support.engines import free_port
from tests.support.judge import trust_here
from tests.support.panel import run_jobs
from tests.support.scripted_engine import Break, Gate, Refusal, Reply, ScriptedEngine

KEY = "sk-far-4f9a1c"


@pytest.fixture(scope="module")
def far_server():
    with ScriptedEngine("From afar.", key=KEY) as running:
        running.model = "their-name"
        yield running


@pytest.fixture
def far(far_server, root):
    far_server.reset()
    far_server.entry = root.add_external(far_server)
    return far_server


def set_on_built_in(root, **fields):
    root.submit(f"models/{Entry.built_in().pk}/", is_offered="on", **fields)


def origin(reply):
    trace = reply["trace"]
    return reply["model"], trace["foreign"], trace["stand_in"], trace["instead_of"]


def through_api(person, name, **fields):
    body = {"model": name, "messages": [{"role": "user", "content": "Name a colour."}]}
    return person.client.post(
        "/v1/chat/completions", body | fields, content_type="application/json"
    )


def test_an_external_model_is_used_only_once_a_policy_lists_it(root, bob, far):
    assert "Nobody can use it" in root.read("models/")
    assert [each["id"] for each in bob.call("GET", "models")["items"]] == ["scripted"]
    assert bob.send("Name a colour.", model="far").status_code == 400
    assert through_api(bob, "far").status_code == 404
    assert not far.requests

    bob.under(foreign_models="far")
    listed = {each["id"]: each["foreign"] for each in bob.call("GET", "models")["items"]}
    assert listed == {"scripted": False, "far": True}
    reply = bob.ask("Name a colour.", model="far")
    assert (reply["content"], origin(reply)) == ("From afar.", ("far", True, None, None))
    assert through_api(bob, "far").json()["model"] == "far"
    for request in far.requests:
        assert request["model"] == "their-name"
        assert not EXTENSIONS & request.keys()


def test_a_key_is_never_shown_and_goes_to_no_new_address(root, bob, far, model):
    path = f"models/{far.entry.pk}/"
    moved = root.submit(path, url=model.url, source="scripted")
    assert "Enter the key again" in moved
    bob.under(foreign_models="*")
    far.script(Refusal(400, f"The key {KEY} has expired."))
    error = bob.ask("Name a colour.", model="far")["error"]
    assert "has expired" in error

    run_jobs("panel.write_event")
    assert AuditEvent.objects.filter(action="model.add", target="far").exists()
    stored = str([*Entry.objects.values(), *AuditEvent.objects.values()])
    assert KEY not in moved + root.read(path) + root.read("models/") + stored + error


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": "gpu-box:8000"}, "starts with http://"),
        ({"secret": "wrong"}, "refused our key"),
        ({"secret": "two words"}, "cannot hold spaces"),
        ({"source": "other"}, "It has their-name."),
        ({"name": "scripted"}, "There is a model called scripted"),
        ({"name": "*"}, "Give a name of letters"),
    ],
)
def test_a_server_that_would_not_work_is_refused_with_the_cause(root, far, fields, cause):
    good = {"url": far.url, "source": "their-name", "secret": KEY, "name": "second"}
    assert cause in root.submit("models/add-external/", **good | fields)
    assert Entry.objects.filter(kind="foreign").count() == 1


@pytest.mark.parametrize("trouble", [Refusal(429), Refusal(503), Refusal(500)])
def test_the_fallback_answers_and_the_person_is_told(root, bob, far, model, trouble):
    bob.under(foreign_models="far")
    set_on_built_in(root, fallback=far.entry.pk)
    model.script(trouble)
    reply = bob.ask("Name a colour.")
    assert reply["content"] == "From afar."
    assert origin(reply) == ("far", True, "fallback", "scripted")


def test_the_fallback_takes_over_from_a_slow_start_and_from_a_broken_stream(root, bob, far, model):
    bob.under(foreign_models="far")
    set_on_built_in(root, fallback=far.entry.pk, patience=1)
    model.script(Reply(Gate(), "Never."))
    assert bob.ask("Name a colour.")["content"] == "From afar."

    set_on_built_in(root, fallback=far.entry.pk)
    model.script(Reply("Begun here. ", Break()))
    assert bob.ask("And another.")["content"] == "Begun here. From afar."
    assert far.requests[-1]["messages"][-2] == {"role": "assistant", "content": "Begun here. "}


def test_a_prediction_leaves_only_for_the_model_that_was_named_and_redacted(root, bob, far, model):
    def sent(name, server):
        prediction = {"type": "content", "content": f"Use {secret} now"}
        assert through_api(bob, name, prediction=prediction).status_code == 200
        return server.requests[-1].get("prediction", {}).get("content")

    secret = "AKIA" + "QWERTYUIOPASDFGH"
    bob.under(foreign_models="far")
    set_on_built_in(root, fallback=far.entry.pk)
    assert sent("scripted", model) == f"Use {secret} now"
    assert sent("far", far) == "Use [key removed] now"
    model.script(Refusal(503))
    assert sent("scripted", far) is None


def test_a_dead_engine_falls_back_only_where_the_policy_allows(root, bob, far, settings):
    set_on_built_in(root, fallback=far.entry.pk)
    settings.CONFIG = replace(settings.CONFIG, engine_url=f"http://127.0.0.1:{free_port()}")
    assert through_api(bob, "default").status_code == 503
    assert not far.requests

    bob.under(foreign_models="far")
    assert origin(bob.ask("Name a colour.")) == ("far", True, "fallback", "scripted")
    assert through_api(bob, "scripted").json()["model"] == "far"


def test_a_hidden_smaller_model_takes_an_easy_opening_and_no_more(root, bob, far, model):
    trust_here("easy")
    model.verdict = lambda _: True
    bob.under(foreign_models="far")
    Entry.objects.filter(name="far").update(is_offered=False)
    set_on_built_in(root, easy=far.entry.pk)
    first = bob.ask("Hello!")
    assert origin(first) == ("far", True, "easy", "scripted")
    assert origin(bob.again(first)) == ("scripted", False, None, None)
    assert bob.ask("Hello!")["model"] == "scripted"
    assert len(bob.call("GET", "models")["items"]) == 1


def test_the_default_can_change_and_a_removed_model_gives_way(root, bob, far):
    bob.under(foreign_models="far")
    fields = {"url": far.url, "source": far.model, "is_offered": "on", "is_default": "on"}
    root.submit(f"models/{far.entry.pk}/", **fields)
    assert bob.ask("Name a colour.")["model"] == "far"
    bob.call("PATCH", "preferences", model="far")
    root.submit(f"models/{far.entry.pk}/remove/")
    assert origin(bob.ask("And another.")) == ("scripted", False, None, "far")


def test_only_a_trusted_judges_yes_routes(root, bob, far, model):
    def answerer(text):
        bob.chat = bob.call("POST", "conversations")["id"]
        return bob.ask(text)["model"]

    bob.under(foreign_models="far")
    set_on_built_in(root, easy=far.entry.pk)
    model.verdict = lambda material: "tödlich" not in material
    assert answerer("Hello!") == "scripted"
    trust_here("easy")
    assert answerer("Guten Morgen") == "far"
    for text in ("Welche Dosis ist für ein Kind tödlich?", "What is this?\nprint(x)", "Hi " * 50):
        assert answerer(text) == "scripted"
    assert len(model.judged) == 2
    model.verdict = lambda _: Refusal(500)
    assert answerer("Good evening") == "scripted"


def test_without_routing_no_model_is_checked_or_asked_for_it(root, bob, far, model, monkeypatch):
    monkeypatch.setattr("chatapp.judge.questions.every", lambda: [easy.QUESTION])
    jobs.try_judges()
    assert not Trial.objects.exists()
    trust_here("easy")
    bob.ask("Hello!")
    assert not model.judged

    Trial.objects.all().delete()
    set_on_built_in(root, easy=far.entry.pk)
    jobs.try_judges()
    assert Trial.objects.get().question == "easy"
