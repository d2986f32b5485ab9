import pytest
from django.db import connection

from chatapp.accounts.models import User
from chatapp.history.prompt import PromptMessage
from chatapp.memory import actions
from tests.chatapp.history.chats import Chat, extends, text_of

FACT = "I live in Trondheim."


def send(chat, method, path="", **body):
    return getattr(chat.api, method)(f"/api/memories{path}", body, content_type="application/json")


def save(chat, text=FACT):
    return send(chat, "post", text=text).json()["id"]


def listed(chat):
    return [memory["text"] for memory in chat.api.get("/api/memories").json()["items"]]


def test_save_see_edit_and_delete(chat):
    first, _ = save(chat), save(chat, " Second\0 ")
    assert save(chat) == first
    assert listed(chat) == ["Second", FACT]

    send(chat, "patch", f"/{first}", text="I live in Oslo.")
    assert listed(chat) == ["Second", "I live in Oslo."]
    assert send(chat, "delete", f"/{first}").status_code == 204
    assert listed(chat) == ["Second"]
    send(chat, "delete")
    assert listed(chat) == []


@pytest.mark.parametrize("text", ["", " \0", "x" * 1001, None])
def test_unusable_text_is_refused_by_name(chat, text):
    response = send(chat, "post", text=text)
    assert response.status_code == 400
    assert "text" in response.json()["message"]


def test_a_full_memory_says_so(chat, monkeypatch):
    monkeypatch.setattr(actions, "MAX_MEMORIES", 1)
    save(chat)
    assert "Delete one" in send(chat, "post", text="More").json()["message"]


def test_a_stranger_neither_sees_nor_changes_nor_is_told_a_memory(chat):
    memory_id = save(chat)
    stranger = Chat(User.objects.create(username="stranger"))

    assert listed(stranger) == []
    assert send(stranger, "patch", f"/{memory_id}", text="Mine").status_code == 404
    assert send(stranger, "delete", f"/{memory_id}").status_code == 404
    send(stranger, "delete")
    assert FACT not in text_of(stranger.say("Where do I live?"))
    assert listed(chat) == [FACT]


def test_a_memory_is_in_every_prompt_of_every_chat_but_a_temporary_one(chat):
    save(chat)

    assert all(text_of(prompt).count(FACT) == 1 for prompt in chat.chatter(12, jobs=True))
    assert Chat(chat.user).say("Hello").has_deletables
    assert FACT not in text_of(chat.prompt(unsaved=[PromptMessage("user", "Where do I live?")]))


def test_a_memory_saved_mid_chat_only_adds_to_the_prompt(chat):
    before = chat.say("Hello")
    save(chat)
    after, later = chat.chatter(2)

    assert FACT in after.messages[-1].content
    assert extends(after, before)
    assert extends(later, after)
    assert text_of(later).count(FACT) == 1


def test_switching_off_keeps_memories_out_of_prompts(chat):
    save(chat)
    chat.say("Hello")

    assert send(chat, "patch", enabled=False).json()["enabled"] is False
    assert FACT not in text_of(chat.say("Where do I live?"))
    send(chat, "patch", enabled=True)
    assert FACT in text_of(chat.say("And now?"))


def test_deleting_a_memory_removes_it_from_stored_prompts_and_every_table(chat, engine):
    standing = save(chat)
    chat.chatter(10, jobs=True)
    beside = save(chat, "I sail from Trondheim.")
    assert text_of(chat.say("Hello")).count("Trondheim") == 2
    question = chat.conversation.leaf.parent

    send(chat, "delete", f"/{standing}")
    send(chat, "delete", f"/{beside}")

    assert "Trondheim" not in text_of(chat.prompt(question))
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            assert "Trondheim" not in str(cursor.fetchall()), table
    sent = [request for request in engine.requests if "Trondheim" in str(request["messages"])]
    assert {request["cache_spill"] for request in sent} == {False}


def test_of_more_memories_than_fit_the_one_that_is_asked_about_comes(chat):
    save(chat, "My bicycle lock opens with 9021.")
    for number in range(40):
        actions.save(chat.user, f"Shelf {number} holds some books about gardens.")

    assert "9021" not in text_of(chat.say("Hello"))
    assert "9021" in text_of(chat.say("How does the lock open?"))
