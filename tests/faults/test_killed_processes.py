"""SIGKILL, with the real engine and model."""

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.app import App
from tests.support.scripted_engine import wait_until

# Greedy, so that a reply which resumes can be compared with one that was never interrupted.
STORY = {
    "content": "Write a long story about a lighthouse keeper.",
    "temperature": 0,
    "max_tokens": 200,
}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with App(tmp_path_factory.mktemp("killed"), classifier=False) as running:
        running.console.switch_answer_cache_off()
        yield running


@pytest.fixture(scope="module")
def ada(app):
    return app.api("ada")


@pytest.fixture(scope="module")
def whole(ada):
    reply = ada.ask(ada.new_chat(), **STORY)
    assert (reply["status"], reply["trace"]["completion_tokens"]) == ("complete", 200)
    return reply["content"]


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_reply_goes_on_after_the_engine_is_killed(app, ada, whole):
    engine = app.child("engine")
    with ada.socket() as tab:
        tab.send("send", conversation_id=ada.new_chat(), **STORY)
        reply = tab.next("sent")["reply_id"]
        tab.wait_for_text(reply, bool)
        engine.kill()
        tab.next("waiting", lambda event: (event["waiting"] or {}).get("reason") == "recovering")
        ended = tab.ended(reply)
    assert (ended["status"], ended["content"]) == ("complete", whole)
    assert "The engine was killed" in app.log


def test_a_reply_and_the_message_queued_behind_it_go_on_after_the_web_process_is_killed(
    app, ada, whole
):
    web, engine, chat = app.child("web"), app.child("engine"), ada.new_chat()
    with ada.socket() as tab:
        tab.send("send", conversation_id=chat, **STORY)
        tab.send("send", conversation_id=chat, content="Thank you.", temperature=0, max_tokens=4)
        reply, queued = (tab.next("sent")["reply_id"] for _ in range(2))
        tab.wait_for_text(reply, bool)
        web.kill()
        with pytest.raises(ConnectionClosed):
            tab.ended(reply)
        seen = tab.texts[reply]
    assert len(seen) < len(whole)

    wait_until(lambda: is_gone(web))
    with ada.socket() as tab:  # the port stays open, so this only waits
        tab.watch(reply, seen)
        assert tab.ended(reply)["content"] == whole
    assert ada.finished(queued)["status"] == "complete"
    assert app.child("engine") == engine


def test_the_next_turn_is_served_from_the_cache_but_never_from_a_strangers(app, ada, whole):
    chat = ada.new_chat()
    first = ada.ask(chat, **STORY | {"max_tokens": 60})["trace"]
    second = ada.ask(chat, "Go on.", temperature=0, max_tokens=1)["trace"]
    assert second["cached_tokens"] >= first["prompt_tokens"]
    eve = app.api("eve")
    assert eve.ask(eve.new_chat(), **STORY | {"max_tokens": 1})["trace"]["cached_tokens"] == 0


def test_ctrl_c_and_even_sigkill_leave_no_process_and_lose_no_reply(app, ada, whole):
    key = {"Authorization": ada.headers["Authorization"]}
    reply = ada.say(ada.new_chat(), **STORY)
    ada.message_when(reply, lambda message: message["content"])
    children = psutil.Process(app.process.pid).children(recursive=True)
    app.process.kill()
    app.process.wait()
    wait_until(lambda: all(map(is_gone, children)), "the children to exit")

    app.start()
    assert app.client(headers=key).finished(reply)["content"] == whole
    children = psutil.Process(app.process.pid).children(recursive=True)
    app.stop()
    assert (app.process.returncode, len(children) >= 2) == (0, True)
    assert all(map(is_gone, children))
    assert "Traceback" not in app.log
