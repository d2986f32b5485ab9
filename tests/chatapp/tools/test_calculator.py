from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp.tools.calculator.expressions import evaluate
from chatapp.tools.calculator.questions import plain_arithmetic
from chatapp.tools.errors import ToolError


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("0.1 + 0.2", "= 0.3"),
        ("2**100", "= 1267650600228229401496703205376"),
        ("1,234,567 × 89", "= 109876463"),
        ("1/3 + 1/6", "= 0.5"),
        ("2/3", "= 2/3 ≈ 0.666666666666667"),
        ("-2^2", "= -4"),
        ("2^3^2", "= 512"),
        ("2^-2 * 8", "= 2"),
        ("10 - 4 - 3", "= 3"),
        ("2(3 + 4)", "= 14"),
        ("15% of 80", "= 12"),
        ("80 + 15%", "= 92"),
        ("17 % 5", "= 2"),
        ("20! / 18!", "= 380"),
        ("12 divided by 4 plus 3 squared", "= 12"),
        ("sqrt(2.25)", "= 1.5"),
        ("cbrt(-27)", "= -3"),
        ("math.sqrt(2)", "≈ 1.4142135623731"),
        ("sqrt(2)^2 - 2", "≈ 0"),
        ("sin(pi)", "≈ 0"),
        ("sin(30°)", "≈ 0.5"),
        ("log(8, 2)", "≈ 3"),
        ("log(2, 1 + 1e-100)", "≈ 6.93147180559945e+99"),
        ("max(1,234)", "= 234"),
        ("round(2.665, 2)", "= 2.67"),
        ("1000 * (1 + 0.05/365)^3650", "≈ 1648.66481376547"),
        ("1.5e-3 * 007", "= 0.0105"),
    ],
)
def test_answers(expression, answer):
    assert str(evaluate(expression)) == answer


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("1/(2-2)", "by zero"),
        ("0^-1", "by zero"),
        ("9^9^9", "3,000 digits"),
        ("1e999999999", "3,000 digits"),
        ("0.5^(10^100)", "3,000 digits"),
        ("1000000!", "3,000 digits"),
        ("10^2000 * 10^2000", "3,000 digits"),
        ("(1 + 1e-100)^1e100", "reliable"),
        ("sqrt(-1)", "not a real number"),
        ("tan(90°)", "undefined"),
        ("asin(2)", "undefined"),
        ("ln(0)", "positive"),
        ("sqrt(1, 2)", "does not take 2"),
        ("(" * 200 + "1" + ")" * 200, "nested"),
        ("1+" * 600 + "1", "1,000 characters"),
        ("__import__('os')", "not understood"),
        ("2 +", "incomplete"),
    ],
)
def test_what_has_no_answer_is_refused_with_the_cause(expression, cause):
    with pytest.raises(ToolError, match=cause):
        evaluate(expression)


PIECES = "0 1 2 9 .5 1e300 99999 + - * / ^ % ! ( ) , pi e sqrt ln exp tan round floor ° ² ٣".split()


@given(st.lists(st.sampled_from(PIECES), max_size=9).map(" ".join))
def test_any_text_gives_an_answer_or_a_tool_error(expression):
    with suppress(ToolError):
        assert str(evaluate(expression))[0] in "=≈"


@pytest.mark.parametrize(
    ("message", "expression"),
    [
        ("What is 17 * 23?", "17 * 23"),
        ("100/8", "100/8"),
        ("what’s 15% of 80", "15% of 80"),
        ("What is the square root of 144?", "the square root of 144"),
        ("Calculate 2024-1999.", "2024-1999"),
        ("What is 5!?", "5!"),
        ("1/0 =", "1/0"),
    ],
)
def test_plain_arithmetic_is_recognised(message, expression):
    assert plain_arithmetic(message) == expression


@pytest.mark.parametrize(
    "message",
    [
        *("42", "+1", "100%", "2026!", "What is pi?", "1,000", "(2)", "3-5", "8/10", "", "?"),
        *("2024-01-15", "12/25/2024", "1939-1945", "555-1234", "+44 20 7946 0958", "1920x1080"),
        *("What is 9/11?", "What is 2 + 2 in binary?", "1/0 is undefined, but why?", "- 1\n- 2"),
        pytest.param("deg" * 300 + "!", id="a pattern's worst case"),
    ],
)
def test_other_messages_are_left_to_the_model(message):
    assert plain_arithmetic(message) is None
