import json

import pytest

from chatapp.conversations.models import Conversation, Feedback, Message, Project
from chatapp.conversations.values import Citation, Trace
from chatapp.memory import actions as memory
from chatapp.transfer.exporting import export_account, export_conversation
from chatapp.transfer.markdown import as_markdown, file_stem
from tests.chatapp.transfer.exports import bring_in, chatgpt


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
        citations=[Citation(file_id="f", filename="a.pdf", page=2, text="t").model_dump()],
    )
    conversation.save()
    failed = add(**reply, content="", status="failed", error="The engine died.")
    Feedback.objects.create(message=failed, rating="down", comment="Empty")
    return conversation


def exported(user):
    user.refresh_from_db()
    return json.loads(b"".join(export_account(user)))


def stored(user):
    """Every column of the user's rows but those that hold ids, read without the exporter."""

    def columns(rows, *links):
        fields = [f.name for f in rows.model._meta.fields if not (f.is_relation or f.primary_key)]
        fields = [name for name in fields if name not in ("source_id", "title_is_final")]
        return list(rows.order_by("created_at").values(*fields, *links))

    user.refresh_from_db()
    return [
        (user.instructions, user.reply_settings, user.memoryswitch.enabled),
        columns(user.memories.all()),
        columns(user.projects.all()),
        columns(user.conversations.all(), "project__name", "leaf__content"),
        columns(Message.objects.filter(conversation__owner=user), "parent__content"),
        columns(Feedback.objects.filter(message__conversation__owner=user), "message__error"),
    ]


def test_an_export_imports_back_whole(user, stranger, conversation):
    report = bring_in(stranger, exported(user))

    assert (report.source, report.imported, report.messages, report.memories) == ("hearth", 2, 3, 1)
    assert stored(stranger) == stored(user)


def test_an_export_adds_nothing_to_its_own_account_even_by_way_of_another(
    user, stranger, conversation
):
    bring_in(user, [chatgpt()])
    before = stored(user)
    bring_in(stranger, exported(user))

    assert bring_in(user, exported(user)).skipped == 3
    assert bring_in(user, exported(stranger)).skipped == 3
    assert bring_in(stranger, [chatgpt()]).skipped == 1
    assert stored(user) == before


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
        ({"role": "wizard"}, "`messages.1.role` is wrong"),
        ({"parent_id": "missing"}, "do not form a tree"),
        ({"trace": {"recalled": 5}}, "`messages.1.trace.recalled` is wrong"),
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
