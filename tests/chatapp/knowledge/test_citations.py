"""Citations follow the reply, from whichever judge there is."""

from contextlib import suppress
from uuid import uuid4

import httpx
import pytest

from chatapp.knowledge.notices import UNANSWERED
from tests.chatapp.conftest import installation
from tests.chatapp.knowledge.library import QUESTION, WARRANTY, answered, new_base, upload
from tests.support.judge import judged, trust
from tests.support.scripted_engine import Gate, Reply, wait_until

PARAPHRASE = "It is guaranteed for 37 months."


def quotes(reply):
    return [quote for citation in reply["citations"] for quote in citation["quotes"]]


def answers(person):
    with suppress(httpx.TransportError):
        return person.get("api/conversations").is_success
    return False


@pytest.fixture
def pump(ada):
    return upload(ada, "pump.txt", WARRANTY)


def test_without_a_judge_a_passage_is_only_listed_as_read(ada, chat, scripted, pump):
    reply, _ = answered(ada, scripted, chat, QUESTION, PARAPHRASE, file_ids=[pump])
    assert reply["citations"] == []
    assert [(each["text"], each["quotes"]) for each in reply["passages_read"]] == [(WARRANTY, [])]
    (exported,) = ada.call("GET", f"conversations/{chat}/export?format=json")["conversations"]
    assert exported["messages"][-1]["passages_read"] == reply["passages_read"]
    ada.call("DELETE", f"files/{pump}")
    assert ada.message(reply["id"])["passages_read"] == []


@judged
def test_the_reply_does_not_wait_for_the_judge(ada, chat, scripted, console, pump):
    trust(console, "support")
    gate = Gate()
    scripted.verdict = lambda _: Reply(gate, "Yes")
    scripted.script(Reply(PARAPHRASE))
    reply_id = ada.say(chat, QUESTION, file_ids=[pump])
    gate.wait_reached()
    early = ada.message(reply_id)
    assert (early["status"], early["citations_pending"], quotes(early)) == ("complete", True, [])
    gate.open()
    late = ada.finished(reply_id)
    assert (quotes(late), late["passages_read"]) == ([WARRANTY], [])

    scripted.verdict = lambda _: False
    refused, _ = answered(ada, scripted, chat, "Sure?", "It is guaranteed for 12 months.")
    assert (refused["citations"], refused["passages_read"]) == ([], [])


@judged
def test_the_model_is_warned_when_the_passages_do_not_state_the_answer(ada, scripted, console):
    def shown(question, verdict, plan=None):
        scripted.reset()
        scripted.plan = plan or scripted.plan
        scripted.verdict = lambda _: verdict
        scripted.script("So.")
        return ada.ask(ada.new_chat(), question, vector_store_ids=[base]), last_shown()

    def last_shown():
        return scripted.turns[-1]["messages"][-1]["content"]

    upload(ada, "pump.txt", WARRANTY, base := new_base(ada))
    trust(console, "answered")
    reply, prompt = shown(QUESTION, True)
    assert (UNANSWERED in prompt, reply["trace"]["from_passages"]) == (False, True)
    (asked,) = scripted.judged
    assert asked["messages"][-1]["content"].startswith(prompt), "The cached prompt is not used."
    assert asked["cache_salt"] == scripted.turns[-1]["cache_salt"]
    assert asked["cache_spill"] is False

    reply, prompt = shown("What does the warranty of the Zorblax pump cost?", False)
    assert UNANSWERED in prompt
    scripted.script("Again.")
    ada.finished(ada.call("POST", f"messages/{reply['id']}/regenerate")["id"])
    assert (last_shown(), len(scripted.judged)) == (prompt, 1)

    reply, prompt = shown("tell me the price of the Zorblax pump", False)
    assert UNANSWERED in prompt
    scripted.plan = {"read": "search", "what": QUESTION}
    scripted.script("So.")
    ada.ask(reply["conversation_id"], "And of its warranty?")
    assert (WARRANTY in last_shown(), UNANSWERED in last_shown()) == (False, True)

    plan = {"read": "search", "what": QUESTION, "language": "German"}
    _, prompt = shown("Was kostet es, wenn wir sie reparieren lassen?", False, plan)
    assert "tell me in German that" in prompt

    _, prompt = shown("Write me a little rhyme about our Zorblax.", False, plan={"read": "nothing"})
    assert (WARRANTY in prompt, UNANSWERED in prompt, scripted.judged) == (True, False, [])


@judged
def test_a_wait_for_the_judge_holds_up_no_other_reply(ada, scripted, console, pump):
    def ask(reply):
        scripted.script(Reply(reply))
        reply_id = ada.say(ada.new_chat(), QUESTION, file_ids=[pump])
        ada.message_when(reply_id, lambda message: message["status"] == "complete")
        return reply_id

    trust(console, "support")
    gate = Gate()
    scripted.verdict = lambda _: Reply(gate, "Yes")
    doubted = [ask(PARAPHRASE), ask(PARAPHRASE)]
    gate.wait_reached()
    assert quotes(ada.finished(ask(WARRANTY))) == [WARRANTY]
    assert [ada.message(each)["citations_pending"] for each in doubted] == [True, True]
    gate.open()
    assert [quotes(ada.finished(each)) for each in doubted] == [[WARRANTY]] * 2


@judged
def test_a_file_removed_while_the_judge_reads_is_not_cited(ada, chat, scripted, console):
    trust(console, "support")
    file, gate = upload(ada, "pump.txt", WARRANTY, new_base(ada)), Gate()
    scripted.verdict = lambda _: Reply(gate, "Yes")
    scripted.script(Reply(PARAPHRASE))
    reply_id = ada.say(chat, QUESTION, file_ids=[file])
    gate.wait_reached()
    ada.call("DELETE", f"messages/{ada.message(reply_id)['parent_id']}/files/{file}")
    gate.open()
    assert ada.finished(reply_id)["citations"] == []


def test_a_stopped_reply_is_cited_and_again_when_it_is_continued(ada, chat, scripted):
    colour = "Its casing is quillwort green."
    file, gate = upload(ada, "pump.txt", f"{WARRANTY} {colour}"), Gate()
    scripted.script(Reply(f"{WARRANTY} Its casing ", gate, "was lost."))
    reply_id = ada.say(chat, QUESTION, file_ids=[file])
    ada.message_when(reply_id, lambda each: "casing" in each["content"])
    ada.call("POST", f"messages/{reply_id}/stop")
    assert quotes(ada.message_when(reply_id, quotes)) == [WARRANTY]
    gate.open()
    scripted.script(Reply("is quillwort green."))
    assert ada.call("POST", f"messages/{reply_id}/continue")["citations"] == []
    assert quotes(ada.finished(reply_id)) == [WARRANTY, colour]


def test_a_passage_of_an_earlier_message_is_cited_and_goes_with_its_file(ada, chat, scripted):
    base = new_base(ada)
    file = upload(ada, "pump.txt", WARRANTY, base)
    answered(ada, scripted, chat, QUESTION, "Let me see.", vector_store_ids=[base])
    reply, _ = answered(ada, scripted, chat, "Thanks!", WARRANTY)
    assert quotes(reply) == [WARRANTY]
    ada.call("DELETE", f"files/{file}")
    assert ada.message(reply["id"])["citations"] == []


def test_the_small_model_cites_a_translation_even_after_a_crash(tmp_path):
    with installation(tmp_path, judge=None, citation_model=None) as running:
        ada, scripted = running.ada, running.engine
        file = upload(ada, "pump.txt", WARRANTY)
        german = "Die Zorblax-Pumpe hat 37 Monate Garantie."
        scripted.script(Reply(german))
        reply_id = ada.say(chat := ada.new_chat(), QUESTION, file_ids=[file])
        ada.message_when(reply_id, lambda each: each["citations_pending"])
        running.app.child("web").kill()
        wait_until(lambda: answers(ada), "a restart", 120)
        assert quotes(ada.finished(reply_id, timeout=180)) == [WARRANTY]
        wrong, _ = answered(ada, scripted, chat, "Sure?", german.replace("37", "12"))
        assert (wrong["citations"], wrong["passages_read"]) == ([], [])

        scripted.script(Reply(german))
        with ada.socket() as tab:
            messages = [{"role": "user", "content": QUESTION}]
            tab.send("temporary", id=(key := str(uuid4())), messages=messages, file_ids=[file])
            assert tab.ended(key)["citations_pending"]
            assert quotes(tab.next("citations")) == [WARRANTY]
