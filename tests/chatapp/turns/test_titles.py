import pytest

from chatapp.conversations.titles import from_first_words
from chatapp.turns import titles
from tests.chatapp.stacks import on_both
from tests.support.scripted_engine import Gate, Reply, wait_until


def title(person, chat):
    return person.call("GET", f"conversations/{chat}")["title"]


def when_about(word, reply):
    return lambda body: reply if word in body["messages"][-1]["content"] else ""


@on_both
def test_a_job_titles_the_chat_without_delaying_a_reply(ada, scripted, chat):
    scripted.background = when_about("ferns", Reply(gate := Gate(), '"Watering ferns."'))
    with ada.socket() as tab:
        ada.ask(chat, "How often do ferns need water?")
        gate.wait_reached()
        assert ada.ask(chat, "And in winter?")["status"] == "complete"
        assert title(ada, chat) == "How often do ferns need water?"
        gate.open()
        tab.next("conversation", lambda event: event["conversation"]["title"] == "Watering ferns")
    asked = next(body for body in scripted.requests if "Name its topic" in str(body["messages"]))
    assert asked["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_name_that_the_person_gives_meanwhile_stands(ada, scripted, chat):
    scripted.background = when_about("cacti", Reply(gate := Gate(), "About cacti"))
    ada.ask(chat, "Tell me of cacti")
    gate.wait_reached()
    ada.call("PATCH", f"conversations/{chat}", title="Mine")
    gate.open()
    scripted.background = "About mosses"
    ada.ask(later := ada.new_chat(), "Tell me of mosses")
    wait_until(lambda: title(ada, later) == "About mosses", "a later title")
    assert title(ada, chat) == "Mine"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("**Title:** Boiling eggs.\nMore text", "Boiling eggs"),
        ("<think>Hm.</think>\n\n“Boiled eggs”", "Boiled eggs"),
        ("<think>The user asks about eggs", None),
        ("To boil an egg, first put it in a pan of cold water and", None),
        ("Steps to boil an egg:", None),
        ("Tallest mountain in Africa", None),
        ("Quarterly report", None),
        ("", None),
    ],
)
def test_only_an_answer_that_is_a_title_is_used(answer, expected):
    assert titles.from_model(answer, "How long do I boil an egg?") == expected


def test_a_title_invents_no_figure():
    asked = "How long is the warranty of the X200 pump?"
    assert titles.from_model("The X200 has a 12-month warranty", asked) is None
    assert titles.from_model("X200 pump warranty", asked) == "X200 pump warranty"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (" Two\n lines ", "Two lines"),
        ("word " * 40, "word " * 11 + "word…"),
        ("字" * 99, "字" * 60 + "…"),
    ],
)
def test_the_first_words_stand_in_until_then(content, expected):
    assert from_first_words(content) == expected
