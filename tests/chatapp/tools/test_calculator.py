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
    assert evaluate(expression).result == answer


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("round(1,234.56)", "round(1234.56) = 1235"),
        ("round(1,234.567,2)", "round(1234.567, 2) = 1234.57"),
        ("round(-2.5) + round(sin(30°))", "round(-2.5) + round(sin(30°)) = -2"),
        ("min(2,500, 900)", "min(2500, 900) = 900"),
        ("max(1,2,3)", "max(1, 2, 3) = 3"),
        ("max(1,000,2,000)", "max(1000, 2000) = 2000"),
        ("max(1,5; 2,5)", "max(1.5, 2.5) = 2.5"),
        ("max(1, 2) + 1,000", "max(1, 2) + 1000 = 1002"),
        ("log(1,000)", "log10(1000) ≈ 3"),
        ("sqrt(1,024)", "sqrt(1024) = 32"),
        ("1.234,5 + 0,25", "1234.5 + 0.25 = 1234.75"),
        ("12,34,567 + 1 000", "1234567 + 1000 = 1235567"),
        ("50% + 50%", "50% + 50% = 100%"),
        ("20% + 5%", "20% + 5% = 25%"),
        ("50% of 50%", "50% of 50% = 25%"),
        ("100% - 10% / 4", "100% - 10% / 4 = 97.5%"),
        ("200 * 15%", "200 * 15% = 30"),
        ("80 + 15%", "80 * (1 + 15%) = 92"),
        ("60 + 20 - (10% + 5%)", "(60 + 20) * (1 - (10% + 5%)) = 68"),
        ("100 * (1 + 10%)^2", "100 * (1 + 10%)^2 = 121"),
        ("100 divided by 10% of 50", "100 / (10% of 50) = 20"),
        ("100 / 1/2 of 50", "100 / ((1 / 2) of 50) = 4"),
        ("3/4 ÷ 1/2", "(3 / 4) / (1 / 2) = 1.5"),
        ("9 to the power of 1/2", "9^(1 / 2) = 3"),
        ("1 1/2 + 2¾", "1 + 1 / 2 + (2 + 3 / 4) = 4.25"),
        ("17 % 5", "17 mod 5 = 2"),
        ("-2^2", "-(2^2) = -4"),
        ("2^3^2", "2^(3^2) = 512"),
        ("2¹⁰ + 10⁻²", "2^10 + 10^-2 = 1024.01"),
        ("8 / 2 * 4", "(8 / 2) * 4 = 16"),
        ("2 x -3", "2 * (-3) = -6"),
        ("１２＋٣", "12 + 3 = 15"),
        ("$1,249.99 + $3,817.56", "$1,249.99 + $3,817.56 = $5,067.55"),
        ("2,50 € - 3 * 2 €", "€2.50 - 3 * €2 = -€3.50"),
        ("£80 + 15%", "£80 * (1 + 15%) = £92"),
        ("$10 / $4", "$10 / $4 = 2.5"),
        ("90° - 30°", "90° - 30° = 60°"),
        ("cos(0)", "cos(0) ≈ 1 (angles in radians)"),
    ],
)
def test_the_reading_is_shown(expression, shown):
    assert str(evaluate(expression)) == shown


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("6/2(1+2)", "ambiguous: a product with no sign"),
        ("1/2pi", "ambiguous: a product with no sign"),
        ("sin 2pi", "ambiguous how far sin reaches"),
        ("min(2,500,900)", "2,500,900 is ambiguous"),
        ("max(1,5, 2,5)", "1,5 is ambiguous"),
        ("round(2,5)", "2,5 is ambiguous"),
        ("1.500 + 2,5", "may be 1500 or 1.500"),
        ("15% + 80", "only one side is a percentage"),
        ("10% 50", "a percentage or a remainder"),
        ("round(12.5%)", "may round the percentage"),
        ("$5 + €5", "no exchange rates"),
        ("US$5 + HK$5", "no exchange rates"),
        ("round(2.5, 0.5)", "whole number of places"),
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
PIECES += "$ € of x ; max 1,234 1,5 1/2 ½ ⁻¹".split()


@given(st.lists(st.sampled_from(PIECES), max_size=9), st.sampled_from(["", " "]))
def test_any_text_gives_an_answer_or_a_tool_error(pieces, gap):
    plain_arithmetic(expression := gap.join(pieces))
    with suppress(ToolError):
        assert evaluate(expression).result[0] in "=≈"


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
        ("What is 1987 - 1249?", "1987 - 1249"),
        ("What is 75-28?", "75-28"),
        ("How much is 8/10", "8/10"),
        ("What is $1,249.99 + $3,817.56?", "$1,249.99 + $3,817.56"),
        ("1987 - 1249", "1987 - 1249"),
        ("(12 - 5) - 3", "(12 - 5) - 3"),
        ("6/2(1+2)", "6/2(1+2)"),
    ],
)
def test_plain_arithmetic_is_recognised(message, expression):
    assert plain_arithmetic(message) == expression


@pytest.mark.parametrize(
    "message",
    [
        *("42", "+1", "100%", "2026!", "What is pi?", "1,000", "(2)", "3-5", "8/10", "", "?"),
        *("2024-01-15", "12/25/2024", "1939-1945", "555-1234", "+44 20 7946 0958", "1920x1080"),
        *("9/11", "1939 - 1945", "$5", "$5-10", "10-20%", "1,5", "2 of 5", "What is 0x10?"),
        *("What is 2x + 3?", "3x-5", "(1,2) + (3,4)", "Is max(1,5, 2) valid?", "10% 50 times"),
        *("What is 2 + 2 in binary?", "1/0 is undefined, but why?", "- 1\n- 2"),
        pytest.param("deg" * 300 + "!", id="a pattern's worst case"),
    ],
)
def test_other_messages_are_left_to_the_model(message):
    assert plain_arithmetic(message) is None


@pytest.mark.parametrize("message", ["75-28", "1939-1945", "8/10", "555-1234"])
def test_picking_the_tool_settles_that_it_is_a_sum(message):
    assert plain_arithmetic(message, is_asked_for=True) == message
