"""The inventory of inputs: each has a limit of its own, or is listed here with what bounds it."""

import json
import re
from urllib.parse import unquote

import pytest
from django import forms
from django.contrib import admin

from chatapp.api.openapi import document
from chatapp.conversations.models import MAX_PROJECTS, Project
from chatapp.knowledge.bases import MAX_BASES
from chatapp.knowledge.models import KnowledgeBase
from chatapp.policies.models import Case
from chatapp.web.panel.forms import PageForm
from tests.chatapp.browsers import browser_of
from tests.chatapp.strangers.routes import operations, socket_messages
from tests.chatapp.transfer.exports import bring_in

CHAT, COMPLETIONS = "POST v1/chat/completions", "POST v1/completions"
BOUNDED_ELSEWHERE = {
    "by the context, which the prompt must fit": [
        f"{CHAT}: messages.content",
        f"{CHAT}: messages.content.refusal",
        f"{CHAT}: messages.content.text",
        f"{CHAT}: messages.reasoning_content",
        f"{CHAT}: messages.tool_calls.function.arguments",
        f"{CHAT}: tools.function.description",
        f"{CHAT}: tools.function.parameters",
        f"{COMPLETIONS}: prompt",
    ],
    "by the 50,000 objects of a request": [
        f"{CHAT}: messages",
        f"{CHAT}: messages.tool_calls",
    ],
    "by the 8 MB of a request, since the app only passes them on": [
        f"{CHAT}: messages.content.image_url.url",
        f"{CHAT}: messages.tool_call_id",
        f"{CHAT}: messages.tool_calls.function.name",
        f"{CHAT}: messages.tool_calls.id",
        f"{CHAT}: response_format.json_schema.description",
        f"{CHAT}: response_format.json_schema.schema",
        f"{COMPLETIONS}: response_format.json_schema.description",
        f"{COMPLETIONS}: response_format.json_schema.schema",
        f"{COMPLETIONS}: suffix",
    ],
    "by their routes, in tokens or characters in all": [
        "POST v1/embeddings: input",
        "POST v1/moderations: input",
        "POST v1/moderations: input.text",
        "voice text: text",
    ],
}
_CLOSED = {"const", "enum", "maxLength", "maxItems", "maxProperties"}
_COUNTED = re.compile(r"\^\[[^]]+\]\{\d+,\d+\}\$")


def unbounded(schema, path=()):
    """The paths of the strings, lists and maps that may be of any size."""
    for choice in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from unbounded(choice, path)
    for name, inner in schema.get("properties", {}).items():
        yield from unbounded(inner, (*path, name))
    for inner in (schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from unbounded(inner, path)
    is_map = schema.get("type") == "object" and "properties" not in schema
    is_file = schema.get("format") == "binary" or "contentMediaType" in schema
    has_form = schema.get("format") in ("uuid", "date", "date-time") or _COUNTED.fullmatch(
        schema.get("pattern", "")
    )
    if (is_map or schema.get("type") in ("string", "array")) and not (
        _CLOSED & schema.keys() or is_file or has_form
    ):
        yield ".".join(path)


def inputs():
    for method, path, operation in operations():
        for content in operation.get("requestBody", {}).get("content", {}).values():
            yield f"{method} {path}", content["schema"]
    for socket, union in ("chat", "ClientMessage"), ("voice", "VoiceMessage"):
        for kind, schema in socket_messages(union).items():
            yield f"{socket} {kind}", schema


def test_every_string_and_list_in_a_body_or_socket_message_has_a_limit():
    found = {f"{name}: {path}" for name, schema in inputs() for path in unbounded(schema)}
    listed = {each for group in BOUNDED_ELSEWHERE.values() for each in group}
    assert found == listed, "Give each new field a max_length; list it in docs/operate/security.md."
    assert "content" in unbounded(document()["components"]["schemas"]["Message"])


def test_every_text_in_the_panel_has_a_limit(root, rf):
    request = rf.get("/")
    request.user = root.user
    root.get("/admin/")  # loads the pages

    def ours(kind):
        for each in kind.__subclasses__():
            yield from [each] * each.__module__.startswith("chatapp")
            yield from ours(each)

    kinds = [*ours(forms.Form), PageForm, *ours(PageForm)]
    kinds += [
        pages.get_form(request, root.user if pages.model is type(root.user) else None)
        for pages in admin.site._registry.values()
        if pages.has_change_permission(request) and pages.model is not Case  # whose page is its own
    ]
    texts = {
        f"{kind.__name__}.{name}": field.max_length
        for kind in kinds
        for name, field in kind.base_fields.items()
        if isinstance(field, forms.CharField)
    }
    assert len(texts) > 30
    assert [name for name, limit in texts.items() if limit is None] == []


HUGE = "word " * 1_400_000
SAID = {"role": "user", "content": "Hi"}
CALLED = {"id": "1", "function": {"name": "f", "arguments": HUGE}}
OFFERED = {"name": "f", "description": HUGE[: 1 << 20], "parameters": {"title": HUGE[: 1 << 20]}}


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        ("chat/completions", {"messages": [SAID | {"content": HUGE}]}, "8192 tokens"),
        ("chat/completions", {"messages": [SAID | {"content": [{"text": HUGE}]}]}, "8192 tokens"),
        ("chat/completions", {"messages": [SAID | {"reasoning_content": HUGE}]}, "8192 tokens"),
        ("chat/completions", {"messages": [SAID | {"tool_calls": [CALLED]}]}, "8192 tokens"),
        ("chat/completions", {"messages": [SAID], "tools": [{"function": OFFERED}]}, "8192 tokens"),
        ("chat/completions", {"messages": [SAID], "model": HUGE}, "500 characters"),
        ("completions", {"prompt": HUGE}, "8192 tokens"),
        ("completions", {"prompt": [1] * 1_000_000}, "8192 tokens"),
        ("completions", {"prompt": ["Hi"] * 129}, "128 items"),
        ("embeddings", {"input": HUGE}, "8192 tokens"),
        ("moderations", {"input": HUGE}, "1,000,000 characters"),
    ],
)
def test_megabytes_are_refused_with_the_limit_before_any_model_reads_them(
    console, scripted, path, body, limit
):
    answer = console.member().post(f"v1/{path}", json=body)
    assert answer.status_code == 400
    assert limit in answer.json()["error"]["message"]
    assert scripted.turns == []


def test_a_million_empty_objects_are_not_parsed(app):
    answer = app.client().post("api/session", content=json.dumps([{}] * 1_000_000))
    assert (answer.status_code, "50000 objects" in answer.json()["message"]) == (400, True)


def test_an_address_and_its_headers_have_16_kb(ada):
    assert ada.get("api/files/" + "a" * 15_000).status_code == 404
    assert ada.get("api/tools", headers={"A": "a" * 9000, "B": "b" * 9000}).status_code == 400


def test_projects_and_knowledge_bases_are_counted(root):
    ada = browser_of("ada")
    for model, path, limit in [
        (Project, "projects", MAX_PROJECTS),
        (KnowledgeBase, "knowledge-bases", MAX_BASES),
    ]:
        model.objects.bulk_create(model(owner=ada.user, name="A") for _ in range(limit - 1))
        ada.call(path, name="The last")
        assert "You have 1,000" in ada.send(path, name="One more").json()["message"]
        root.call(path, name="Another person's")

    times = dict.fromkeys(["created_at", "updated_at"], "2020-01-01T00:00:00Z")
    chat = {"id": "c", "project_id": "p", "current_id": None, "messages": [], **times}
    export = {"format": "hearth", "projects": [{"id": "p", "name": "P", **times}]}
    report = bring_in(ada.user, export | {"conversations": [chat]})
    assert (report.imported, ada.user.projects.count()) == (1, MAX_PROJECTS)
    assert "Projects left out: 1." in report.problems[0]


@pytest.mark.parametrize("name", ['a"; b="c', "a\r\nSet-Cookie: b=c", "a\u202egpj\x85é\u2028😀"])
def test_a_name_in_a_header_stays_a_name(ada, chat, name):
    ada.call("PATCH", f"conversations/{chat}", title=name)
    encoded = "".join(f"%{byte:02X}" for byte in name.encode())
    form = f"--b\r\nContent-Disposition: form-data; name=file; filename*=utf-8''{encoded}"
    file = ada.post(
        "api/files",
        content=f"{form}\r\n\r\n<script>alert(1)</script>\r\n--b--\r\n",
        headers={"Content-Type": "multipart/form-data; boundary=b"},
    ).json()
    for path in (f"files/{file['id']}/content", f"conversations/{chat}/export"):
        headers = ada.get(f"api/{path}").headers
        one_name = r"""\w+; (filename="([^"\\]|\\.)*"|filename\*=utf-8''[\w%.~/-]+)"""
        assert re.fullmatch(one_name, headers["Content-Disposition"])
        assert unquote(headers["Content-Disposition"]).isprintable()
        assert "Set-Cookie" not in headers
        assert "html" not in headers["Content-Type"]
    ada.call("DELETE", f"files/{file['id']}")
