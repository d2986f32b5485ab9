"""Damaged exports, from the bytes to what the page is then shown."""

import io
import json
from contextlib import suppress
from uuid import uuid4

from hypothesis import given
from hypothesis import strategies as st

from chatapp.accounts.models import User
from chatapp.transfer.exporting import export_account
from chatapp.transfer.formats.detection import read_conversation
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.markdown import as_markdown
from chatapp.transfer.reading.export_file import ExportFile
from chatapp.transfer.survey import survey
from chatapp.web.api import present
from tests.chatapp.transfer import test_parts as parts
from tests.chatapp.transfer.exports import as_bytes, bring_in, chatgpt, node, open_webui, zipped
from tests.support.fuzzing import Nested, damaged, fuzzed

TIME = "2026-01-02T03:04:05Z"
TIMES = {"created_at": TIME, "updated_at": TIME}
CITED = "\ue200cite\ue202turn0\ue201"
CHATGPT = chatgpt(
    nodes={
        "q": node("root", "user", "Why?", create_time=1, metadata={"attachments": [{"name": "a"}]}),
        "t": node("q", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        "c": node("t", "assistant", {"content_type": "code", "text": "1", "language": "python"}),
        "a": node(
            "c",
            "assistant",
            f"So {CITED}",
            metadata={"content_references": [{"matched_text": CITED, "url": "http://localhost/"}]},
        ),
    }
)
OPEN_WEBUI = open_webui(
    {
        "q": {"role": "user", "content": "Why?", "timestamp": 1, "files": [{"name": "a"}]},
        "a": {"role": "assistant", "parentId": "q", "content": "So", "annotation": {"rating": 1}},
    },
    "a",
    id="w",
    created_at=1,
)
STEP = {"id": str(uuid4()), "name": "python", "title": "Python", "arguments": {"code": "1"}}
REPLY = {
    "id": "a",
    "parent_id": "q",
    "role": "assistant",
    "content": "So",
    "created_at": TIME,
    "model": "small",
    "citations": [{"file_id": "f", "filename": "a", "page": 1, "text": "t", "url": None}],
    "tool_calls": [STEP | {"status": "complete", "result": "1", "at": 0}],
    "trace": {"prompt_tokens": 1, "first_token_ms": 1.5, "stages": {"queued": 1}},
    "feedback": {"rating": "up", "comment": "Good", "created_at": TIME},
}
QUESTION = {"id": "q", "parent_id": None, "role": "user", "content": "Why?", "created_at": TIME}
QUESTION["file_ids"] = ["f"]
HEARTH = {
    "format": "hearth",
    "version": 1,
    "instructions": "Be brief.",
    "settings": {"temperature": 1, "model": "small"},
    "memories": [{"text": "I row.", **TIMES}],
    "projects": [{"id": "p", "name": "Work", "knowledge_base_ids": ["k"], "created_at": TIME}],
    "knowledge_bases": [{"id": "k", "name": "K", "entries": [{"file_id": "f", **TIMES}], **TIMES}],
    "file_contents": [{"file_id": "f", "base64": "SGku"}],
    "files": [{"id": "f", "name": "a", "size": 3, "purpose": "user_data", "created_at": TIME}],
    "conversations": [
        {"id": "c", "title": "T", "project_id": "p", "current_id": "a", **TIMES}
        | {"messages": [QUESTION, REPLY]}
    ],
}
EXPORTS = [[CHATGPT], [OPEN_WEBUI], HEARTH]
ODD = {"text": "\ud83d\0", "size": float("nan")}
WITH_TOOLS = [
    parts.WITH_FILES,
    parts.research(dict),
    parts.thread(parts.NOTICE, parts.update("(5)", r"\1\2"), parts.canvas("other", ODD)),
    parts.exchange(
        {"files": [{"url": parts.PNG}, {"name": "a", "file": {"data": {"content": "A"}}}]},
        content=parts.details("tool_calls", arguments=ODD, result=ODD) + "[1]",
        output=[{"type": "function_call", "call_id": "c"}, {"type": "code_interpreter"}],
        sources=[{"source": {"url": "http://localhost/"}, "document": ["A"], "metadata": [{}]}],
    ),
]


def test_the_undamaged_exports_import_whole(user):
    assert [bring_in(user, export).imported for export in EXPORTS] == [1, 1, 1]


@fuzzed(300)
@given(st.sampled_from(WITH_TOOLS) | damaged(WITH_TOOLS))
def test_damaged_tool_calls_and_files_are_read_or_name_their_fault(export):
    with suppress(UnreadableError):
        for item in ExportFile(io.BytesIO(as_bytes(export))).items():
            _, record = read_conversation(item)
            assert all(
                b"\\u0000" not in m.model_dump_json().encode().replace(b"\\\\", b"")
                for m in record.messages
            )


def test_a_call_too_deep_to_export_is_refused_with_the_cause(user):
    deep = REPLY | {"tool_calls": [STEP | {"arguments": {"code": Nested(300)}}]}
    conversation = HEARTH["conversations"][0] | {"messages": [QUESTION, deep]}
    report = bring_in(user, HEARTH | {"conversations": [conversation]})
    assert (report.status, report.imported) == ("failed", 0)
    assert "nested more than 50 deep" in report.error


@fuzzed(120)
@given(damaged([*EXPORTS, HEARTH]))
def test_an_import_names_its_fault_or_can_be_shown_and_exported(db, export):
    user, other = (User.objects.create(username=uuid4().hex) for _ in range(2))
    report = bring_in(user, export)
    assert report.status == "complete" or (report.status == "failed" and report.error)
    for conversation in user.conversations.all():
        assert json.loads(present.conversation(conversation).model_dump_json())
        assert as_markdown(conversation).encode()
    if report.imported:
        again = bring_in(other, b"".join(export_account(user)))
        assert (again.imported, again.messages) == (report.imported, report.messages)


FILES = [
    as_bytes(HEARTH),
    json.dumps([CHATGPT]).encode("utf-16"),
    zipped({"a/conversations.json": [chatgpt()], "user.json": {}}),
]


@fuzzed(250)
@given(st.sampled_from(FILES), st.data())
def test_a_file_with_damaged_bytes_is_read_or_names_its_fault(whole, data):
    content = bytearray(whole)
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(whole) - 1))
        content[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    with suppress(UnreadableError):
        file = ExportFile(io.BytesIO(content))
        assert survey(file, lambda _: None).total <= len(list(file.items()))
