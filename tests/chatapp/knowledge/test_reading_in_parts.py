"""A long file read part by part, with the request in hand."""

import re
from uuid import uuid4

import pytest

from tests.chatapp.knowledge.library import handbook, upload, with_small_context
from tests.support.scripted_engine import End, Fail, Gate, Refusal, Reply, wait_until

ASK = "Liste alle Fristen auf."
FACTS = [f"The {name} report is due in May." for name in ("Aardvark", "Manatee", "Zebu")]
TEXT = handbook(*FACTS, sections=25)


def prompt_of(body):
    return body["messages"][-1]["content"]


def is_part(body):
    return body.get("priority") == 9


def facts_in(prompt):
    return (
        " ".join(re.findall(r"The \w+ report is due in May\.", prompt))
        or "NONE\n\nIt has no dates."
    )


def noting(engine, note=facts_in, answer=FACTS[1]):
    engine.default = lambda body: note(prompt_of(body)) if is_part(body) else answer


def parts_of(engine):
    return [prompt_of(body) for body in engine.turns if is_part(body)]


@pytest.fixture(autouse=True)
def engine(scripted, monkeypatch):
    monkeypatch.setattr(scripted, "default", scripted.default)
    scripted.plan = {"read": "all"}
    noting(scripted)
    return scripted


@pytest.fixture
def ada(console):
    return with_small_context(console)


@pytest.fixture
def file(ada):
    return upload(ada, "year.md", TEXT)


def test_each_part_of_each_file_is_read_once_with_the_chat_in_hand(
    ada, chat, engine, file, console
):
    engine.script("Noted.")
    ada.ask(chat, "I only care about reports.")
    other = upload(ada, "next.md", TEXT.replace("Zebu", "Yak"))
    reply = ada.ask(chat, ASK, file_ids=[file, other])
    parts, last = parts_of(engine), prompt_of(engine.turns[-1])
    assert all(
        len(re.findall(rf"^Part {n}$", "\n".join(parts), re.MULTILINE)) == 2 for n in range(25)
    )
    assert all(ASK in part and "User: I only care about reports." in part for part in parts)
    assert [last.count(name) for name in ("Aardvark", "Manatee", "Zebu", "Yak")] == [2, 2, 1, 1]
    assert "NONE" not in last
    trace = reply["trace"]
    assert [(each["read"], each["in_parts"]) for each in trace["coverage"]] == [(100, True)] * 2
    assert (trace["parts_missed"], trace["notes_merged"], trace["files_skipped"]) == ([], False, 0)
    cited = ada.message_when(reply["id"], lambda message: message["citations"])["citations"]
    assert cited[0]["quotes"] == [FACTS[1]]
    assert console.run(f"FinishedPart.objects.filter(reply={reply['id']!r}).count()") == 0


def test_notes_that_exceed_the_room_are_merged_and_both_are_told(ada, chat, engine, file):
    def note(prompt):
        padding = "" if "Shorten them" in prompt else " ".join(f"w{n}" for n in range(200))
        return f"{facts_in(prompt)} {padding}"

    noting(engine, note)
    reply = ada.ask(chat, ASK, file_ids=[file])
    last = prompt_of(engine.turns[-1])
    assert all(fact in last for fact in FACTS)
    assert "These notes were shortened" in last
    assert (reply["trace"]["notes_merged"], reply["trace"]["parts_missed"]) == (True, [])
    assert reply["trace"]["coverage"][0]["read"] == 100


def test_a_merging_that_fails_still_fits_and_says_what_it_cut(ada, chat, engine, file):
    noting(engine, lambda _: " ".join(f"w{n}" for n in range(240)))
    reply = ada.ask(chat, ASK, file_ids=[file])
    assert reply["status"] == "complete"
    assert "the notes on it were cut off" in reply["trace"]["parts_missed"][0]
    assert "the notes on it were cut off" in prompt_of(engine.turns[-1])


def test_parts_are_not_split_on_and_on_for_a_model_that_never_stops(ada, chat, engine):
    file = upload(ada, "year.md", handbook(*FACTS, sections=60))  # more parts than begin at once
    noting(engine, lambda _: Reply("It says", End("length")))
    reply = ada.ask(chat, ASK, file_ids=[file])
    assert "the notes on it were cut off" in reply["trace"]["parts_missed"][0]
    assert len(re.findall(r"^Part 59$", "\n".join(parts_of(engine)), re.MULTILINE)) == 1


def test_what_was_not_read_is_told_also_when_regenerated(console, engine):
    def note(prompt):
        if "Aardvark" in prompt:
            return Refusal(400, "Not this.")
        is_long = "Zebu" in prompt and prompt.count("\nPart ") > 3
        return Reply("It says", End("length")) if is_long else facts_in(prompt)

    noting(engine, note)
    person = with_small_context(console, lists={"block": "Manatee"})
    reply = person.ask(person.new_chat(), ASK, file_ids=[upload(person, "year.md", TEXT)])
    refused, withheld = reply["trace"]["parts_missed"]
    assert re.fullmatch(r"year\.md, 0-\d% through: the model's server refused it\.", refused)
    assert withheld == "year.md, some of 48-52% through: your policy kept it from the model."
    last = prompt_of(engine.turns[-1])
    assert all(gap.removeprefix("year.md, ") in last for gap in (refused, withheld))
    assert (FACTS[2] in last, "It says" in last, "Manatee" in str(engine.turns)) == (1, 0, 0)
    assert 85 < reply["trace"]["coverage"][0]["read"] < 100

    asked = len(parts_of(engine))
    again = person.finished(person.call("POST", f"messages/{reply['id']}/regenerate")["id"])
    assert (again["trace"]["parts_missed"], len(parts_of(engine))) == ([refused, withheld], asked)


def test_parts_run_side_by_side_and_continue_reads_only_those_left(
    ada, chat, engine, file, console
):
    gate = Gate()
    noting(engine, lambda prompt: Reply(gate) if "Manatee" in prompt else facts_in(prompt))
    key = ada.say(chat, ASK, file_ids=[file])
    wait_until(lambda: gate.reached and any("Zebu" in part for part in parts_of(engine)))
    kept = f"FinishedPart.objects.filter(reply={key!r}).count()"
    wait_until(lambda: console.run(kept) == len(parts_of(engine)) - 1)
    waiting = ada.message_when(key, lambda m: "part 1 " not in m["waiting"]["detail"])["waiting"]
    assert re.match(r"Reading year\.md, part [23] of \d", waiting["detail"])
    assert 0 < waiting["tokens_read"] < waiting["prompt_tokens"]
    ada.call("POST", f"messages/{key}/stop")
    wait_until(lambda: engine.disconnects)

    noting(engine)
    engine.requests.clear()
    ada.call("POST", f"messages/{key}/continue")
    assert ada.finished(key)["status"] == "complete"
    assert ["Manatee" in part for part in parts_of(engine)] == [True]
    assert all(fact in prompt_of(engine.turns[-1]) for fact in FACTS)


def test_a_temporary_chat_outlasts_an_engines_fault_and_stores_nothing(ada, engine, file, console):
    faults = [Reply(gate := Gate(), Fail())]
    noting(engine, lambda p: faults.pop() if "Zebu" in p and faults else facts_in(p))
    with ada.socket() as tab:
        messages = [{"role": "user", "content": ASK}]
        tab.send("temporary", id=(key := str(uuid4())), messages=messages, file_ids=[file])
        last = re.compile(r"part (\d) of \1")
        tab.next("waiting", lambda event: last.search(event["waiting"]["detail"] or ""))
        assert console.run(f"FinishedPart.objects.filter(file={file!r}).count()") == 0
        gate.open()
        assert tab.ended(key)["status"] == "complete"
    assert [sum(fact in part for part in parts_of(engine)) for fact in FACTS] == [1, 1, 2]
