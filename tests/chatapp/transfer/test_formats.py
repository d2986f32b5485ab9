from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatapp.conversations.models import Feedback
from chatapp.transfer.formats.detection import read_conversation
from chatapp.transfer.formats.values import as_time
from chatapp.transfer.limits import UnreadableError
from tests.chatapp.transfer.exports import (
    bring_in,
    chain,
    chatgpt,
    node,
    open_webui,
    shown,
    steps_of,
    tree,
)

BRANCHED = {
    "system": node("root", "system", ""),
    "q": node("system", "user", "Question"),
    "a1": node("q", "assistant", "First answer", create_time=1_700_000_010),
    "a2": node("q", "assistant", "Second answer", create_time=1_700_000_020),
    "edit": node("system", "user", "Edited question"),
}


def test_chatgpt_branches_are_kept_and_the_current_one_is_shown(user):
    report = bring_in(user, [chatgpt(nodes=BRANCHED, current_node="a1")])

    assert (report.source, report.imported, report.messages) == ("chatgpt", 1, 4)
    assert shown(user) == ["Question", "First answer"]
    assert tree(user) == {
        ("Question", None),
        ("Edited question", None),
        ("First answer", "Question"),
        ("Second answer", "Question"),
    }


@pytest.mark.parametrize("current", [None, "gone", "root", ["a1"]])
def test_without_a_current_node_the_newest_branch_is_shown(user, current):
    bring_in(user, [chatgpt(nodes=BRANCHED, current_node=current)])
    assert shown(user) == ["Question", "Second answer"]


def test_a_conversation_without_a_title_is_named_by_its_first_words(user):
    bring_in(user, [chatgpt(title=None, create_time=None)])
    assert user.conversations.get().title == "Größe of the café?"


def test_parents_that_form_a_cycle_lose_no_message(user):
    nodes = {
        "q": node("a", "user", "Question"),
        "a": node("q", "assistant", "Answer"),
        "self": node("self", "user", "Own parent"),
        "orphan": node("missing", "user", "Orphan"),
    }
    bring_in(user, [chatgpt(nodes=nodes, current_node="a")])

    assert shown(user) == ["Question", "Answer"]
    assert {("Own parent", None), ("Orphan", None)} < tree(user)


def test_a_conversation_deeper_than_the_recursion_limit(user):
    assert bring_in(user, [chain(1500)]).messages == 1500
    assert shown(user) == [f"Message {n}" for n in range(1500)]


def test_thinking_and_code_join_the_reply_that_they_led_to(user):
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://x"}
    thoughts = {"content_type": "thoughts", "thoughts": [{"summary": "Plan", "content": "Add."}]}
    code = {"content_type": "code", "language": "python", "text": "print('```')"}
    nodes = {
        "q": node("root", "user", {"content_type": "multimodal_text", "parts": [picture, "Sum?"]}),
        "think": node("q", "assistant", thoughts),
        "recap": node("think", "assistant", {"content_type": "reasoning_recap", "content": "2s"}),
        "code": node("recap", "assistant", code, recipient="python"),
        "out": node("code", "tool", {"content_type": "execution_output", "text": "42"}),
        "notice": node("out", "tool", "Do not mention this to the user."),
        "a": node("notice", "assistant", "It is 42."),
    }
    bring_in(user, [chatgpt(nodes=nodes)])

    assert shown(user) == ["Sum?\n\n[Image not imported]", "<think>\nAdd.\n</think>\n\nIt is 42."]
    assert steps_of(user) == [
        ("python", {"code": "print('```')"}, "42\n\nDo not mention this to the user.")
    ]


def test_citations_become_links_or_names_or_go(user):
    cited = "\ue200cite\ue202turn0search1\ue201"
    entity = '\ue200entity\ue202["city","Lyon","in France"]\ue201'
    text = f"{entity} is old. {cited} Very. \ue200cite\ue202turn0news9\ue201【4†source】 \ue200cite"
    sources = [
        {"title": "A [guide]", "url": "https://example.org/a (b)"},
        {"title": "Trap", "url": "javascript:alert(1)"},
    ]
    metadata = {"content_references": [{"matched_text": cited, "items": sources}]}
    bring_in(user, [chatgpt(nodes={"a": node("root", "assistant", text, metadata=metadata)})])

    assert shown(user) == [
        r"Lyon is old. ([A \[guide\]](https://example.org/a%20%28b%29), Trap) Very. "
    ]


def with_instructions(conversation_id, text, when):
    context = {"content_type": "user_editable_context", "user_instructions": text}
    nodes = {"context": node("root", "user", context), "q": node("context", "user", "Hello")}
    return chatgpt(conversation_id, nodes, create_time=when)


def test_the_newest_custom_instructions_are_adopted_and_are_not_a_message(user):
    wrapped = "The user provided the following instructions:\n```Be brief.```"
    export = [with_instructions("new", wrapped, 2e9), with_instructions("old", "Rhyme.", 1e9)]
    report = bring_in(user, export)

    user.refresh_from_db()
    assert (user.instructions, report.messages) == ("Be brief.", 2)


def test_instructions_that_the_person_has_are_left_alone(user):
    user.instructions = "Mine."
    user.save()
    report = bring_in(user, [with_instructions("c", "Theirs.", 1e9)])

    user.refresh_from_db()
    assert user.instructions == "Mine."
    assert "custom instructions already" in report.problems[0]


def test_open_webui_with_branches_output_reasoning_and_a_dangling_current_id(user):
    reasoning = (
        '<details type="reasoning" done="true">\n<summary>Thought</summary>\n&gt; 1 &lt; 2\n'
    )
    output = [
        {"type": "reasoning", "content": [{"type": "output_text", "text": "Hmm."}]},
        {"type": "message", "content": [{"type": "output_text", "text": "From output"}]},
    ]
    messages = {
        "new": {"parentId": "q", "role": "assistant", "content": "", "output": output}
        | {"timestamp": 1_700_000_900, "annotation": {"rating": -1, "comment": "Wrong"}},
        "old": {"parentId": "q", "role": "assistant", "content": f"{reasoning}</details>\nYes"},
        "q": {"parentId": None, "role": "user", "content": "Question", "timestamp": 1_700_000_000},
    }
    report = bring_in(user, [open_webui(messages, "gone", pinned=True)])

    assert (report.source, report.messages) == ("open-webui", 3)
    assert shown(user) == ["Question", "<think>\nHmm.\n</think>\n\nFrom output"]
    assert ("<think>\n1 < 2\n</think>\n\nYes", "Question") in tree(user)
    assert user.conversations.get().pinned
    assert list(Feedback.objects.values_list("rating", "comment")) == [("down", "Wrong")]


def test_a_role_in_another_spelling_or_unknown_loses_no_message(user):
    nodes = {"q": node("root", " User", "Question"), "a": node("q", "critic", "Answer")}
    bring_in(user, [chatgpt(nodes=nodes)])
    assert set(user.conversations.get().messages.values_list("role", "content")) == {
        ("user", "Question"),
        ("assistant", "Answer"),
    }


def test_open_webui_from_before_it_had_branches(user):
    messages = [{"role": "user", "content": "One"}, {"role": "assistant", "content": "Two"}]
    bring_in(user, [{"chat": {"title": "Old", "messages": messages}}])
    assert shown(user) == ["One", "Two"]


@pytest.mark.parametrize(
    "value",
    [1.7e9, 1_700_000_000_000, 17 * 10**17, "1700000000", "2023-11-14T23:13:20+01:00"],
)
def test_times_in_any_unit(value):
    assert as_time(value) == datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)


@pytest.mark.parametrize(
    "value", [None, True, -1, 10**400, float("nan"), "soon", "0001-01-01T00:00+05"]
)
def test_impossible_times_count_as_missing(value):
    assert as_time(value) is None


FIELDS = """parent children message author role content content_type parts text metadata thoughts
    create_time recipient parentId output type annotation rating files timestamp a b""".split()
WORDS = ["a", "b", "user", "assistant", "tool", "code", "thoughts", "\ud83d\0", "\ue200x"]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=8,
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(FIELDS), ANYTHING, max_size=4), ANYTHING)
def test_any_json_in_a_message_gives_a_tree_or_a_named_cause(fields, parent):
    ours = {"author": {"role": "assistant"}, "role": "assistant", "content": "Text"} | fields
    nodes = {"a": {"parent": parent, "message": ours}, "b": node("a", "user", "B") | fields}
    for item in (chatgpt(nodes=nodes), open_webui({"a": ours, "b": parent})):
        try:
            _, record = read_conversation(item)
        except UnreadableError:
            continue
        seen = {None}
        for message in record.messages:
            assert message.parent_id in seen
            assert b"\0" not in message.content.encode()
            seen.add(message.id)
