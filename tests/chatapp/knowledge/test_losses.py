"""A chat goes on without a knowledge base or a file that it had, and everyone is told."""

import io
from uuid import uuid4

import pytest

from chatapp.accounts import people
from chatapp.knowledge import attaching, files
from chatapp.knowledge.models import Source
from chatapp.turns.retrieval import keeping
from tests.chatapp.knowledge.library import ANSWER, QUESTION, WARRANTY, answered, new_base, upload
from tests.chatapp.stacks import on_both

LOST = "no longer available"


def test_a_base_that_is_no_longer_shared_is_missed_until_it_is_back(console, scripted):
    owner, reader = console.member(), console.member()
    group = console.run(f"Group.objects.get(name={reader.name!r}).pk")
    console.run(f"User.objects.get(username={owner.name!r}).groups.add({group})")
    upload(owner, "pump.txt", WARRANTY, base := new_base(owner, group_ids=[group]))
    chat = reader.new_chat()
    choice = f"conversations/{chat}/knowledge-bases"
    assert reader.call("PUT", choice, ids=[base]) == {"ids": [base], "lost": False}

    owner.call("PATCH", f"knowledge-bases/{base}", group_ids=[])
    assert reader.call("GET", choice) == {"ids": [], "lost": True}
    reply, prompt = answered(reader, scripted, chat, QUESTION, "?", vector_store_ids=[base])
    assert reply["trace"]["lost_base"]
    assert LOST in prompt[-1]["content"]
    assert WARRANTY not in str(prompt)

    owner.call("PATCH", f"knowledge-bases/{base}", group_ids=[group])
    again = reader.finished(reader.call("POST", f"messages/{reply['id']}/regenerate")["id"])
    assert not again["trace"]["lost_base"]
    assert WARRANTY in str(scripted.turns[-1])
    assert LOST not in str(scripted.turns[-1])


@on_both
def test_a_projects_deleted_base_is_missed_until_it_is_dismissed(ada, scripted):
    gone, kept = new_base(ada), new_base(ada)
    project = ada.call("POST", "projects", name="Pumps")["id"]
    ada.call("PUT", choice := f"projects/{project}/knowledge-bases", ids=[gone, kept])
    ada.call("DELETE", f"knowledge-bases/{gone}")
    chat = ada.new_chat(project_id=project)
    reply, first = answered(ada, scripted, chat, QUESTION, "?", vector_store_ids=[gone, kept])
    assert reply["trace"]["lost_base"]
    assert LOST in first[-1]["content"]

    ada.call("DELETE", f"conversations/{chat}/knowledge-bases/lost")
    assert ada.call("GET", choice) == {"ids": [kept], "lost": False}
    reply, second = answered(ada, scripted, chat, "And now?", "?")
    assert not reply["trace"]["lost_base"]
    assert (second[: len(first)], LOST in second[-1]["content"]) == (first, False)


def test_a_new_or_temporary_chat_goes_on_without_the_base_that_its_tab_chose(ada, scripted, chat):
    ada.call("DELETE", f"knowledge-bases/{(base := new_base(ada))}")
    choice = {"vector_store_ids": [base], "skip_lost_bases": True}
    assert LOST in str(answered(ada, scripted, chat, QUESTION, "?", **choice)[1])
    scripted.reset()
    with ada.socket() as tab:
        messages = [{"role": "user", "content": QUESTION}]
        tab.send("temporary", id=(key := str(uuid4())), messages=messages, **choice)
        assert tab.ended(key)["trace"]["lost_base"]
    assert LOST in str(scripted.turns[-1])


@pytest.mark.parametrize("in_a_base", [False, True])
def test_a_removed_file_leaves_its_whole_chat(ada, scripted, chat, in_a_base):
    file = upload(ada, "pump.txt", WARRANTY, new_base(ada) if in_a_base else None)
    opening = {"file_ids": [file], "parent_id": None}
    first, _ = answered(ada, scripted, chat, QUESTION, ANSWER, **opening)
    edited, _ = answered(ada, scripted, chat, QUESTION, ANSWER, **opening)
    assert edited["citations"]
    ada.call("DELETE", f"messages/{first['parent_id']}/files/{file}")

    for reply in first, edited:
        message = ada.message(reply["parent_id"])
        assert (message["files"], message["removed_files"]) == ([], 1)
        assert ada.message(reply["id"])["citations"] == []
    following = str(answered(ada, scripted, chat, QUESTION, "?")[1])
    assert WARRANTY not in following
    assert following.count("has been removed") == 1
    ada.finished(ada.call("POST", f"messages/{first['id']}/regenerate")["id"])
    assert "has been removed" in scripted.turns[-1]["messages"][-1]["content"]
    assert ada.get(f"api/files/{file}").status_code == (200 if in_a_base else 404)


@pytest.mark.django_db
def test_a_file_that_is_removed_while_its_passages_are_chosen_leaves_none():
    ada = people.ensure("ada")
    message = ada.conversations.create().messages.create(role="user", content=QUESTION)
    files.attach(message, [file := files.store(ada, "a.txt", io.BytesIO(b"a"), keep=None)])
    attaching.remove(ada, message.id, file.pk)
    assert keeping.keep(ada, message, [file], [Source(kind="file", file=file, text="a")]) == []


def test_a_message_shows_that_its_file_was_deleted(ada, scripted, chat):
    file = upload(ada, "pump.txt", WARRANTY)
    reply, _ = answered(ada, scripted, chat, QUESTION, "?", file_ids=[file])
    ada.call("DELETE", f"files/{file}")
    assert ada.message(reply["parent_id"])["removed_files"] == 1
