"""With a small real model that has a tool format of its own, every tool ends in words."""

import pytest

from chatapp.turns.tool_answers import NO_ANSWER
from tests.support.app import App
from tests.support.tool_servers import all_tools

GRANITE = "ibm-granite/granite-4.0-350m"


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("granite")
    with (
        App(folder, model=GRANITE, context=4096, classifier=False) as app,
        all_tools(app.console) as servers,
    ):
        ada = app.api("ada")
        servers.notes.notes[:] = ["Buy oil", "Paint the door", "Ring Ada"]

        def ask(tool, message):
            chat = ada.new_chat()
            ada.call("PATCH", f"conversations/{chat}", title="Not the model's work")
            message = message.format(site=servers.site.url)
            return ada.finished(
                ada.say(chat, message, tool=tool, temperature=0, max_tokens=48), 300
            )

        yield ask


@pytest.mark.parametrize(
    ("tool", "message", "status", "said"),
    [
        ("calculator", "Multiply 1234 by 5678.", "complete", "7006652"),
        ("python", "```python\nprint(sum(range(101)))\n```", "complete", "5050"),
        ("web_search", "When was the Skerry lighthouse first lit?", "complete", "1874"),
        ("web_search", "How tall is the Skerry lighthouse now?", "complete", "41"),
        ("read_page", "How tall is the lighthouse? {site}/skerry", "complete", "41"),
        ("notes__count_notes", "How many notes are there?", "complete", "3"),
        ("auto", "Search the web: when was the Skerry lighthouse first lit?", "complete", "1874"),
        ("read_page", "What does {site}/gone say?", "failed", ""),
    ],
)
def test_a_tool_ends_in_the_models_words(ask, tool, message, status, said):
    reply = ask(tool, message)
    words = reply["content"]
    assert (reply["status"], reply["tool_calls"][0]["status"]) == ("complete", status)
    assert any(map(str.isalpha, words))
    assert said in words.replace(",", "")
    assert not any(mark in words for mark in (NO_ANSWER, "<tool_", '"arguments"'))
