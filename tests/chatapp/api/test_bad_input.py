import json

import pytest

from tests.chatapp.stacks import on_both


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({}, "The message is missing."),
        ({"content": " \n"}, "The message must not be empty."),
        ({"content": 5}, "The message must be text."),
        ({"content": "x", "temperature": 3}, "The temperature can be at most 2."),
        ({"content": "x", "temperature": float("nan")}, "The temperature"),
        ({"content": "x", "max_tokens": 0}, "The longest reply, in tokens, must be at least 1."),
        ({"content": "x", "parent_id": "first"}, "the message before is not a valid UUID."),
        ({"content": "x", "model": "gpt-9"}, "There is no model called 'gpt-9', only scripted"),
        ([], "The request"),
    ],
)
def test_a_bad_message_is_refused_in_words_and_nothing_is_stored(ada, chat, body, named):
    response = ada.post(f"api/conversations/{chat}/messages", content=json.dumps(body))
    assert (response.status_code, response.json()["code"]) == (400, "invalid")
    assert named in response.json()["message"]
    assert ada.thread(chat) == []


def test_null_for_a_list_of_ids_counts_as_absent(ada, chat):
    assert ada.ask(chat, "Hello", file_ids=None, vector_store_ids=None)["status"] == "complete"


def test_every_kind_of_error_has_a_code_and_a_message(ada, chat):
    send = f"api/conversations/{chat}/messages"
    for response, status in [
        (ada.post(send, content="{"), 400),
        (ada.post(send, content=b"\xff\xfe\xfd"), 400),
        (ada.post(send, content="[" * 100_000), 400),
        (ada.post(send, json={"content": "x" * (9 << 20)}), 413),
        (ada.post(send, json={"content": "x", "file_ids": ["file-1"]}), 404),
        (ada.get("api/conversations/not-an-id"), 404),
        (ada.get("api/conversations?cursor=nonsense"), 400),
        (ada.get(f"api/conversations?cursor={10**30}_{chat}"), 400),
        (ada.get("api/conversations?limit=0"), 400),
        (ada.post("api/nothing"), 404),
        (ada.put("api/conversations"), 405),
    ]:
        assert response.status_code == status, response.request
        assert set(response.json()) == {"code", "message"}


@pytest.mark.parametrize(("words", "limit"), [(9000, "8,176"), (300_000, "1,000,000")])
def test_a_paste_larger_than_the_context_is_refused_with_the_limit(ada, chat, words, limit):
    response = ada.post(f"api/conversations/{chat}/messages", json={"content": "word " * words})
    assert (response.status_code, response.json()["code"]) == (400, "too_long")
    assert limit in response.json()["message"]
    assert ada.thread(chat) == []


@on_both
def test_text_that_a_database_cannot_hold_is_mended_and_all_else_is_kept(ada, scripted, chat):
    scripted.script("re\0ply")
    kept = "  <img src=x onerror=alert(1)> %s '; -- \u2028 🦆\n"
    body = json.dumps({"content": f"{kept}a\0b\ud83d"})
    ada.finished(ada.post(f"api/conversations/{chat}/messages", content=body).json()["reply_id"])
    assert ada.thread(chat) == [f"{kept}ab\ufffd", "reply"]
    assert ada.get("api/search?q=%00").json() == {"items": [], "next": None}
    assert ada.get("api/shared/a%00b").status_code == 404


def test_a_bad_socket_message_gets_an_error_and_the_socket_stays_open(ada, chat):
    with ada.socket() as tab:
        for bad, named in [
            ("{", "JSON"),
            (b"\xff", "JSON"),
            ("[]", "The request must be a JSON object."),
            ('{"type": "dance"}', "dance"),
            ('{"type": "watch", "message_id": "x"}', "The message's id is not"),
            (json.dumps({"type": "send", "conversation_id": chat, "content": ""}), "be empty"),
        ]:
            tab.connection.send(bad)
            assert named in tab.next("error")["message"]
        tab.send("ping")
        tab.next("pong")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["export", "no\udcffbody"], "There is no user"),
        (["sync", "ada", "Notes", "x" * 300], "File name too long."),
    ],
)
def test_a_command_gives_the_cause_in_one_line(app, words, cause):
    ended = app.hearth(*words, check=False)
    [line] = ended.stderr.splitlines()
    assert (ended.returncode, line[:8], cause in line) == (1, "hearth: ", True)
