"""A reply that has used a tool ends in words, whatever its model does next."""

import pytest

from chatapp.turns.tool_answers import NO_ANSWER
from tests.support.scripted_engine import Call, Refusal, Reply

COUNT = "notes__count_notes"
CALL = f'{{"name": "{COUNT}", "arguments": {{}}}}'


@pytest.mark.parametrize(
    ("evasion", "kept"),
    [
        (Reply(""), ""),
        (Reply("<tool", "_call>", CALL, "</tool_call>"), ""),
        (Reply("<tool_response>\nThere are 0 notes."), ""),
        (Reply(CALL), ""),
        (Reply("Let me look. <", "tool_call>", CALL), "Let me look. \n\n"),
        (Reply("<think>A <tool_call>?</think>"), "<think>A <tool_call>?</think>\n\n"),
        (Reply("<think>Hm."), "<think>Hm.</think>\n\n"),
        (Reply(Call(COUNT, {})), ""),
        (Refusal(400, "The role 'tool' is not supported."), ""),
    ],
)
def test_a_model_that_gives_no_words_gets_the_result_as_a_document(
    ada, chat, scripted, notes, evasion, kept
):
    scripted.script("{}", evasion, "None yet.")
    reply = ada.ask(chat, "How many notes?", tool=COUNT)
    assert (reply["status"], reply["content"]) == ("complete", f"{kept}None yet.")
    asked = scripted.turns[-1]["messages"]
    assert {message["role"] for message in asked} <= {"system", "user"}
    assert "There are 0 notes.\n</document>" in asked[-1]["content"]


@pytest.mark.parametrize("answer", ["<0> notes", '{"name": "Ada"}', "[0] <tool", "a < b"])
def test_words_that_only_resemble_a_call_are_an_answer(ada, chat, scripted, notes, answer):
    scripted.script("{}", answer)
    assert ada.ask(chat, "How many notes?", tool=COUNT)["content"] == answer
    assert len(scripted.turns) == 2


@pytest.mark.parametrize("miswritten", [CALL, f"[{CALL}]", f"<tool_call>{CALL[:-1]}"])
def test_a_miswritten_first_call_is_not_the_reply(ada, chat, scripted, notes, miswritten):
    scripted.script(miswritten, "I cannot tell.")
    reply = ada.ask(chat, "How many notes?", tool="auto")
    assert (reply["content"], reply["tool_calls"]) == ("I cannot tell.", [])
    assert [bool(turn.get("tools")) for turn in scripted.turns] == [True, False]


def test_the_last_round_may_speak_of_tags(ada, chat, scripted, notes):
    scripted.script("{}", "", "No note has a <tool_call> tag.")
    assert ada.ask(chat, "Any tags?", tool=COUNT)["content"] == "No note has a <tool_call> tag."


def test_without_any_words_the_tools_own_are_shown_as_text(ada, chat, scripted, servers):
    scripted.script("", "")
    code = "```python\nprint('`' * 3, '![a](http://127.0.0.1/b)')\n```"
    shown = ada.ask(chat, code, tool="python")["content"]
    assert shown.startswith(NO_ANSWER)
    assert shown.endswith("\n````text\n``` ![a](http://127.0.0.1/b)\n````")


@pytest.mark.parametrize(
    ("expression", "tries", "shown"),
    [("3 * 12", 1, "3 × 12 = 36"), ("6/2(1+2)", 2, "is ambiguous")],
)
def test_the_calculator_speaks_for_itself(ada, chat, scripted, expression, tries, shown):
    scripted.script(
        *[f'{{"expression": "{expression}"}}'] * tries, *["<tool_call>{}"] * (3 - tries)
    )
    content = ada.ask(chat, "How many eggs?", tool="calculator")["content"]
    assert (shown in content, "tool_call" in content) == (True, False)


def test_code_that_keeps_failing_ends_in_the_reason(ada, chat, scripted, servers):
    scripted.script("print(a)", "print(a)", "It failed: a is not defined.")
    reply = ada.ask(chat, "Show a.", tool="python")
    assert reply["content"] == "It failed: a is not defined."
    assert "NameError" in scripted.turns[-1]["messages"][-1]["content"]


def test_a_call_that_falls_into_a_loop_does_not_end_the_reply(ada, chat, scripted, servers):
    scripted.script(Reply(Call("python", {"code": "pass; " * 900})), "I could not.")
    reply = ada.ask(chat, "Do something.", tool="auto")
    assert (reply["status"], reply["content"]) == ("complete", "I could not.")
