"""The calculator's check of the arithmetic that a model does in its head."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.tools.calculator import equations
from tests.support.scripted_engine import Gate, Reply


def corrections(text):
    found = []
    for sign in equations.SIGN.finditer(text):
        left = equations.sum_before(text[: sign.start()])
        if slip := left and equations.slip_in(left, sign[0], text[sign.end() :]):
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
        ("Total: 48 × 125 = 4800\n", "6000"),
        ("Change: 120 - 345 = -215.", "225"),
        ("45 / 360 = 13.5%", "12.5"),
        ("48213 * 3917 = 1,872,851,91", "188,850,321"),
        ("√7569 = 86", "87"),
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
