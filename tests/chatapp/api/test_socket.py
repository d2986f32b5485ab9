from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from websockets.exceptions import InvalidStatus

from tests.chatapp.stacks import on_both
from tests.support.scripted_engine import Gate, Queued, Reply, wait_until

WORDS = [f"w{number}🦆é " for number in range(120)]


@on_both
def test_a_reload_and_a_second_tab_see_no_gap_and_no_repeat(ada, scripted, chat):
    gate = Gate()
    scripted.script(Reply(*WORDS[:50], gate, *WORDS[50:], delay=0.004))
    with ada.socket() as tab:
        tab.send("send", conversation_id=chat, content="Count")
        reply = tab.next("sent")["reply_id"]
        seen = tab.wait_for_text(reply, lambda text: text == "".join(WORDS[:50]))
    gate.open()
    with ada.socket() as reconnected, ada.socket() as fresh, ada.socket() as reloaded:
        reconnected.watch(reply, seen)
        fresh.watch(reply)
        reloaded.watch(reply, ada.thread(chat)[-1])
        for tab in (reconnected, fresh, reloaded):
            assert tab.ended(reply)["content"] == "".join(WORDS)


@pytest.mark.parametrize(("offset", "expected"), [(2, (1, "🦆b")), (3, (3, "b"))])
def test_offsets_count_utf16_units_and_never_split_a_character(
    ada, scripted, chat, offset, expected
):
    scripted.script("a🦆b")
    reply = ada.ask(chat, "Go")
    with ada.socket() as tab:
        tab.texts[reply["id"]] = "a🦆b".removesuffix(expected[1])
        tab.send("watch", message_id=reply["id"], offset=offset)
        delta = tab.next("delta")
    assert (delta["offset"], delta["text"]) == expected


def test_the_person_sees_why_they_wait(ada, scripted, chat):
    scripted.not_ready = "Loading the model"
    in_queue, reading = Gate(), Gate()
    scripted.script(Reply(Queued(3), in_queue, Queued(0, 1), reading, "Done"))
    with ada.socket() as tab:

        def waiting(reason):
            event = tab.next("waiting", lambda e: e["waiting"] and e["waiting"]["reason"] == reason)
            return event["waiting"]

        reply = ada.say(chat, "One two")
        tab.watch(reply)
        waiting("loading")
        scripted.not_ready = None
        assert waiting("queue")["position"] == 3
        assert ada.message(reply)["waiting"]["position"] == 3
        in_queue.open()
        read = waiting("reading")
        assert (read["position"], read["tokens_read"], read["prompt_tokens"]) == (None, 1, 3)
        reading.open()
        ended = tab.ended(reply)
    assert (ended["waiting"], ended["trace"]["stages"]["loading"] > 0) == (None, True)


def test_stop_on_the_socket_reaches_every_tab(ada, scripted, chat):
    scripted.script(Reply("So far ", Gate(), "never"))
    reply = ada.say(chat, "Go")
    with ada.socket() as first, ada.socket() as second:
        for tab in (first, second):
            tab.watch(reply)
            tab.wait_for_text(reply, lambda text: text == "So far ")
        second.send("stop", message_id=reply)
        assert [tab.ended(reply)["status"] for tab in (first, second)] == ["stopped"] * 2
    wait_until(lambda: scripted.disconnects, "the engine's work to end")


@on_both
def test_the_same_send_twice_is_one_message(ada, scripted, chat):
    message = {"id": str(uuid4()), "content": "Only once"}
    with ThreadPoolExecutor(4) as pool:
        replies = set(pool.map(lambda _: ada.say(chat, **message), range(4)))
    with ada.socket() as tab:
        tab.send("send", conversation_id=chat, **message)
        assert replies == {tab.next("sent")["reply_id"]}
        tab.ended(*replies)
    assert ada.thread(chat) == ["Only once", scripted.default]
    assert len(scripted.turns) == 1
    other_words = ada.post(f"api/conversations/{chat}/messages", json=message | {"content": "New"})
    assert other_words.status_code == 409


def test_other_tabs_hear_of_changes_and_other_people_do_not(ada, eve, chat):
    with ada.socket() as tab, eve.socket() as stranger:
        for socket in (tab, stranger):
            socket.send("ping")
            socket.next("pong")
        ada.call("PATCH", f"conversations/{chat}", title="Renamed")
        tab.next("conversation", lambda event: event["conversation"]["title"] == "Renamed")
        ada.call("DELETE", f"conversations/{chat}")
        assert tab.next("conversation_deleted")["conversation_id"] == chat
        eve.call("DELETE", f"conversations/{(own := eve.new_chat())}")
        assert stranger.next("conversation_deleted")["conversation_id"] == own


def test_a_tab_that_leaves_while_it_is_being_answered_is_no_error(app, ada):
    for _ in range(5):
        with ada.socket() as tab:
            for _ in range(10):
                tab.send("ping")
    with ada.socket() as tab:
        tab.send("ping")
        tab.next("pong")
    assert "closed by an error" not in app.log


@pytest.mark.parametrize("origin", ["http://127.0.0.1:1", "http://127.0.0.1", "null"])
def test_a_page_on_another_port_cannot_open_a_socket(ada, origin):
    with pytest.raises(InvalidStatus, match="403"), ada.socket(origin=origin):
        pass
