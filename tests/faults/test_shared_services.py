"""Two installations' processes on one PostgreSQL and one Redis."""

import signal
from types import SimpleNamespace

import pytest
from redis import Redis as RedisClient

from tests.support.app import App, ChatEngine
from tests.support.console import MIGRATE
from tests.support.scripted_engine import Gate, Reply, wait_until
from tests.support.services import Redis, postgresql


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Redis() as redis, postgresql() as database_url, ChatEngine() as engine:
        shared = {"redis_url": redis.url, "database_url": database_url, "engine_url": engine.url}
        shared["secret_key"] = "the same for both " * 4
        apps = [App(tmp_path_factory.mktemp("shared"), **shared) for _ in range(2)]
        try:
            for app in apps:  # They race to migrate.
                app.console.begin(MIGRATE)
            for app in apps:
                app.console.result()
                app.console.switch_classifier_off()
                app.launch()
            for app in apps:
                app.wait_for()
            here = apps[0].api("ada")
            there = apps[1].client(headers=here.headers)
            yield SimpleNamespace(apps=apps, redis=redis, engine=engine, here=here, there=there)
        finally:
            for app in apps:
                app.stop()


@pytest.fixture(autouse=True)
def fresh_script(site):
    site.engine.reset()


def title(person, chat):
    return person.call("GET", f"conversations/{chat}")["title"]


def test_a_reply_is_followed_and_stopped_from_either_process(site):
    for sender, stopper in [(site.here, site.there), (site.there, site.here)]:
        site.engine.reset()
        site.engine.script(Reply("One ", gate := Gate(), "two ", Gate(), "never"))
        with stopper.socket() as tab:
            reply = sender.say(sender.new_chat(), "Count")
            tab.watch(reply)
            tab.wait_for_text(reply, bool)
            gate.open()
            tab.wait_for_text(reply, lambda text: text == "One two ")
            stopper.call("POST", f"messages/{reply}/stop")
            assert tab.ended(reply)["status"] == "stopped"
            # Unlike text, this has no way to the other process but Redis.
            sender.call("DELETE", f"conversations/{sender.new_chat()}")
            tab.next("conversation_deleted")
        wait_until(lambda: site.engine.disconnects, "the engine's work to end")


def test_limits_hold_across_both_processes(site):
    console = site.apps[0].console
    single, paced = console.member(concurrent_replies=1), console.member(requests_per_minute=3)
    console.switch_classifier_off()
    # So that the minute does not end during the test.
    paced.ask(paced.new_chat(), "Hello")
    console.run("Meter.objects.update(minute_ends_at='2999-01-01T00:00Z')")

    def status(person, app):
        client = app.client(headers=person.headers)
        path = f"api/conversations/{client.new_chat()}/messages"
        sent = client.post(path, json={"content": "Again"})
        if sent.is_success:
            client.finished(sent.json()["reply_id"])
        return sent.status_code

    site.engine.script(Reply("One ", gate := Gate()))
    reply = single.say(single.new_chat(), "Count")
    gate.wait_reached()
    assert status(single, site.apps[1]) == 429
    gate.open()
    single.finished(reply)
    wait_until(lambda: status(single, site.apps[1]) == 200, "the slot to be free", pause=0.2)
    assert [status(paced, app) for app in site.apps * 2] == [200, 200, 429, 429]


def test_a_prompts_length_is_shared_through_redis_and_its_text_is_not(site):
    with RedisClient.from_url(site.redis.url) as store:
        before = set(store.keys("prompt:*"))
        reply = site.here.ask(site.here.new_chat(), "Tell me of newts")
        counted = {key: store.get(key) for key in set(store.keys("prompt:*")) - before}
        assert str(reply["trace"]["prompt_tokens"]).encode() in counted.values()
        assert "newts" not in str(counted)
        store.mset(dict.fromkeys(counted, 77))
    # A reply that is under way shows the app's own count, until the engine gives its figure.
    site.engine.script(Reply("One ", Gate()))
    again = site.there.call("POST", f"messages/{reply['id']}/regenerate")["id"]
    under_way = site.there.message_when(again, lambda message: message["content"])
    site.there.call("POST", f"messages/{again}/stop")
    assert under_way["trace"]["prompt_tokens"] == 77
    wait_until(lambda: site.engine.disconnects, "the engine's work to end")


def test_a_job_outlives_its_killed_worker(site):
    gate = Gate()
    site.engine.background = lambda body: Reply(gate, "On otters") if "otters" in str(body) else ""
    chat = site.here.new_chat()
    site.here.ask(chat, "Tell me of otters")
    gate.wait_reached()
    for app in site.apps:
        app.child("worker").kill()
    wait_until(lambda: site.engine.disconnects, "the worker's request to end")
    gate.open()
    # As if the ten seconds of its lease had passed.
    site.apps[0].console.run("Job.objects.exclude(lease=None).update(due_at='2000-01-01T00:00Z')")
    wait_until(lambda: title(site.here, chat) == "On otters", "the job to run again", pause=0.2)


def test_chat_goes_on_without_redis_and_jobs_catch_up_afterwards(site):
    site.engine.background = "On herons"
    site.redis.kill()
    chat = site.here.new_chat()
    with site.there.socket() as tab:
        reply = site.here.say(chat, "Tell me of herons")
        tab.watch(reply)
        assert tab.ended(reply)["content"] == site.engine.default
    assert title(site.here, chat) == "Tell me of herons"
    site.redis.start()
    wait_until(lambda: title(site.here, chat) == "On herons", "the waiting job", pause=0.2)


def test_when_a_web_process_is_killed_the_other_finishes_its_reply(site):
    site.engine.script(Reply("One ", gate := Gate(), "never"), Reply("two"))
    webs = [app.child("web") for app in site.apps]
    supervisor = site.apps[0].process
    supervisor.send_signal(signal.SIGSTOP)  # or it would start a new one
    webs[1].suspend()  # so that the first takes the turn
    try:
        reply = site.here.say(site.here.new_chat(), "Count")
        gate.wait_reached()
        site.here.message_when(reply, lambda message: message["content"] == "One ")
        webs[0].kill()
        webs[1].resume()
        ended = site.there.finished(reply)
    finally:
        webs[1].resume()
        supervisor.send_signal(signal.SIGCONT)
    assert (ended["status"], ended["content"]) == ("complete", "One two")
