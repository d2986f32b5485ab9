import json

import pytest

from chatapp.conversations.models import Conversation, Feedback, Project
from chatapp.conversations.values import Trace
from chatapp.memory import actions as memory
from chatapp.transfer.exporting import export_account, export_conversation
from chatapp.transfer.markdown import as_markdown, file_stem
from tests.chatapp.transfer.exports import bring_in


@pytest.fixture
def conversation(user):
    user.instructions, user.reply_settings = "Be brief.", {"temperature": 0.2}
    user.save()
    memory.save(user, "I live in Lyon.")
    memory.switch(user, enabled=False)
    project = Project.objects.create(owner=user, name="Work", instructions="Cite.")
    Conversation.objects.create(owner=user, archived=True)
    conversation = Conversation.objects.create(
        owner=user, project=project, title="A *plan*", pinned=True, reply_settings={"top_p": 0.5}
    )
    add = conversation.messages.create
    question = add(role="user", content="Why? 😀")
    reply = {"role": "assistant", "parent": question, "depth": 1, "model": "small"}
    conversation.leaf = add(
        **reply,
        content="<think>Hmm.</think>\nBecause:\n```python\nprint(1)",
        finish_reason="length",
        trace=Trace(prompt_tokens=7, recalled=["x"]).model_dump(),
    )
    conversation.save()
    failed = add(**reply, content="", status="failed", error="The engine died.")
    Feedback.objects.create(message=failed, rating="down", comment="Empty")
    return conversation


def exported(user):
    user.refresh_from_db()
    return json.loads(b"".join(export_account(user)))


def test_a_reply_under_way_is_exported_as_stopped(user, conversation):
    conversation.messages.filter(pk=conversation.leaf_id).update(status="streaming")
    assert exported(user)["conversations"][1]["messages"][1]["status"] == "stopped"


def test_one_conversation_is_exported_without_the_persons_own_things(stranger, conversation):
    document = b"".join(export_conversation(conversation))

    assert b"Lyon" not in document
    assert b"Be brief" not in document
    assert bring_in(stranger, document).imported == 1
    assert stranger.conversations.get().project.name == "Work"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"role": "wizard"}, "the “role” of item 2 of the “messages” cannot be read."),
        ({"parent_id": "missing"}, "do not form a tree"),
        ({"trace": {"recalled": 5}}, "the “recalled” of the “trace” of item 2"),
    ],
)
def test_a_damaged_conversation_of_our_own_is_named(user, stranger, conversation, change, cause):
    document = exported(user)
    document["conversations"][1]["messages"][1] |= change
    report = bring_in(stranger, document)

    assert (report.imported, report.damaged) == (1, 1)
    assert cause in report.problems[-1]


def test_markdown_has_the_current_branch_with_its_code_closed(conversation):
    assert as_markdown(conversation) == (
        "# A \\*plan\\*\n\n## You\n\nWhy? 😀\n\n## Assistant\n\n"
        "> **Reasoning**\n>\n> Hmm.\n\nBecause:\n```python\nprint(1)\n```\n"
    )


def test_a_title_cannot_steer_a_file_name(conversation):
    conversation.title = '../../etc/"passwd"\r\nSet-Cookie: a'
    assert file_stem(conversation)[11:] == "etc-passwd-Set-Cookie-a"
