"""The calculator against Python's own parser and fractions, on seeded random sums."""

import math
import random
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction

import pytest

from chatapp.tools.calculator.errors import AmbiguityError
from chatapp.tools.calculator.expressions import evaluate
from chatapp.tools.errors import ToolError

SPELLINGS = {
    "+": ["+", " + ", " plus "],
    "-": ["-", " - ", " − ", " minus "],
    "*": ["*", " * ", "×", " times ", " multiplied by "],
    "/": [" / ", " ÷ ", " divided by "],
    "%": [" mod "],
}


def half_up(number, places=0):
    with localcontext(prec=500):
        exact = Decimal(number.numerator) / number.denominator
        return Fraction(exact.quantize(Decimal(10) ** -int(places), ROUND_HALF_UP))


NAMES = {
    "F": Fraction,
    "round": half_up,
    "floor": lambda number: Fraction(math.floor(number)),
    "ceil": lambda number: Fraction(math.ceil(number)),
}


def number(rng):
    """Like the others here: as a person writes it, and in Python."""
    whole = rng.choice([rng.randint(0, 12), rng.randint(13, 999), rng.randint(1000, 9_999_999)])
    decimals = rng.choice(["", "", ".5", f".{rng.randint(0, 99):02}"])
    return rng.choice([f"{whole:,}", str(whole)]) + decimals, f"F('{whole}{decimals}')"


def operand(rng, depth):
    kind = rng.choice(
        ["number"] * 3 + ["bracket", "call", "power", "share", "negative"] * (depth > 0)
    )
    if kind == "number":
        return number(rng)
    if kind == "power":
        (text, code), power = number(rng), rng.randint(-2, 3)
        return f"{text}{rng.choice(['^', '**'])}{power}", f"{code}**{power}"
    if kind == "share":
        rate, (text, code) = rng.randint(1, 150), number(rng)
        return f"{rate}{rng.choice(['%', ' percent'])} of {text}", f"(F({rate}, 100) * {code})"
    if kind == "negative":
        text, code = operand(rng, depth - 1)
        return f"-{text}", f"-{code}"
    text, code = chain(rng, depth - 1)
    if kind == "bracket":
        return f"({text})", f"({code})"
    name = rng.choice(["abs", "floor", "ceil", "round", "round", "min", "max"])
    if name in ("min", "max"):
        more, more_code = chain(rng, depth - 1)
        return f"{name}({text}, {more})", f"{name}({code}, {more_code})"
    places = rng.choice(["", f", {rng.randint(0, 3)}"]) if name == "round" else ""
    return f"{name}({text}{places})", f"{name}({code}{places})"


def chain(rng, depth):
    """It has no brackets of its own, so each parser must find the order."""
    text, code = operand(rng, depth)
    for sign in rng.choices(list(SPELLINGS), k=rng.randint(0, 3)):
        more, more_code = operand(rng, depth)
        text, code = text + rng.choice(SPELLINGS[sign]) + more, f"{code} {sign} {more_code}"
    return text, code


def in_python(reading):
    """A reading, taken by the rules of school alone."""
    code = re.sub(r"([\d.]+)(%?)", lambda n: f"(F('{n[1]}'){' / 100' * len(n[2])})", reading)
    return eval(code.replace("^", "**").replace(" of ", "*").replace(" mod ", "%"), dict(NAMES))


@pytest.mark.parametrize("seed", range(4))
def test_the_value_and_the_reading_agree_with_python(seed):
    rng, compared = random.Random(seed), 0
    for _ in range(250):
        text, code = chain(rng, 2)
        try:
            expected = eval(code, dict(NAMES))
        except ZeroDivisionError:
            with pytest.raises(ToolError, match="by zero"):
                evaluate(text)
            continue
        term = evaluate(text)
        assert term.number.value == expected == in_python(term.reading), text
        assert float(term.result.split()[-1]) == pytest.approx(float(expected), rel=1e-13), text
        compared += 1
    assert compared > 200


def test_percentages_anywhere_are_read_as_shown_or_called_ambiguous():
    rng, outcomes = random.Random(0), set()
    for _ in range(1000):
        parts = [f"{rng.randint(1, 200)}{rng.choice(['', '%'])}" for _ in range(rng.randint(2, 4))]
        signs = rng.choices([" + ", " - ", " * ", " / "], k=len(parts) - 1)
        text = "".join(part + sign for part, sign in zip(parts, [*signs, ""], strict=True))
        try:
            term = evaluate(text)
        except AmbiguityError:
            outcomes.add("ambiguous")
            continue
        shown = in_python(term.result.split()[-1])
        assert float(shown) == pytest.approx(float(in_python(term.reading)), rel=1e-13), text
        if all(part.endswith("%") for part in parts) and set(signs) <= {" + ", " - "}:
            assert (shown, term.unit) == (in_python(text), "%"), text
            outcomes.add("percentages")
    assert outcomes == {"ambiguous", "percentages"}


def test_amounts_add_up_to_the_cent():
    rng = random.Random(0)
    for _ in range(200):
        sign, amounts = rng.choice("$€£¥₹"), [Decimal(rng.randint(1, 10**9)) / 100 for _ in "abc"]
        result = evaluate(" + ".join(f"{sign}{amount:,.2f}" for amount in amounts)).result
        assert result == f"= {sign}{sum(amounts):,.2f}".removesuffix(".00")
