import pytest

from tests.chatapp.stacks import on_both
from tests.support.scripted_engine import Gate, Reply

pytestmark = on_both


def hits(person, query):
    return person.get("api/search", params={"q": query}).raise_for_status().json()["items"]


def found(person, query):
    return [hit["conversation"]["id"] for hit in hits(person, query)]


def test_words_are_found_in_messages_replies_and_titles(ada, eve, scripted, chat):
    scripted.script("Padding words. " * 10 + "The Axolotl regrows its limbs. " + "More. " * 40)
    reply = ada.ask(chat, "Tell me of salamanders")
    titled = ada.new_chat()
    ada.call("PATCH", f"conversations/{titled}", title="Über axolotls", archived=True)

    by_title, by_text = hits(ada, "AXOLOTL")
    assert (by_title["conversation"]["id"], by_title["message_id"]) == (titled, None)
    assert (by_text["conversation"]["id"], by_text["message_id"]) == (chat, reply["id"])
    before, match, after = by_text["snippet"].values()
    assert (before[0], before[-4:], match, after[:8], after[-1]) == (
        "…",
        "The ",
        "Axolotl",
        " regrows",
        "…",
    )
    assert found(ada, "limbs regrow") == found(ada, "salamand") == [chat]
    assert found(ada, "uber") == [titled]
    assert found(ada, "axolotl giraffe") == found(eve, "axolotl") == []

    ada.call("DELETE", f"conversations/{chat}")
    assert found(ada, "limbs") == []


def test_any_script_and_any_punctuation_can_be_searched(ada, scripted, chat):
    scripted.script(
        "我喜欢机器学习。 Привет, हिन्दी भाषा, 안녕하세요, 책을, os.path.splitext(), a <=> b, Größe"
    )
    ada.ask(chat, "Mixed")
    for query in (
        "机器",
        "ПРИВЕТ",
        "हिन्दी",
        "안녕",
        "책",
        "splitext",
        "os.path.splitext(",
        "<=>",
        "größe",
    ):
        assert found(ada, query) == [chat], query
    for query in ('"', "zzz' OR 1=1 --", "zzz* NEAR(", "owner:zzz", "%", "_", "\\", "!zzz & |", ""):
        assert chat not in found(ada, query), query


@pytest.mark.parametrize("ending", ["stopped", "continued"])
def test_a_reply_is_found_however_it_ended(ada, scripted, chat, ending):
    gate = Gate()
    scripted.script(Reply(f"first{ending} ", gate, f"last{ending}"))
    reply = ada.say(chat, "Go")
    ada.message_when(reply, lambda message: message["content"])
    ada.call("POST", f"messages/{reply}/stop")
    if ending == "continued":
        gate.open()
        ada.call("POST", f"messages/{reply}/continue")
        ada.finished(reply)
        assert found(ada, f"last{ending}") == [chat]
    assert found(ada, f"first{ending}") == [chat]


def test_one_letter_is_a_whole_word(ada, scripted, chat):
    scripted.script("Quite so: use Q for it.")
    ada.ask(chat, "Which language?")
    scripted.script("Quolls.")
    ada.ask(other := ada.new_chat(), "Which animals?")
    for each in (chat, other):
        ada.call("PATCH", f"conversations/{each}", title="Untitled")
    (hit,) = [hit for hit in hits(ada, "q") if hit["conversation"]["id"] in (chat, other)]
    assert hit["snippet"] == {"before": "Quite so: use ", "match": "Q", "after": " for it."}
    assert {chat, other} & set(found(ada, "quol")) == {other}
