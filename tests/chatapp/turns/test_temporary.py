from uuid import uuid4

from tests.support.scripted_engine import Break, Gate, Reply, wait_until


def begin(tab, *texts, **fields):
    reply = str(uuid4())
    messages = [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]
    tab.texts[reply] = "" if len(texts) % 2 else texts[-1]
    tab.send("temporary", id=reply, messages=messages, **fields)
    return reply


def test_a_temporary_chat_leaves_nothing_stored_even_when_it_goes_wrong(app, ada, scripted, chat):
    scripted.script(Reply("wombat one ", Break(), "two"))
    with ada.socket() as tab:
        reply = tab.ended(begin(tab, "wombat asks", "wombat answers", "wombat asks again"))
    assert (reply["content"], reply["status"]) == ("wombat one two", "complete")
    assert [turn["cache_spill"] for turn in scripted.turns] == [False, False]
    assert ada.get(f"api/messages/{reply['id']}").status_code == 404

    ada.ask(chat, "numbat is stored, so the search of the files can succeed")
    assert app.files_with("numbat")
    assert app.files_with("wombat") == []
    assert "wombat" not in str(scripted.idle_work)


def test_it_ends_with_its_socket_and_goes_on_from_the_tabs_text(ada, scripted):
    scripted.script(Reply("One🦆 ", gate := Gate(), "two"))
    with ada.socket() as tab:
        seen = tab.wait_for_text(begin(tab, "Count"), bool)
    wait_until(lambda: scripted.disconnects, "the engine's work to end")
    gate.open()
    with ada.socket() as tab:
        assert tab.ended(begin(tab, "Count", seen))["content"] == "One🦆 two"


def test_stop_ends_it(ada, scripted):
    scripted.script(Reply("One ", Gate(), "two"))
    with ada.socket() as tab:
        reply = begin(tab, "Count")
        tab.wait_for_text(reply, bool)
        tab.send("stop", message_id=reply)
        assert tab.ended(reply)["status"] == "stopped"
        wait_until(lambda: scripted.disconnects, "the engine's work to end")


def test_a_paste_that_is_too_long_is_refused(ada):
    with ada.socket() as tab:
        reply = begin(tab, "word " * 9000)
        refusal = tab.next("error")
    assert (refusal["message_id"], refusal["code"]) == (reply, "too_long")
