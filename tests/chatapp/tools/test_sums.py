"""The calculator's check of the arithmetic that a model does in its head."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.tools.calculator import equations, figures, guesses
from chatapp.tools.calculator.expressions import evaluate
from chatapp.turns.context import Context
from chatapp.turns.sums import SumCheck
from inference.protocol import Message
from tests.support.scripted_engine import Gate, Reply


def corrections(text, question="17.5% of 2,380"):
    found, exact = [], figures.values_in(question)
    for sign in equations.SIGN.finditer(text):
        left = equations.sum_before(text[: sign.start()])
        if slip := left and equations.slip_in(left, sign[0], text[sign.end() :], exact):
            found.append(slip.right)
    return found


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("So 2,380 × 0.175 = 415.5 in all.", "416.5"),
        ("Also: 2.380 × 0,175 = 415,50 Euro", "416,50"),
        ("Soit 2 380 × 17,5 % = 417,25 €", "416,50"),
        ("答案是1234×5678=7016652。", "7006652"),
        ("1. **1,234 * 5,678 = 7,016,652**", "7,006,652"),
        ("- 1.500 + 250 = 1.760 Stück", "1.750"),
        (r"\[ \text{Cost} = \$1{,}250 \times 12 = \$15{,}100 \]", "15,000"),
        (r"$\frac{17.5}{100} \times 2380 = \boxed{415.5}$", "416.5"),
        (r"\( 1000 \div 7 \approx 144.86 \)", "142.86"),
        ("The rest (1987 - 1249 = 748) is hers.", "738"),
        ("12 x 14 = 158 eggs", "168"),
        ("Total: 48 × 125 = 5800\n", "6000"),
        ("10000 × 1.6289 = 16,298.95", "16,289.00"),
        ("Change: 120 - 345 = -215.", "225"),
        ("45 / 360 = 13.5%", "12.5"),
        ("48213 * 3917 = 1,872,851,91", "188,850,321"),
        ("√7569 = 86", "87"),
        ("4224 + 2527 + 1738 + 5529 + 9291 + 5916 + 5300 + 3470 = 33667", "37995"),
        ("1,433,180 × 0,175 = 251,129,5", "250,806.5"),
        ("2610 × 7794 = 20369,430", "20,342,340"),
        ("48 * 22 = 1000", "1056"),
        ("18*4 = 70", "72"),
        ("47 + 38 = 84", "85"),
        ("82 - 37 = 46", "45"),
        ("365 + 281 = 636", "646"),
    ],
)
def test_a_slip_is_found_and_mended_in_the_writers_style(text, right):
    assert corrections(text) == [right]


@pytest.mark.parametrize(
    "text",
    [
        "2,380 × 0.175 = 416.5",
        "2.380 × 0,175 = 416,5",
        "2.380 + 100.5 = 2480.5",
        "1000 / 7 = 142.86, or 1000 / 7 = 142 remainder 6",
        "1234 × 5678 ≈ 7,000,000",
        "12 × 104 = 1200 + 48",
        r"12 \times 104 = 1200 \times 1.04",
        "125 / 10 = 12 1/2",
        "90% of 200 + 100 = 280",
        "x + 200 + 100 = 310",
        "3x - 200 + 100 = 310",
        "x2 + 100 = 105",
        "100 + 20 = 110x",
        "Dimes: 125 × 10 = $12.50",
        "Time: 45 + 45 = 1.5",
        "1200 × 1000 = 1.2 million",
        "101 + 11 = 1000",
        "123 × 456 = 4 (mod 7)",
        "17 + 10 = 3 mod 24",
        "A loss: 200 - 350 = 150",
        "Pages 101-150 = 50",
        "12/25/2023 = 45285",
        "10:30 + 45 = 11:15",
        "2 + 2 = 5",
        "if 100 + 20 == 121 or 100 + 20 <= 121 or 100 + 20 != 121",
        "80 + 15% = 92",
        "25 / 200 = 12.5%",
        "25 / 200 × 100 = 12.5%",
        "15% + 20% = 35%",
        "twice 100 + 350 = 550",
        "100 / 0 = 17",
        "1.2.3 + 10 = 11",
        "10000 × 1.6289 = 16,288.95",
        "3.14 × 100 = 314.16",
        "8,333.33 × 12 = 100,000.00",
        "8,333 × 12 = 100,000",
        "0.67 × 1500 = 1000",
        "5000 / 1.63 - 3.14 × 20 = 3,006.74",
        "12 ^ 10 = 6",
        "12 ^ 1 = 13",
        "Mod 26: 19 + 12 = 5",
        "Octal: 17 + 15 = 34",
        "58 + 28 = 80",
        "14.45 + 0.30 = 15.15",
        "1430 + 45 = 1515",
        "1435 + 120 = 1635",
        "Total: 48 × 125 = 4800\n",
        "0.1 + 0.2 = 0.30000000000000004",
        "2^64 = 18446744073709552000",
    ],
)
def test_what_may_be_right_is_left_alone(text):
    assert corrections(text) == []


@given(st.integers(10, 10**7), st.integers(1, 10**5), st.sampled_from(",. "), st.sampled_from("+×"))
def test_no_true_equation_is_changed_however_it_groups_thousands(a, b, mark, sign):
    text = f"{a:,} {sign} {b:,} = {a + b if sign == '+' else a * b:,}"
    assert corrections(text.replace(",", mark)) == []


@given(st.text("0123456789.,=≈ +-*/^()%{}\\$x\n٣²", max_size=40))
def test_no_text_breaks_the_check(text):
    assert all(right[0].isdigit() for right in corrections(text))


def test_the_persons_own_decimals_are_exact():
    assert corrections("3.14 × 100 = 314.16", "What is 3.14 times 100?") == ["314.00"]
    assert corrections("0.1 + 0.2 = 0.30000000000000004", "Add 0.1 and 0.2") == []
    assert corrections("14.45 + 0.30 = 15.15", "It is 14.45. Add 0.30.") == []


def test_a_rare_base_counts_if_the_person_gave_it():
    assert corrections("47 + 38 = 86", "Add 47 and 38 in base 9") == []


def test_a_count_of_both_ends_is_not_corrected(ada, chat, scripted):
    scripted.script("There are 266 pages.", '{"expression": "385 - 120"}')
    reply = ada.ask(chat, "How many pages are there from page 120 to page 385, inclusive?")
    assert (reply["content"], len(reply["tool_calls"])) == ("There are 266 pages.", 1)


async def checked(chat, reply, can_continue=True):
    """What is shown of one round, and the results of its steps."""
    progress = SimpleNamespace(raw="", steps=[], finish_reason="length")
    buffer = SimpleNamespace(progress=progress, put=progress.steps.append)
    said = [Message(role=("user", "assistant")[at % 2], content=t) for at, t in enumerate(chat)]

    async def pieces():
        for character in reply:
            yield character

    check = SumCheck(buffer, chat[-1], can_continue)
    async for piece in check.mended(pieces(), Context(said, 0, None, True)):
        progress.raw += piece
    return progress.raw + await check.ending(None), [step.result for step in progress.steps]


@pytest.mark.parametrize("can_continue", [True, False])
@pytest.mark.parametrize(
    ("chat", "reply"),
    [
        (["How do pupils go wrong?"], "A common mistake: 17 × 23 = 381"),
        (["A quiz, please"], "Spot the error:\n10 + 7 = 17\n20 + 3 = 23\n17 × 23 = 381\n"),
        (["Teach me 17 times 23"], "It is 391. A common mistake: 17 × 23 = 381"),
        (["A quiz", "17 × 23 = 381", "I give up"], "The error: 17 × 23 = 381"),
    ],
)
async def test_a_mistake_that_may_be_meant_gets_only_a_step(chat, reply, can_continue):
    assert await checked(chat, reply, can_continue) == (reply, ["17 * 23 = 391"])


@pytest.mark.parametrize(
    "reply",
    [
        "50 + 40 + 20 = 90 km + 20 km = 110 km",
        r"50 + 40 + 20 = 90 \text{ km} + 20",
        "50 + 40 + 20 = 90元 + 20元",
        "50＋40＋20 = 90＋20",
        "50 + 40 + 20 = 90 (the first two days) + 20",
        "$50 + $40 + $20 = £86.90 at that rate",
        "$50 + $40 + $20 = 101 € at that rate",
    ],
)
async def test_a_step_on_the_way_or_another_currency_is_no_slip(reply):
    assert await checked(["50, 40 and 20"], reply) == (reply, [])


async def test_a_slip_with_a_unit_is_mended():
    shown, _ = await checked(["50, 40 and 20"], "50 + 40 + 20 = 90 km in all.")
    assert shown == "50 + 40 + 20 = 110 km in all."


async def test_a_sum_of_earlier_working_is_mended():
    shown, _ = await checked(["17 rows of 20 and 3"], "20 + 3 = 23\n17 × 23 = 381")
    assert shown == "20 + 3 = 23\n17 × 23 = 391"


@pytest.mark.parametrize(
    "form",
    ["~~~\n{}\n~~~", "Code:\n\n    {}\n", "\t{}", "````\n```\n{}\n````", "`` {} ``", "`{}`"],
)
async def test_code_stays_and_what_follows_it_is_checked(form):
    code = form.format("17 * 23 = 381")
    shown, results = await checked(["17 rows of 23"], f"{code}\n17 × 23 = 371")
    assert (shown, results) == (f"{code}\n17 × 23 = 391", ["17 * 23 = 391"])


async def test_an_external_models_reasoning_is_not_checked():
    reply = "<think>17 × 23 = 381, or is it?</think>It is 391."
    assert await checked(["17 rows of 23"], reply, can_continue=False) == (reply, [])
    shown, _ = await checked(["17 rows of 23"], "17 × 23 = 381", can_continue=False)
    assert shown.endswith("corrects 381: 17 × 23 = 391")


@pytest.mark.parametrize(
    ("question", "written", "expression"),
    [
        ("250 miles in km?", "402.34", "250*1.6"),
        ("How many days are in 400 years?", "146,097", "400*365"),
        ("Roughly, 1234 lots of 5678?", "7,000,000", "1234*5678"),
    ],
)
def test_a_second_sum_overrules_no_right_figure(question, written, expression):
    assert not guesses.is_slip(written, evaluate(expression), question, written)


def test_a_second_sum_that_may_be_the_wrong_formula_adds_no_words(ada, chat, scripted):
    scripted.script("You will have 2,315.25.", '{"expression": "2000 * (1 + 5% * 3)"}')
    reply = ada.ask(chat, "I save 2000 at 5% for 3 years.")
    assert (reply["content"], len(reply["tool_calls"])) == ("You will have 2,315.25.", 1)


def test_the_model_goes_on_from_the_right_result(ada, chat, scripted):
    slip = Reply("Rabatt: 2.380 × 0,175 ", "= 41", "5,50 Euro. Es bleiben", Gate())
    scripted.script(slip, " bleiben 1.963,50 Euro.", "not JSON", "Gern.")
    reply = ada.ask(chat, "Was bleibt von 2.380 Euro nach 17,5 % Rabatt?")
    assert reply["content"] == "Rabatt: 2.380 × 0,175 = 416,50 Euro. Es bleiben 1.963,50 Euro."
    (step,) = reply["tool_calls"]
    assert (step["arguments"]["written"], step["result"]) == ("415,50", "2380 * 0.175 = 416.5")
    assert scripted.turns[1]["continue_final_message"]

    ada.ask(chat, "Danke")
    assert scripted.turns[-1]["messages"][-2] == {"role": "assistant", "content": reply["content"]}


@pytest.mark.parametrize(
    ("message", "answer", "settings"),
    [
        ("Is 17 × 23 = 381 right?", "No, 17 × 23 = 381 is wrong.", {}),
        ("A failing test, please", "```\nassert 17 * 23 = 381\n```", {}),
        ("A wrong sum for my class", "17 × 23 = 381", {"tool": "none"}),
        ("Who wrote the novel 1984?", "Orwell, in 1949.", {}),
        ("Buy 17 at 23 each", "That is 17 × 23 = 391, so 391 in all.", {}),
    ],
)
def test_an_equation_that_is_right_quoted_or_code_stays(
    ada, chat, scripted, message, answer, settings
):
    scripted.script(answer)
    reply = ada.ask(chat, message, **settings)
    assert (reply["content"], reply["tool_calls"], len(scripted.turns)) == (answer, [], 1)


@pytest.mark.parametrize(
    ("answer", "expression", "added"),
    [
        ("是415.5。", "2380 * 17.5%", "\n\nThe calculator corrects 415.5: 2380 × 17.5% = 416.5"),
        ("是416.5。", "2380 * 17.5%", ""),
        ("是416.5。", "2380 + 17.5", ""),
        ("是416.5。", "2380 / 6", ""),
        ("是416.5。", "百分之", ""),
    ],
)
def test_a_figure_without_working_is_checked_afterwards(
    ada, chat, scripted, answer, expression, added
):
    scripted.script(answer, f'{{"expression": "{expression}"}}')
    assert ada.ask(chat, "2380的17.5%是多少？")["content"] == answer + added
    assert scripted.turns[1]["messages"][-1]["content"].startswith("2380的17.5%是多少？")
