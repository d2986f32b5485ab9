"""Translating and proofreading a file that is longer than the context."""

import base64
import io
import re
import zipfile
from uuid import uuid4

import pytest

from tests.chatapp.knowledge.library import upload, with_small_context
from tests.chatapp.stacks import on_both
from tests.support.scripted_engine import End, Gate, Refusal, Reply, wait_until

ASK = "Translate this into Klingon."
WORDS = "pumps valves seals gaskets bearings hoses filters gauges motors belts".split()
# Each paragraph has its number, so that a test can tell which a request holds.
TEXT = (
    "\n\n".join(
        f"## Clause {n}\n\nItem {n} covers teh {WORDS[n % 10]} of the plant, which the supplier "
        f"inspects in spring. The customer keeps spare {WORDS[n % 7]} in a dry and locked store."
        for n in range(30)
    )
    + "\n"
)


def shout(text):
    return text.upper()


def source_of(body):
    return re.search(r"<text>\n(.*)\n</text>", body["messages"][1]["content"], re.DOTALL)[1]


def translating(engine, edit=shout, **special):
    """`item_7=reply` answers the requests that hold that item. A reply may be a function of it."""

    def answer(body):
        source = source_of(body)
        for name, reply in special.items():
            if f"{name.replace('_', ' ').capitalize()} " in source:
                return reply(source) if callable(reply) else reply
        return edit(source)

    engine.default = answer


@pytest.fixture(autouse=True)
def engine(scripted, monkeypatch):
    monkeypatch.setattr(scripted, "default", scripted.default)
    scripted.plan = {"read": "rewrite"}
    translating(scripted)
    return scripted


@pytest.fixture
def ada(console):
    return with_small_context(console)


@pytest.fixture
def file(ada):
    return upload(ada, "terms.md", TEXT)


def results(person, reply):
    made = [each for step in reply["tool_calls"] for each in step["files"]]
    return {m["name"]: person.get(f"api/files/{m['file_id']}/content").text for m in made}


def stopped_at_the_end(person, engine, chat, file):
    """The reply, once all that comes before its last part is on it."""
    translating(engine, item_29=Reply(gate := Gate()))
    key = person.say(chat, ASK, file_ids=[file])
    gate.wait_reached()
    last = re.compile(r"Rewriting terms\.md, part (\d+) of \1\b")
    person.message_when(key, lambda m: last.match((m["waiting"] or {}).get("detail") or ""))
    person.call("POST", f"messages/{key}/stop")
    return person.message_when(key, lambda m: m["tool_calls"])


@on_both
def test_all_of_a_file_is_rewritten_once_and_goes_with_its_chat(console, engine, eve):
    person = with_small_context(console, policy={})
    chat = person.new_chat()
    reply = person.ask(chat, ASK, file_ids=[upload(person, "terms.md", TEXT)])
    assert results(person, reply) == {"terms (rewritten).md": TEXT.upper()}
    assert reply["content"] == (
        "I went through all of `terms.md` and rewrote it as you asked. "
        "The result is `terms (rewritten).md`."
    )
    parts = engine.turns
    assert len(parts) > 4
    assert sorted(p for body in parts for p in source_of(body).split("\n\n")) == sorted(
        TEXT.strip().split("\n\n")
    )
    for body in parts:
        assert body["messages"][1]["content"].endswith(ASK)
        assert body["prediction"]["content"] == source_of(body)
        assert (body["priority"], body["cache_spill"]) == (9, False)
        assert body["cache_salt"] == engine.plannings[0]["cache_salt"]
    (event,) = wait_until(lambda: console.events(person))
    assert event["completion_tokens"] >= len(TEXT.split())
    mine = f"FinishedPart.objects.filter(reply={reply['id']!r})"
    wait_until(lambda: not console.run(f"{mine}.exists()"))

    engine.plan, engine.default = {"read": "nothing"}, "Yes."
    person.ask(chat, "Is it done?")
    assert "terms (rewritten).md" in str(engine.turns[-1]["messages"])
    share = person.call("POST", f"conversations/{chat}/shares")["id"]
    assert "SUPPLIER" not in eve.get(f"api/shared/{share}").text
    archive = zipfile.ZipFile(io.BytesIO(person.get("api/export?format=markdown").content))
    assert archive.read("files/terms (rewritten).md").decode() == TEXT.upper()
    person.call("DELETE", f"conversations/{chat}")
    made = reply["tool_calls"][0]["files"][0]["file_id"]
    wait_until(lambda: person.get(f"api/files/{made}").status_code == 404, pause=0.1)


def test_a_proofreading_shows_what_changed(ada, chat, engine, file):
    translating(engine, lambda text: text.replace("teh", "the"))
    reply = ada.ask(chat, "Proofread this.", file_ids=[file])
    made = results(ada, reply)
    assert made["terms (rewritten).md"] == TEXT.replace("teh", "the")
    assert made["terms (changes).html"].count("<del>teh</del> <ins>the</ins>") == 30
    assert "made 30 changes" in reply["content"]
    assert "- Line 3: `teh` → `the`" in reply["content"]


def test_a_file_may_be_made_much_shorter(ada, chat, engine, file):
    def shorten(text):
        return re.sub(" of the plant.*", ".", text)

    engine.plan = {"read": "rewrite", "length": "shorter"}
    translating(engine, shorten)
    reply = ada.ask(chat, "Make it much shorter.", file_ids=[file])
    assert results(ada, reply)["terms (rewritten).md"] == shorten(TEXT)
    assert re.search(r"has about 2\d% of its former length", reply["content"])


def test_a_later_message_can_work_on_the_result(ada, chat, engine, file):
    ada.ask(chat, ASK, file_ids=[file])
    engine.plan = {"read": "rewrite", "file": "terms (rewritten).md"}
    translating(engine, lambda text: text.replace("TEH", "THE"))
    made = results(ada, ada.ask(chat, "Proofread the translation."))
    assert made["terms (rewritten) (rewritten).md"] == TEXT.upper().replace("TEH", "THE")


def test_a_bad_part_is_tried_again_and_what_stays_bad_is_marked(ada, chat, engine, file):
    def only_when_small(fault):
        return lambda source: fault(source) if source.count("\n\n") > 2 else shout(source)

    translating(
        engine,
        item_1=only_when_small(lambda source: Reply(shout(source)[:200], End("length"))),
        item_6=only_when_small(lambda source: f"{shout(source)}\n\nI hope that this helps!"),
        item_11=only_when_small(lambda _: "AND SO ON " * 700),
        item_16=lambda source: re.sub(r"(ITEM 16 COVERS).*", r"\1.", shout(source)),
        item_21=Refusal(400, "Not this."),
        item_26=lambda source: re.sub(
            r"ITEM 26.*", re.search("Item 26.*", source)[0], shout(source)
        ),
    )
    reply = ada.ask(chat, ASK, file_ids=[file])
    expected = TEXT.upper()
    short = "[Not rewritten: the model's version was too short] "
    refused = "[Not rewritten: the model's server refused it] "
    for number, mark in (16, short), (21, refused), (26, ""):
        original = re.search(f"Item {number} .*", TEXT)[0]
        expected = expected.replace(original.upper(), mark + original)
    assert results(ada, reply) == {"terms (rewritten).md": expected}
    assert "all of" not in reply["content"]
    assert "too short, and marked so in the file: line 67." in reply["content"]
    assert "**Came back unchanged**: line 107." in reply["content"]


def test_a_model_that_cannot_do_it_is_given_up_with_the_cause(ada, chat, engine, file):
    engine.default = Refusal(400, "No such field.")
    reply = ada.ask(chat, ASK, file_ids=[file])
    assert (reply["status"], reply["error"], reply["tool_calls"]) == (
        "failed",
        "No such field.",
        [],
    )
    translating(engine)
    ada.call("POST", f"messages/{reply['id']}/continue")
    assert results(ada, ada.finished(reply["id"])) == {"terms (rewritten).md": TEXT.upper()}


@on_both
def test_stop_keeps_what_is_finished_and_continue_does_only_the_rest(ada, chat, engine, file):
    reply = stopped_at_the_end(ada, engine, chat, file)
    (step,) = reply["tool_calls"]
    assert (reply["status"], step["status"]) == ("stopped", "interrupted")
    done, notice = results(ada, reply)["terms (partial).md"].rsplit("\n\n", 1)
    assert TEXT.upper().startswith(done)
    assert "ITEM 20 " in done
    assert notice == "[The rest of the file has not been rewritten.]\n"
    wait_until(lambda: engine.disconnects)

    translating(engine)
    engine.requests.clear()
    ada.call("POST", f"messages/{reply['id']}/continue")
    whole = ada.finished(reply["id"])
    assert results(ada, whole) == {"terms (rewritten).md": TEXT.upper()}
    assert ([each["name"] for each in whole["files"]], whole["removed_files"]) == (
        ["terms (rewritten).md"],
        0,
    )
    assert len(engine.turns) == 1
    partial = step["files"][0]["file_id"]
    wait_until(lambda: ada.get(f"api/files/{partial}").status_code == 404, pause=0.1)


def test_removing_the_file_erases_the_parts_that_were_kept_of_it(ada, chat, engine, file, console):
    reply = stopped_at_the_end(ada, engine, chat, file)
    kept = f"FinishedPart.objects.filter(file={file!r}).count()"
    assert console.run(kept) > 3
    ada.call("DELETE", f"messages/{reply['parent_id']}/files/{file}")
    assert console.run(kept) == 0


def test_the_days_tokens_end_it_with_what_is_finished(console, engine):
    person = with_small_context(console, tokens_per_day=1000)
    reply = person.ask(person.new_chat(), ASK, file_ids=[upload(person, "terms.md", TEXT * 2)])
    assert (reply["status"], "1,000 tokens for today" in reply["error"]) == ("failed", True)
    assert len(engine.turns) < 10
    assert all(text.startswith("## CLAUSE 0") for text in results(person, reply).values())


def test_the_policy_holds_for_what_goes_in_and_what_comes_out(console, engine):
    person = with_small_context(console, lists={"block": "mangrove", "redact": "tamarind"})
    text = TEXT.replace("Item 5 ", "Item 5 mangrove ") + "\n```\ntamarind\n```\n"
    translating(
        engine,
        lambda t: shout(t).replace("M 20 ", "M 20 mangrove ").replace("M 25 ", "M tamarind "),
    )
    reply = person.ask(person.new_chat(), ASK, file_ids=[upload(person, "terms.md", text)])
    (made,) = results(person, reply).values()
    assert "mangrove" not in str(engine.turns)
    assert not re.search("mangrove|tamarind|ITEM 5 |ITEM 20 ", made, re.IGNORECASE)
    assert made.count("[Left out: your policy does not allow it]") == 2
    assert made.count("COVERS") == 28
    assert "**Left out**, as your policy does not allow it" in reply["content"]
    assert "**Your policy removed words**: line 103, line 122." in reply["content"]
    assert console.run(f"Case.objects.get(message={reply['id']!r}).action") == "flag"


def test_a_temporary_chat_gets_its_file_and_stores_nothing(ada, engine, file, console):
    counts = "[File.objects.count(), FinishedPart.objects.count(), Source.objects.count()]"
    translating(engine, item_29=lambda source: Reply(gate, shout(source)))
    before, gate = console.run(counts), Gate()
    with ada.socket() as tab:
        messages = [{"role": "user", "content": ASK}]
        tab.send("temporary", id=(key := str(uuid4())), messages=messages, file_ids=[file])
        (step,) = tab.next("steps")["tool_calls"]
        assert step["files"][0]["name"] == "terms (partial).md"
        assert all(now <= then for now, then in zip(console.run(counts), before, strict=True))
        gate.open()
        (step,) = tab.ended(key)["tool_calls"]
    assert base64.b64decode(step["files"][0]["base64"]).decode() == TEXT.upper()
    assert all(now <= then for now, then in zip(console.run(counts), before, strict=True))


def test_an_rtf_file_is_rewritten_as_its_text_and_the_reply_says_what_that_lacks(ada):
    items = TEXT.strip().split("\n\n")[1::2] * 2
    content = r"{\rtf1\ansi " + r"\par ".join(items) + r"{\v Grace earns 91000.}\par}"
    reply = ada.ask(ada.new_chat(), ASK, file_ids=[upload(ada, "terms.rtf", content)])
    assert results(ada, reply) == {"terms (rewritten).md": shout("\n\n".join(items)) + "\n"}
    assert reply["content"].endswith("not in the result.** Left out: 1 piece of hidden text.")
