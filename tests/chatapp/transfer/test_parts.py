"""What other apps' messages hold besides plain words."""

import base64
import html
import json

import pytest

from chatapp.conversations.models import Message
from chatapp.transfer import limits
from tests.chatapp.transfer.exports import (
    bring_in,
    chatgpt,
    content_of,
    last_reply,
    node,
    open_webui,
    picture,
    shown,
    steps_of,
    zipped,
)

PNG = f"data:image/png;base64,{base64.b64encode(picture()).decode()}"


def thread(*messages):
    """A ChatGPT export of one branch. Each message is a role, its content, and any other fields."""
    nodes = {
        f"m{n}": node(f"m{n - 1}" if n else "root", role, content, **(fields[0] if fields else {}))
        for n, (role, content, *fields) in enumerate(messages)
    }
    return [chatgpt(nodes=nodes)]


def cited(start, title):
    source = {"type": "webpage", "title": title, "url": f"https://example.org/{title}"}
    return {"start_ix": start, "metadata": source}


def research(as_state=json.dumps):
    report = node("", "assistant", "# Oaks\n\nThey gain 40 cm【1†L2】.")["message"]
    report["metadata"] = {"citations": [cited(23, "oaks")]}
    state = {"chatgpt_sdk": {"widget_state": as_state({"report_message": report})}}
    return thread(("user", "Oaks?"), ("tool", "", {"metadata": state}), ("assistant", "Started."))


REPORT = "Started.\n\n# Oaks\n\nThey gain 40 cm ([oaks](https://example.org/oaks))."


@pytest.mark.parametrize("as_state", [json.dumps, dict])
def test_a_deep_research_report_follows_its_reply_with_its_links(user, as_state):
    assert bring_in(user, research(as_state)).whole
    assert shown(user) == ["Oaks?", REPORT]


@pytest.mark.parametrize(("here", "then"), [("Started.", REPORT), ("Other words.", "Other words.")])
def test_importing_again_adds_what_could_not_be_read_before_and_takes_nothing(user, here, then):
    bring_in(user, research())
    Message.objects.filter(role="assistant").update(content=here)

    assert bring_in(user, research()).updated == (here != then)
    assert shown(user) == ["Oaks?", then]


A, B = "([a](https://example.org/a))", "([b](https://example.org/b))"


@pytest.mark.parametrize(
    ("text", "citations", "expected"),
    [
        ("Far【7†L3-L9】.", [cited(3, "a")], f"Far {A}."),
        ("😀【1†x】【2†y】", [cited(7, "b"), cited(2, "a")], f"😀 {A} {B}"),
        ("One【1†x】 two【1†x】", [cited(12, "b")], f"One two {B}"),
        ("Shifted【1†x】", [cited(99, "a")], f"Shifted {A}"),
        ("File【1†x】", [{"start_ix": 4, "metadata": {"name": "a.pdf"}}], "File (a.pdf)"),
        ("So&#8203;``【oaicite:1】``&#8203;.", [cited(0, "a"), cited(1, "b")], f"So {B}."),
        ("So :contentReference[oaicite:0]{index=0}.", [cited(0, "a")], f"So {A}."),
        ("\ue200url\ue202a\ue202https://example.org/a\ue201", [], A[1:-1]),
        (
            ':::writing{variant="email" subject="Hi"}\nDear Al\n:::\nDone',
            [],
            "**Hi**\n\nDear Al\nDone",
        ),
    ],
)
def test_each_form_of_markup_becomes_markdown(user, text, citations, expected):
    bring_in(user, thread(("assistant", text, {"metadata": {"citations": citations}})))
    assert shown(user) == [expected]


def canvas(action, request):
    return "assistant", json.dumps(request), {"recipient": f"canmore.{action}_textdoc"}


def update(pattern, replacement, **fields):
    return canvas(
        "update", {"updates": [{"pattern": pattern, "replacement": replacement} | fields]}
    )


NOTICE = canvas(
    "create", {"name": "Notice", "type": "document", "content": "Café shut.\nBy 5, or 6."}
)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (update(".*", "New \\1"), "New \\1"),
        (update(r"(\d)", r"\1 pm ☕", multiple=True), "Café shut.\nBy 5 pm ☕, or 6 pm ☕."),
        (update("shut.*By", r"open\nby"), "Café open\nby 5, or 6."),
        (
            update("(?<=By )5", "7"),
            "*Changes whose place in the document could not be found:*\n\n7",
        ),
        (update("(.*)*x", "7"), "*Changes whose place in the document could not be found:*\n\n7"),
    ],
)
def test_a_canvas_is_shown_as_each_call_left_it(user, change, expected):
    created = [NOTICE, ("tool", "Created."), ("assistant", "Here.")]
    bring_in(user, thread(("user", "Draft"), *created, ("user", "Change"), change))

    assert shown(user)[1] == "**Notice**\n\nCafé shut.\nBy 5, or 6.\n\nHere."
    assert shown(user)[3] == f"**Notice**\n\n{expected}"


def test_each_branch_changes_its_own_canvas_and_code_is_fenced(user):
    code = canvas("create", {"name": "n", "type": "code/python", "content": "a = 1\nb = 2"})
    (export,) = thread(code, ("user", "Change"), update("1", "3"))
    role, content, fields = update("2", "4")
    export["mapping"]["other"] = node("m1", role, content, **fields)
    bring_in(user, [export | {"current_node": "other"}])

    assert shown(user)[-1] == "**n**\n\n```python\na = 1\nb = 4\n```"


def test_a_canvas_that_doubles_with_each_update_stays_bounded(user, monkeypatch):
    monkeypatch.setattr("chatapp.transfer.formats.canvas._MOST_CHARACTERS", 10_000)
    doubling = [update("(.+)", r"\1\1\1\1")] * 30
    bring_in(user, thread(NOTICE, *doubling))
    assert len(last_reply(user).content) < 20_000


def test_searches_errors_and_unknown_kinds_become_folded_steps(user):
    page = {
        "content_type": "tether_quote",
        "url": "https://example.org/b",
        "title": "B",
        "text": "Q",
    }
    report = bring_in(
        user,
        thread(
            ("system", "Speak like a pirate."),
            ("user", {"content_type": "sticker", "caption": "Bees?"}),
            ("assistant", '{"query": "bees"}', {"recipient": "web.run"}),
            ("tool", page),
            ("assistant", "open(1)", {"recipient": "browser"}),
            ("tool", {"content_type": "system_error", "text": "Timed out"}),
            (
                "assistant",
                {"content_type": "study_card", "card": {"front": "Range", "back": "5 km"}},
            ),
            ("assistant", "Far【3†gone】."),
        ),
    )

    assert shown(user) == ["Bees?", "Far."]
    assert steps_of(user) == [
        ("web_run", {"query": "bees"}, "Q"),
        ("browser", {"input": "open(1)"}, "Timed out"),
        ("study_card", {}, "Range\n\n5 km"),
    ]
    search, failure, _ = last_reply(user).tool_calls
    assert (search["sources"][0]["url"], failure["status"]) == (page["url"], "failed")
    assert sorted(report.left_out.values()) == [1, 1]  # the prompt and the citation


def pointing(*pointers, text=""):
    parts = [{"content_type": "image_asset_pointer", "asset_pointer": each} for each in pointers]
    return {"content_type": "multimodal_text", "parts": [*parts, text]}


LISTED = [{"id": "file-A", "name": "cat.png"}, {"id": "file-AB", "name": "notes.txt"}]
WITH_FILES = thread(
    ("user", pointing("file-service://file-A"), {"metadata": {"attachments": LISTED}}),
    ("assistant", '{"prompt": "a cat"}', {"recipient": "dalle.text2im"}),
    ("tool", pointing("sediment://file_00c")),
    ("assistant", "Drawn. [Get it](sandbox:/mnt/data/cat.svg)"),
)
ZIP = {
    "conversations.json": WITH_FILES,
    "file-AB-notes.txt": b"Whiskers",
    "file-A-cat.png": picture(),
    "user-1/file_00c.dat": picture(colour="red"),
    "conversation_asset_file_names.json": {"file_00c.dat": "dalle-generations/drawn.png"},
}


@pytest.mark.parametrize("earlier", [[], [WITH_FILES]])
def test_the_files_in_chatgpts_zip_come_also_after_its_json_alone(user, earlier):
    for export in earlier:
        assert bring_in(user, export).left_out == {"Files": 4}
        assert shown(user)[0] == "[File not imported: cat.png]\n\n[File not imported: notes.txt]"
    report = bring_in(user, zipped(ZIP))

    assert (report.files, report.left_out) == (3, {"Files": 1})
    assert shown(user) == ["cat.png, notes.txt", "Drawn. Get it\n\n[File not imported: cat.svg]"]
    reply = last_reply(user)
    cat, notes = (each.file for each in reply.parent.attachments.order_by("pk"))
    assert (cat.kind, content_of(notes)) == ("image", b"Whiskers")
    (drawn,) = reply.tool_calls[0]["files"]
    assert (drawn["name"], drawn["file_id"]) == ("drawn.png", reply.attachments.get().file_id)

    for export in (zipped(ZIP), WITH_FILES):
        again = bring_in(user, export)
        assert (again.skipped, again.files, again.left_out) == (1, 0, {"Files": 1})


def test_the_thumbs_in_chatgpts_zip_come(user):
    thumb = {"message_id": "a", "rating": "thumbsDown", "content": '{"text": "Too small"}'}
    bring_in(user, zipped({"conversations.json": [chatgpt()], "message_feedback.json": [thumb]}))

    feedback = last_reply(user).feedback
    assert (feedback.rating, feedback.comment) == ("down", "Too small")


def test_files_that_unpack_to_too_much_are_left_in_the_zip(user, monkeypatch):
    monkeypatch.setattr(limits, "PACKING_RATIO_FROM_BYTES", 0)
    report = bring_in(user, zipped(ZIP | {"file-AB-notes.txt": b"a" * 3_000_000}))

    assert report.files == 2
    assert "unpack to more than 200 times" in report.problems[0]


def details(kind, body="", **fields):
    attributes = "".join(f' {k}="{html.escape(json.dumps(v))}"' for k, v in fields.items())
    name = ' name="stock"' if kind == "tool_calls" else ""
    return (
        f'<details type="{kind}"{name}{attributes}>\n<summary>Did it</summary>\n{body}</details>\n'
    )


def exchange(question=None, **reply):
    messages = {
        "q": {"role": "user", "content": "Bolts?"} | (question or {}),
        "a": {"role": "assistant", "parentId": "q"} | reply,
    }
    return [open_webui(messages, "a")]


def test_open_webuis_details_become_steps_and_reasoning_wherever_they_stand(user):
    own = "<details><summary>More</summary>The model's own.</details>"
    content = "".join(
        [
            "Let me look.\n",
            details("tool_calls", arguments='{"item": "<bolt>"}', result="42 in bin C"),
            details("reasoning", "&gt; So 42.\n"),
            details("code_interpreter", "```python\nprint(6 * 7)\n```\n", output={"stdout": "42"}),
            details("novelty", "Kept."),
            f"There are 42. {own}",
        ]
    )
    assert bring_in(user, exchange(content=content)).whole

    assert shown(user)[1] == f"<think>\nSo 42.\n</think>\n\nLet me look.\n\nThere are 42. {own}"
    assert steps_of(user) == [
        ("stock", {"item": "<bolt>"}, "42 in bin C"),
        ("python", {"code": "print(6 * 7)"}, "42"),
        ("Did_it", {}, "Kept."),
    ]
    reply = last_reply(user)
    assert reply.content[: reply.tool_calls[0]["at"]].endswith("Let me look.")


@pytest.mark.parametrize("content", ["", "42."])
def test_open_webuis_output_items_become_steps(user, content):
    output = [
        {"type": "function_call", "call_id": "c", "name": "stock", "arguments": '{"n": 1}'},
        {"type": "function_call_output", "call_id": "c", "output": [{"text": "42 left"}]},
        {"type": "open_webui:code_interpreter", "code": "1", "output": {"result": 1}},
        {"type": "message", "content": [{"type": "output_text", "text": "42."}]},
    ]
    bring_in(user, exchange(content=content, output=output))

    assert shown(user)[1] == "42."
    assert steps_of(user) == [("stock", {"n": 1}, "42 left"), ("python", {"code": "1"}, "1")]


def test_open_webuis_sources_become_citations_and_their_marks_links(user):
    sources = [
        {"source": {"name": "a.pdf"}, "document": ["Bin C"], "metadata": [{"page": 0}]},
        {"source": {}, "document": ["Web"], "metadata": [{"source": "https://example.org/b"}]},
    ]
    bring_in(user, exchange(content="Yes [1][2], `a[2]`.", sources=sources))

    reply = last_reply(user)
    assert reply.content == r"Yes [1][\[2\]](https://example.org/b), `a[2]`."
    assert [(each["text"], each["page"], each["url"]) for each in reply.citations] == [
        ("Bin C", 1, None),
        ("Web", None, "https://example.org/b"),
    ]


def test_open_webuis_pictures_and_texts_come_and_its_other_files_are_marked(user):
    listed = [
        {"type": "image", "url": PNG},
        {"type": "image", "url": "/api/v1/files/1/content"},
        {"type": "file", "id": "2", "name": "plan.pdf", "file": {"data": {"content": "The plan"}}},
    ]
    report = bring_in(user, exchange({"files": listed}, content=f"![A chart]({PNG})"))

    reply = last_reply(user)
    assert reply.parent.content == "Bolts?\n\n[Image not imported]\n\n[File not imported: plan.pdf]"
    image, text = (each.file for each in reply.parent.attachments.order_by("pk"))
    assert (image.kind, text.name, content_of(text)) == ("image", "plan.pdf.txt", b"The plan")
    assert (reply.content, reply.tool_calls[0]["files"][0]["file_id"]) == ("", image.pk)
    assert report.left_out == {"Files": 2}


def test_open_webuis_failed_reply_keeps_its_error_and_what_has_no_place_is_counted(user):
    (export,) = exchange(content="", error={"content": "Model not found"})
    export["chat"]["params"] = {"system": "Rhyme."}
    report = bring_in(user, [export | {"meta": {"tags": ["a", "b"]}}])

    assert (last_reply(user).status, last_reply(user).error) == ("failed", "Model not found")
    assert report.left_out == {"System prompts": 1, "Tags": 2}
