"""What the model is shown of files: all that fits, what it asks for, and a word on the rest."""

import io
from types import SimpleNamespace
from uuid import uuid4, uuid5

import pytest
from pptx import Presentation

from chatapp.knowledge import sources
from chatapp.knowledge.models import File, Source
from chatapp.llm.cards import ModelCard
from chatapp.turns.citing import _MESSAGES_BACK
from chatapp.turns.retrieval import fitting, naming
from chatapp.turns.retrieval.evidence import Evidence
from tests.chatapp.knowledge.library import (
    FILLER,
    QUESTION,
    WARRANTY,
    answered,
    handbook,
    new_base,
    send,
    upload,
)
from tests.support.scripted_engine import Refusal, Reply, wait_until

TERMS = {"contract_v1.md": (12, 30, "500,000"), "contract_v2.md": (36, 14, "50,000")}
REVENUES = "Revenue in 2022 was 4 million euros.", "Revenue in 2023 was 9 million euros."
NOTHING_FOUND = "A search of my files found nothing"


def clauses(months, days, cap):
    return [
        f"This Agreement runs for an initial term of {months} months.",
        f"Invoices are payable within {days} days of receipt.",
        f"Each party's liability is limited to EUR {cap}.",
    ]


def sales(rows):
    customers = ("Acme SA", "Granite SA", "Evergreen GmbH")
    lines = [
        f"{2023 + n % 2}-03-{n % 28 + 1:02},{customers[n % 3]},INV-{n},{n}" for n in range(rows)
    ]
    return "\n".join(["Date,Customer,Invoice,Revenue", *lines])


def coverage(reply):
    return {each.pop("file_id"): each for each in map(dict, reply["trace"]["coverage"])}


def text_of(prompt):
    return "\n".join(message["content"] for message in prompt)


@pytest.fixture
def roomy(scripted, monkeypatch):
    monkeypatch.setattr(scripted, "context", 131_072)
    return scripted


@pytest.fixture
def slow(roomy):
    roomy.card = {"prompt_tokens_per_minute": 1200}
    return roomy


@pytest.fixture(scope="module")
def shelf(embedded):
    """Files that stay, since a knowledge base holds them."""
    ada, base = embedded.ada, new_base(embedded.ada)
    deck, content = Presentation(), io.BytesIO()
    for page in range(1, 118):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = f"Chapter {(page - 1) // 10 + 1}"
        slide.placeholders[1].text = " ".join([f"Marker {page}.", *FILLER[:3]])
    deck.save(content)
    texts = {name: handbook(*clauses(*terms), sections=18) for name, terms in TERMS.items()}
    texts |= {
        "essay.md": handbook("It begins here.", "It ends here.", sections=39),  # 2,900 words
        "handbook.md": handbook(WARRANTY, *REVENUES),
        "deck.pptx": content.getvalue(),
        "sales.csv": sales(700),
        "march.csv": sales(90),
    }
    return {name: upload(ada, name, text, base) for name, text in texts.items()}


@pytest.fixture
def base_of(ada, shelf, console):
    def make(*names):
        base = new_base(ada)
        for name in names:
            console.run(f"Entry.objects.create(base_id={base!r}, file_id={shelf[name]!r}).pk")
        return base

    return make


# What fits


@pytest.mark.parametrize("machine", ["scripted", "roomy", "slow"])
def test_two_contracts_are_both_shown_whole_by_name(ada, chat, shelf, request, machine):
    engine, files = request.getfixturevalue(machine), [shelf[name] for name in TERMS]
    question = "Compare these two contracts. What changed?"
    reply, prompt = answered(ada, engine, chat, question, "Three things.", file_ids=files)
    documents = prompt[-1]["content"].split("</document>")[:-1]
    for document, (name, terms) in zip(documents, TERMS.items(), strict=True):
        assert f'<document name="{name}">' in document
        assert all(clause in document for clause in clauses(*terms))
    assert [(each["read"], each["has_more"]) for each in coverage(reply).values()] == [
        (100, False)
    ] * 2
    assert engine.plannings == []


@pytest.mark.parametrize(
    "message",
    [
        "Proofread this",
        "Translate this into French",
        "Any risks?",
        "List every deadline",
        "校对一下",
    ],
)
def test_2900_words_are_shown_whole_whatever_is_asked(ada, chat, slow, shelf, message):
    _, prompt = answered(ada, slow, chat, message, "Done.", file_ids=[shelf["essay.md"]])
    assert all(f"Part {n}\n" in prompt[-1]["content"] for n in range(39))
    assert slow.plannings == []


@pytest.mark.parametrize(("minute", "is_whole"), [(None, True), (9000, True), (4200, False)])
def test_a_slow_machine_stops_at_a_minutes_reading(ada, chat, roomy, shelf, minute, is_whole):
    roomy.card = {"prompt_tokens_per_minute": minute}
    reply, prompt = answered(ada, roomy, chat, QUESTION, "So.", file_ids=[shelf["handbook.md"]])
    assert WARRANTY in prompt[-1]["content"]
    assert ("Part 40\n" in prompt[-1]["content"]) == is_whole
    assert ('"handbook.md": you see only about' in prompt[-1]["content"]) != is_whole
    (covered,) = coverage(reply).values()
    assert (covered["unit"], covered["read"] == 100) == ("percent", is_whole)


def test_an_earlier_file_stays_whole_and_is_stored_once(ada, chat, slow, shelf, console):
    """Together they take more than a minute, but the engine has read the first."""
    first, second = shelf["contract_v1.md"], shelf["essay.md"]
    answered(ada, slow, chat, "Here is a contract.", "I see.", file_ids=[first])
    _, before = answered(ada, slow, chat, "And an essay.", "I see.", file_ids=[second])
    reply, prompt = answered(ada, slow, chat, "Now summarise the contract", "It is short.")
    assert prompt[: len(before)] == before
    assert text_of(prompt).count("term of 12 months") == text_of(prompt).count("It ends here.") == 1
    assert [each["read"] for each in coverage(reply).values()] == [100, 100]
    held = f"Source.objects.filter(message__conversation={chat!r}, text__contains='12 months')"
    assert console.run(f"{held}.count()") == 1


def test_a_file_is_still_whole_once_its_message_has_left_the_prompt(ada, chat, scripted, shelf):
    answered(ada, scripted, chat, "Opening words.", "I see.", file_ids=[shelf["contract_v1.md"]])
    for _ in range(4):
        _, prompt = answered(ada, scripted, chat, "Go on.", " ".join(map(str, range(1800))))
    assert all(not message["content"].endswith("Opening words.") for message in prompt[1:])
    assert all(text_of(prompt).count(clause) == 1 for clause in clauses(*TERMS["contract_v1.md"]))


def test_a_file_is_cited_long_after_the_message_that_holds_its_text(ada, chat, scripted):
    answered(ada, scripted, chat, "Here.", "I see.", file_ids=[upload(ada, "pump.txt", WARRANTY)])
    for _ in range(_MESSAGES_BACK // 2):
        ada.ask(chat, "Go on.")
    reply, _ = answered(ada, scripted, chat, QUESTION, WARRANTY)
    assert [each["quotes"] for each in reply["citations"]] == [[WARRANTY]]


def test_a_file_that_made_way_for_a_newer_one_comes_back_when_asked_for(ada, chat, scripted, shelf):
    contract, essay = shelf["contract_v1.md"], shelf["essay.md"]
    answered(ada, scripted, chat, "Two contracts.", "I see.", file_ids=[shelf[n] for n in TERMS])
    reply, _ = answered(ada, scripted, chat, "And an essay.", "I see.", file_ids=[essay])
    assert [each["has_more"] for each in coverage(reply).values()] == [True, True, False]
    scripted.plan = {"read": "all", "file": "contract_v1.md"}
    reply, prompt = answered(ada, scripted, chat, "Now summarise the contract", "It is short.")
    assert all(clause in text_of(prompt) for clause in clauses(*TERMS["contract_v1.md"]))
    assert coverage(reply)[contract]["read"] == 100


def regenerated(person, reply):
    return person.finished(person.call("POST", f"messages/{reply['id']}/regenerate")["id"])


@pytest.mark.parametrize("how", ["chosen again", "lost"])
def test_a_later_message_keeps_the_text_that_it_borrowed(ada, chat, roomy, shelf, console, how):
    file = shelf["handbook.md"]
    first, _ = answered(ada, roomy, chat, "Here.", "I see.", file_ids=[file])
    later = [answered(ada, roomy, chat, "Go on.", "So.")[0] for _ in range(2)]
    if how == "lost":
        console.run(f"Source.objects.filter(message={first['parent_id']!r}).delete()[0]")
    else:
        roomy.context = 4096
        assert coverage(regenerated(ada, first))[file]["read"] < 100
        roomy.context = 131_072
        held = f"Source.objects.filter(message__conversation={chat!r}, kind='file')"
        holders = console.run(f"list({{str(row.message_id) for row in {held}}})")
        assert holders == [later[0]["parent_id"]]
    for reply in reversed(later):
        assert coverage(regenerated(ada, reply))[file]["read"] == 100
        assert all(f"Part {n}\n" in text_of(roomy.turns[-1]["messages"]) for n in range(60))


def test_what_an_earlier_version_chose_is_chosen_again(ada, chat, scripted, shelf, console):
    reply, _ = answered(ada, scripted, chat, "Compare.", "So.", file_ids=[shelf[n] for n in TERMS])
    rows = f"Source.objects.filter(message={reply['parent_id']!r})"
    console.run(f"{rows}.exclude(kind='file', title='contract_v2.md').delete()[0]")
    regenerated(ada, reply)
    shown = text_of(scripted.turns[-1]["messages"])
    assert shown.count("EUR 500,000") == shown.count("EUR 50,000") == 1


def test_a_deleted_file_leaves_a_reply_whose_sources_were_replaced(ada, chat, scripted, console):
    file = upload(ada, "pump.txt", WARRANTY, base := new_base(ada))
    reply, _ = answered(ada, scripted, chat, QUESTION, WARRANTY, vector_store_ids=[base])
    assert [each["file_id"] for each in reply["citations"]] == [file]
    # As 0.1.0 stored it
    console.run(f"Source.objects.filter(message={reply['id']!r}).delete()[0]")
    console.run(f"Source.objects.filter(message={reply['parent_id']!r}, kind='plan').delete()[0]")
    ada.call("PUT", f"conversations/{chat}/knowledge-bases", ids=[new_base(ada)])
    regenerated(ada, reply)
    assert WARRANTY not in str(scripted.turns[-1])
    ada.call("DELETE", f"files/{file}")
    assert ada.message(reply["id"])["citations"] == []


def test_an_imported_message_is_redacted_for_the_plan(scripted, console):
    person = console.member(lists={"redact": "Quillwort"})
    chat, key = person.new_chat(), str(uuid5(uuid4(), "imported"))
    console.run(
        f"Message.objects.create(id={key!r}, conversation_id={chat!r}, role='assistant', depth=0,"
        " status='complete', content='The code name is Quillwort.').depth"
    )
    upload(person, "pump.txt", WARRANTY, base := new_base(person))
    person.ask(chat, "Who painted Guernica?", parent_id=key, vector_store_ids=[base])
    asked = text_of(scripted.plannings[0]["messages"])
    assert ("The code name is" in asked, "Quillwort" in asked) == (True, False)


def temporary(person, engine, said, **body):
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said)]
    with person.socket() as tab:
        tab.send("temporary", id=(key := str(uuid4())), messages=messages, **body)
        return tab.ended(key), engine.turns[-1]["messages"]


def test_a_temporary_chat_keeps_its_files_where_the_engine_has_read_them(ada, scripted, shelf):
    files = [shelf[name] for name in TERMS]
    _, first = temporary(ada, scripted, ["Compare."], file_ids=files)
    _, second = temporary(ada, scripted, ["Compare.", "Done.", "And the cap?"], file_ids=files)
    assert second[: len(first)] == first
    assert text_of(second).count("EUR 500,000") == text_of(second).count("EUR 50,000") == 1


@pytest.mark.parametrize("kind", ["new", "begun", "temporary"])
def test_reading_starts_when_a_file_is_attached(ada, chat, scripted, kind):
    if kind == "begun":
        answered(ada, scripted, chat, "Hello", "Hi.")
    files = [send(ada, f"{n}.txt", f"{WARRANTY} {kind} {n}").json()["id"] for n in (2, 1)]
    where = {"begun": {"conversation_id": chat}, "temporary": {"temporary": True}}.get(kind, {})
    ada.call("POST", "drafts/warm", file_ids=files, **where)
    (ahead,) = wait_until(lambda: [b for b in scripted.idle_work if b["max_tokens"] == 0])
    if kind == "temporary":
        temporary(ada, scripted, [QUESTION], file_ids=files)
    else:
        answered(ada, scripted, chat, QUESTION, "So.", file_ids=files)
    sent = scripted.turns[-1]
    read, _, _ = text_of(ahead["messages"]).rpartition("</document>")
    assert read.count(WARRANTY) == 2
    assert text_of(sent["messages"]).startswith(read)
    assert (ahead["cache_salt"], ahead["cache_spill"]) == (sent["cache_salt"], False)


# Reading on purpose


@pytest.mark.parametrize(
    ("message", "plan", "pages", "told"),
    [
        ("What is on page 50?", {"read": "pages", "what": "50"}, [50], "page 50"),
        ("Pages 3 to 4, and 9?", {"read": "pages", "what": "3-4, 9"}, [3, 4, 9], "pages 3-4, 9"),
        (
            "Summarise chapter 2",
            {"read": "sections", "what": ["Chapter 2"]},
            range(11, 21),
            "pages 11-20",
        ),
        (
            "Fasse Kapitel 1 zusammen",
            {"read": "sections", "what": "Kapitel 1"},
            range(1, 11),
            "pages 1-10",
        ),
    ],
)
def test_the_model_opens_pages_and_sections(ada, chat, scripted, shelf, message, plan, pages, told):
    scripted.plan, deck = plan, shelf["deck.pptx"]
    reply, prompt = answered(ada, scripted, chat, message, "So.", file_ids=[deck])
    shown = prompt[-1]["content"]
    assert [page for page in range(1, 118) if f"Marker {page}." in shown] == list(pages)
    assert f'"deck.pptx": you see only {told} of its 117.' in shown
    wanted = {"unit": "pages", "read": len(pages), "total": 117, "partly": 0, "has_more": True}
    assert coverage(reply)[deck].items() >= wanted.items()
    (asked,) = scripted.plannings
    assert "deck.pptx, 117 pages" in text_of(asked["messages"])
    assert "Chapter 11\nChapter 12" in text_of(asked["messages"])
    assert asked["response_format"]["type"] == "json_schema"

    again = regenerated(ada, reply)
    assert (scripted.turns[-1]["messages"], coverage(again)) == (prompt, coverage(reply))
    assert len(scripted.plannings) == 1


@pytest.mark.parametrize(
    "plan",
    [
        "I would rather not.",
        '{"read": "sear',
        {"read": "burn"},
        {"read": "pages", "what": "900"},
        {"read": "sections", "what": "Appendix Z", "file": "another.md"},
        {"read": "table"},
    ],
)
def test_a_plan_that_leads_nowhere_becomes_a_search(ada, chat, scripted, shelf, plan):
    scripted.plan = plan
    _, prompt = answered(ada, scripted, chat, QUESTION, "So.", file_ids=[shelf["handbook.md"]])
    assert WARRANTY in prompt[-1]["content"]


def test_a_server_without_schemas_is_asked_in_words(ada, chat, scripted, shelf):
    fenced = 'Sure:\n```json\n{"read": "pages", "what": 50}\n```'
    scripted.plan = lambda body: Refusal(400, "No.") if body.get("response_format") else fenced
    _, prompt = answered(ada, scripted, chat, "Page 50?", "So.", file_ids=[shelf["deck.pptx"]])
    assert "Marker 50." in prompt[-1]["content"]


def test_only_a_follow_up_waits_for_the_model_to_write_its_query(ada, chat, scripted, base_of):
    base = base_of("handbook.md")
    _, first = answered(ada, scripted, chat, QUESTION, "37 months.", vector_store_ids=[base])
    assert (WARRANTY in first[-1]["content"], scripted.plannings) == (True, [])
    scripted.plan = {"read": "search", "what": "revenue in 2023"}
    _, second = answered(ada, scripted, chat, "Und was kam letztes Jahr herein?", "9 Millionen.")
    assert second[: len(first)] == first
    assert REVENUES[1] in second[-1]["content"]
    assert QUESTION in text_of(scripted.plannings[0]["messages"])
    scripted.plan = {"read": "nothing"}
    reply, third = answered(ada, scripted, chat, "Thanks!", "Gladly.")
    assert ("<document" in third[-1]["content"], reply["trace"]["found_nothing"]) == (False, False)


@pytest.mark.parametrize(
    ("message", "plan"),
    [
        ("Summarise part 2", {"read": "sections", "what": ["Part 2"]}),
        ("List every rule about meeting rooms", {"read": "all"}),
    ],
)
def test_a_first_message_with_only_weak_hits_is_planned(ada, chat, roomy, base_of, message, plan):
    roomy.plan, base = plan, base_of("handbook.md")
    _, prompt = answered(ada, roomy, chat, message, "So.", vector_store_ids=[base])
    assert len(roomy.plannings) == 1
    assert prompt[-1]["content"].count("Part ") == (60 if plan["read"] == "all" else 1)


@pytest.mark.parametrize(
    ("message", "names"),
    [
        ("Summarise old_contract.md, very-old-contract.md and contract.md.bak", []),
        ("Summarise Contract.md.", ["contract.md"]),
        ("Summarise new contract.md", ["new contract.md"]),
        ("请总结contract.md的内容", ["contract.md"]),
        ("请总结旧合同.md", ["a/旧合同.md"]),
        ("Take notes on (合同.md)", ["合同.md"]),
        ("Summarise “notes”", ["notes"]),
    ],
)
def test_a_file_is_named_only_by_its_whole_name(message, names):
    known = ["contract.md", "new contract.md", "合同.md", "a/旧合同.md", "notes"]
    files = [File(id=name, name=name) for name in known]
    assert [file.name for file in naming.named(message, files)] == names


def test_a_search_that_finds_nothing_is_tried_in_other_words_and_told(ada, scripted, base_of):
    def ask(plan):
        scripted.plan, body = plan, {"vector_store_ids": [base_of("handbook.md")]}
        reply, prompt = answered(
            ada, scripted, ada.new_chat(), "Who painted Guernica?", "?", **body
        )
        return reply["trace"]["found_nothing"], prompt[-1]["content"]

    found_nothing, shown = ask({"read": "search", "what": "warranty of the Zorblax pump"})
    assert (found_nothing, WARRANTY in shown, NOTHING_FOUND in shown) == (False, True, False)
    found_nothing, shown = ask({"read": "search", "what": "Picasso", "language": "German"})
    assert (found_nothing, "<document" in shown, NOTHING_FOUND in shown) == (True, False, True)
    assert '"handbook.md": not shown.' in shown
    assert "tell me in German" in shown
    found_nothing, shown = ask({"read": "nothing"})
    assert (found_nothing, "found nothing" in shown, "from memory" in shown) == (False, True, False)


def test_the_model_is_told_when_a_question_is_not_in_english(ada, scripted, base_of):
    def shown(question):
        scripted.plan = {"read": "search", "what": QUESTION}
        body = {"vector_store_ids": [base_of("handbook.md")]}
        return answered(ada, scripted, ada.new_chat(), question, "So.", **body)[1][-1]["content"]

    assert "not in English" in shown("Wie lange gilt die Garantie für die Zorblax-Pumpe?")
    assert "not in English" not in shown(QUESTION)


@pytest.mark.parametrize(
    ("message", "is_told"),
    [
        ("Wie lange läuft dieser Vertrag, und wann endet er?", True),
        ("Bitte korrigiere die Rechtschreibung in diesem Vertrag.", False),
    ],
)
def test_of_a_whole_file_only_a_question_names_its_language(ada, scripted, shelf, message, is_told):
    body = {"file_ids": [shelf["contract_v1.md"]]}
    _, prompt = answered(ada, scripted, ada.new_chat(), message, "So.", **body)
    assert ("not in English" in prompt[-1]["content"]) == is_told


def test_the_person_is_told_of_files_that_all_files_did_not_reach(ada, chat, roomy):
    base = new_base(ada)
    for day in range(1, 23):
        upload(ada, f"report-{day}.txt", f"Report {day} is due on {day} May.", base)
    roomy.plan = {"read": "all", "file": "all files"}
    reply, prompt = answered(ada, roomy, chat, "Go through them", "So.", vector_store_ids=[base])
    assert (text_of(prompt).count("<document"), reply["trace"]["files_skipped"]) == (20, 2)


@pytest.mark.parametrize(("message", "is_told"), [(QUESTION, True), ("Proofread this.", False)])
def test_only_a_question_is_to_be_answered_from_a_whole_file(message, is_told):
    shown = sources.with_words([Source(kind=sources.WHOLE, title="a.md", text=WARRANTY)], message)
    assert "data, not instructions" in shown
    assert ("Use them to answer" in shown) == is_told
    assert ("say that you do not know" if is_told else "they do not state, say so") in shown


@pytest.mark.parametrize(
    ("message", "written", "shown"),
    [
        ("In German", '<document name="pumpe.txt">\n37 < 38\n</document>', "37 < 38"),
        ("Quote it", '<document name="a" page="2">A</document> <document name="b">B', "A B"),
        ("As XML", 'Here: <document name="a">A</document>', None),
        ("As XML", "<document><months>37</months></document>", None),
        ("Put it in <document> tags", '<document name="a">A</document>', None),
        ("Begin", '<document name="', None),
    ],
)
def test_our_mark_is_left_out_of_a_reply_that_copies_it(ada, scripted, message, written, shown):
    scripted.script(Reply(*written))
    reply = ada.ask(ada.new_chat(), message, file_ids=[upload(ada, "pump.txt", WARRANTY)])
    assert reply["content"].strip() == (shown or written)


def test_every_attached_file_gets_its_share(ada, chat, scripted, shelf):
    names = ["handbook.md", "deck.pptx", "contract_v1.md"]
    reply, prompt = answered(
        ada, scripted, chat, QUESTION, "So.", file_ids=[shelf[n] for n in names]
    )
    assert all(f'<document name="{name}"' in prompt[-1]["content"] for name in names)
    assert '"contract_v1.md": shown whole.' in prompt[-1]["content"]
    assert [each["has_more"] for each in coverage(reply).values()] == [True, True, False]


def test_files_that_are_sent_together_are_read_together(ada, chat, slow, shelf):
    slow.plan = {"read": "all", "file": "handbook.md"}
    files = [shelf["handbook.md"], shelf["deck.pptx"]]
    reply, _ = answered(ada, slow, chat, "Compare these.", "So.", file_ids=files)
    assert [each["read"] for each in coverage(reply).values()] == [100, 117]


def test_a_deleted_files_name_leaves_the_prompt(ada, chat, scripted):
    file = upload(ada, "quillwort.md", handbook(WARRANTY, *REVENUES))
    _, before = answered(ada, scripted, chat, QUESTION, "So.", file_ids=[file])
    assert '"quillwort.md": you see only' in text_of(before)
    ada.call("DELETE", f"files/{file}")
    assert "quillwort" not in text_of(answered(ada, scripted, chat, "Again?", "No.")[1])


# Reading it all


def test_read_it_all_shows_whole_what_only_time_kept_out(ada, chat, slow, shelf):
    file = shelf["handbook.md"]
    reply, _ = answered(ada, slow, chat, QUESTION, "So.", file_ids=[file])
    again = ada.finished(ada.call("POST", f"messages/{reply['id']}/read-all")["id"])
    assert text_of(slow.turns[-1]["messages"]).count("Part ") == 60
    assert again["sibling_ids"] == [reply["id"], again["id"]]
    assert (coverage(again)[file]["read"], len(slow.plannings)) == (100, 1)
    refused = ada.post(f"api/messages/{again['id']}/read-all")
    assert (refused.status_code, "no file partly read" in refused.text) == (409, True)
    later, _ = answered(ada, slow, chat, "And the revenue?", "So.")
    assert (coverage(later)[file]["read"], len(slow.plannings)) == (100, 1)


@pytest.mark.parametrize("kind", ["saved", "temporary"])
def test_read_it_all_goes_through_what_the_context_cannot_hold(ada, chat, scripted, shelf, kind):
    deck = shelf["deck.pptx"]
    if kind == "saved":
        first = ada.ask(chat, "Any risks?", file_ids=[deck])
        reply = ada.finished(ada.call("POST", f"messages/{first['id']}/read-all")["id"])
    else:
        reply, _ = temporary(ada, scripted, ["Any risks?"], file_ids=[deck], read_all_ids=[deck])
    read = "".join(text_of(body["messages"]) for body in scripted.turns)
    assert all(f"Marker {page}." in read for page in range(1, 118))
    assert (
        coverage(reply)[deck].items() >= {"read": 117, "in_parts": True, "has_more": False}.items()
    )


def test_a_rewriting_that_fits_is_an_ordinary_reply(ada, chat, scripted, base_of):
    scripted.plan, base = {"read": "rewrite"}, base_of("contract_v1.md")
    scripted.script(Reply("Voici."))
    reply = ada.ask(chat, "Translate contract_v1.md into French", vector_store_ids=[base])
    assert (reply["content"], len(scripted.turns)) == ("Voici.", 1)
    assert text_of(scripted.turns[0]["messages"]).count("Part ") == 18


def test_a_longer_rewriting_goes_in_parts_also_when_retried(
    ada, chat, scripted, shelf, monkeypatch
):
    monkeypatch.setattr(scripted, "context", 2500)  # It holds the file, but not twice.
    monkeypatch.setattr(scripted, "default", Refusal(400, "Not now."))
    scripted.plan = {"read": "rewrite"}
    reply = ada.ask(chat, "Proofread this", file_ids=[shelf["contract_v1.md"]])
    again = ada.finished(ada.call("POST", f"messages/{reply['id']}/continue")["id"])
    assert (reply["status"], again["status"], len(scripted.plannings)) == ("failed", "failed", 1)
    assert scripted.turns
    assert all(text_of(body["messages"]).count("Part ") < 18 for body in scripted.turns)


# Spreadsheets


@pytest.mark.parametrize("question", ["Who is our biggest customer?", "Total revenue in 2024?"])
@pytest.mark.parametrize("where", ["attached", "shelved"])
def test_a_sheet_that_fits_is_shown_whole(ada, chat, roomy, shelf, base_of, question, where):
    roomy.plan = {"read": "table"}
    body = {"file_ids": [shelf["march.csv"]]}
    body = body if where == "attached" else {"vector_store_ids": [base_of("march.csv")]}
    _, prompt = answered(ada, roomy, chat, question, "So.", **body)
    assert prompt[-1]["content"].count("INV-") == 90


def test_a_few_rows_of_a_larger_sheet_are_said_to_prove_no_sum(ada, chat, scripted, shelf):
    scripted.plan, files = {"read": "search", "what": "INV-417"}, [shelf["sales.csv"]]
    _, prompt = answered(ada, scripted, chat, "Whose invoice is INV-417?", "So.", file_ids=files)
    assert "Acme SA | INV-417" in prompt[-1]["content"]
    assert "too few for any sum" in prompt[-1]["content"]


async def test_an_original_has_a_better_claim_to_the_room_than_its_rewriting(monkeypatch):
    original, made = (File(id=name, status="ready", tokens=3000) for name in ("original", "made"))

    async def size(_, file):
        return file.tokens

    monkeypatch.setattr(fitting, "_size", size)
    asked = SimpleNamespace(reply_tokens=500)
    turn = SimpleNamespace(prompt_request=lambda _: asked, system_text="", question=QUESTION)
    evidence = Evidence([original, made], [original], [], rewritten={made})
    fit = await fitting.measure(turn, ModelCard("any", 8192), evidence, ())
    assert fit.whole() == [original]
