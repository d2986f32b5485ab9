from uuid import uuid4

from tests.chatapp.stacks import on_both


def switch(person, chat, message_id):
    shown = person.call("POST", f"conversations/{chat}/branch", message_id=message_id)
    return [message["content"] for message in shown["messages"]]


@on_both
def test_editing_the_second_of_four_turns_keeps_both_branches_whole(ada, scripted, chat):
    scripted.script("a1", "a2", "a3", "a4", "b2")
    replies = [ada.ask(chat, f"q{number}") for number in (1, 2, 3, 4)]
    edited = ada.ask(chat, "edited", parent_id=replies[0]["id"])

    assert [message["content"] for message in scripted.turns[-1]["messages"]] == [
        "q1",
        "a1",
        "edited",
    ]
    assert ada.thread(chat) == ["q1", "a1", "edited", "b2"]
    old, new = ada.message(edited["parent_id"])["sibling_ids"]
    assert (old, new) == (replies[1]["parent_id"], edited["parent_id"])
    assert switch(ada, chat, old) == ["q1", "a1", "q2", "a2", "q3", "a3", "q4", "a4"]
    assert ada.thread(chat)[-1] == "a4"
    assert switch(ada, chat, new) == ["q1", "a1", "edited", "b2"]


def test_a_null_parent_edits_the_first_message(ada, scripted, chat):
    first = ada.ask(chat, "first")
    second = ada.ask(chat, "second", parent_id=None)
    assert ada.thread(chat) == ["second", scripted.default]
    roots = [first["parent_id"], second["parent_id"]]
    assert ada.message(second["parent_id"])["sibling_ids"] == roots


def test_a_parent_from_another_conversation_is_refused(ada, chat):
    elsewhere = ada.ask(ada.new_chat(), "Hello")["id"]
    body = {"content": "x", "parent_id": elsewhere}
    assert ada.post(f"api/conversations/{chat}/messages", json=body).status_code == 404


def test_regenerating_adds_a_sibling_with_a_new_seed(ada, scripted, chat):
    scripted.script("old", "new")
    old = ada.ask(chat, "Hello")
    chosen = str(uuid4())
    for _ in range(2):
        ada.call("POST", f"messages/{old['id']}/regenerate", id=chosen, temperature=1.5)
    assert ada.finished(chosen)["sibling_ids"] == [old["id"], chosen]
    assert ada.thread(chat) == ["Hello", "new"]
    first, second = scripted.turns
    assert (second["messages"], second["temperature"]) == (first["messages"], 1.5)
    assert second["seed"] != first["seed"]
    assert ada.post(f"api/messages/{old['parent_id']}/regenerate").status_code == 400
