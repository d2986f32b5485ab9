import pytest

from chatapp.turns.repetition import LoopError, LoopGuard
from tests.support.scripted_engine import Gate, Reply

PARAGRAPH = "".join(f"Wait, let me check step {n} again. " for n in range(40))


def written_before_the_stop(text, message=""):
    guard = LoopGuard(message)
    for at in range(0, len(text), 3):
        try:
            guard.feed(text[at : at + 3])
        except LoopError:
            return at
    return None


@pytest.mark.parametrize(
    ("loop", "most"),
    [(r"|^(?:(?:19|20)\d\d)?$", 2300), ("\n", 2300), ("好的，", 2300), (PARAGRAPH, 7000)],
    ids=["regex", "blank lines", "chinese", "paragraph"],
)
def test_a_loop_is_stopped_soon(loop, most):
    assert 2000 < written_before_the_stop("It begins well. " + loop * 9000) < most


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"| {n} | 0 | 0 | 0 | n/a |\n" for n in range(2000)),
        "".join(f"Verse {n}.\n{PARAGRAPH}\n" for n in range(12)),
        PARAGRAPH * 4,
        "hello " * 300,
    ],
    ids=["table", "refrain", "four copies", "asked for"],
)
def test_text_that_only_resembles_a_loop_goes_on(text):
    assert written_before_the_stop(text) is None


@pytest.mark.parametrize(
    ("message", "line", "times"),
    [
        ("Write 'I will not talk in class' 200 times", "I will not talk in class.\n", 200),
        ("Schreib 1.000 Mal „Grüß Gott“", "Grüß Gott! ", 1000),
        ("把“你好”写2000遍", "你好，", 2000),
        ("A CSV row of 3,000 zeros", "0,", 3000),
    ],
)
def test_repetition_goes_on_for_as_long_as_was_asked(message, line, times):
    assert written_before_the_stop(f"Here:\n{line * times}", message) is None
    assert written_before_the_stop(line * times * 3, message) is not None
    assert written_before_the_stop("Wait, no. " * 300, message) is not None


def test_a_looping_reply_keeps_its_text_says_why_and_can_go_on(ada, scripted, chat):
    scripted.script(Reply("Well, ", *["again and "] * 300, Gate()), "again and " * 500 + "done.")
    reply = ada.ask(chat, "Give me a regex for ISO dates")
    assert (reply["status"], "kept repeating itself" in reply["error"]) == ("failed", True)
    assert reply["content"].startswith("Well, " + "again and " * 150)
    assert len(scripted.turns) == 1

    ended = ada.finished(ada.call("POST", f"messages/{reply['id']}/continue")["id"])
    assert (ended["status"], ended["content"].endswith("done.")) == ("complete", True)
    assert ended["content"].startswith(reply["content"])
