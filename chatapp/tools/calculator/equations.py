"""Checking the equations that a model writes, such as "2,380 × 0.175 = 415.5".

They read alike in every language. One that could be right in any reading is left alone.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, product

from chatapp.tools.calculator.expressions import evaluate
from chatapp.tools.calculator.figures import NUMERAL, Figure, digits, readings
from chatapp.tools.calculator.terms import Term
from chatapp.tools.errors import ToolError

SIGN = re.compile(r"(?<![=<>!])[=＝≈]|\\approx")
NEAR = Fraction(1, 10)  # A slip keeps the size of the result. A change of units does not.

_ROUGHLY = Fraction(1, 200)
_LONGEST_SIDE = 300
_MOST_READINGS = 64
_LOOK_AHEAD = 8  # characters that tell whether a result is whole
_LATEX = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"\\(?:text|mathrm)\s*\{[^{}\d]*\}|\\left|\\right|\\[!;: ]|&": "",
        r"\{,\}": ",",
        r"\\,(?=\d{3})": " ",
        r"\\,": "",
        r"\\(?:times|cdot)": "×",
        r"\\div": "÷",
        r"\^\{([^{}]*)\}": r"^(\1)",
        r"\\sqrt\{([^{}]*)\}": r"√(\1)",
        r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}": r"((\1) / (\2))",
        r"\\[(\[]": ": ",
        r"\\?[$€£¥₹]|(?<![\d)])\*\*|\*\*(?=\s*$)": "",
        r"\\%": "%",
        r"(?<=[\d%)] )x(?= [\d(])": "×",
    }.items()
]
_ARITHMETIC = re.compile(r"(?:[\d\s+\-−–*/×÷·^()%√²³'’]|(?<=\d)[.,](?=\d))*\Z")
_BULLET = re.compile(r"^\s*(?:[-*]|\d+[.)])\s+")
_RESULT = re.compile(
    rf"(?:\s|\*\*|\\?[$€£¥₹]|\\(?:boxed|mathbf|textbf)\{{){{0,6}}(?P<minus>[-−]?)"
    rf"(?P<numeral>{NUMERAL.pattern})(?P<percent> ?\\?%)?"
)
_CLOSERS = r"(?:\s|\*\*|[$€£¥₹}]|\\[)\]])*"
_GOES_ON = re.compile(
    r"[A-Za-z(!:²³…]|\.\.|[ $€£¥₹]*(?:[-−–+/×÷·^_\d]|\*(?!\*)|x |\(?mod|\\(?![)\]]|text))"
)
_ENDS = re.compile(rf"{_CLOSERS}(?:[.。]|\n|\Z)")


@dataclass(frozen=True)
class Sum:
    """The left side of an equation."""

    text: str
    stands_alone: bool  # no word leads into it, which might be "twice" or "half of"


@dataclass(frozen=True)
class Slip:
    term: Term  # what the calculator makes of the sum
    written: str
    right: str  # in the same style
    start: int  # of `written`


def sum_before(text: str) -> Sum | None:
    """The arithmetic that `text` ends with, if a model could get it wrong."""
    line = _BULLET.sub("", text[-_LONGEST_SIDE:].rpartition("\n")[2])
    for pattern, plain in _LATEX:
        line = pattern.sub(plain, line)
    start = found.start() if (found := _ARITHMETIC.search(line)) else len(line)
    before, side = line[:start], line[start:]
    while side.count("(") > side.count(")"):
        before, side = ":", side.partition("(")[2]
    numerals = NUMERAL.findall(side)
    is_a_part = re.search(r"[A-Za-z_\\}]\Z", before) and not side[:1].isspace()
    leans_on_words = re.search(r"[\d%][^\w:=≈.,;]*(?:[^\W\d]+\s*){1,2}\Z", before)
    side = " ".join(side.split())
    if is_a_part or leans_on_words or not re.match(r"[\d(√]", side) or re.search(r"\d[-–]\d", side):
        return None
    is_work = (len(numerals) > 1 or re.search("[√²³]", side)) and re.search("[^\\d\\s.,%]", side)
    if not is_work or all(len(digits(numeral)) < 2 for numeral in numerals):
        return None
    is_open = not before.strip() or before.rstrip().endswith((":", "：", "=", "≈"))
    return Sum(side, is_open and not re.search(r"\d/\d", side))


def is_whole(after: str) -> bool:
    """Whether enough has been written after the sign to judge it."""
    end = result.end() if (result := _RESULT.match(after)) else _LOOK_AHEAD
    return len(after) >= end + _LOOK_AHEAD or "\n" in after[end if result else 0 :]


def result_in(after: str) -> str:
    """The numeral that is all of the right side, or ""."""
    result = _RESULT.match(after)
    return result["numeral"] if result and not _GOES_ON.match(after, result.end()) else ""


def slip_in(left: Sum, sign: str, after: str) -> Slip | None:
    result = _RESULT.match(after)
    if result is None or not (written := result_in(after)):
        return None
    claims = [
        (figure, term, point, term.number.value * scale)
        for term, point in _meanings(left.text)
        for figure in readings(written)
        for scale in ((100, 1) if result["percent"] or term.unit == "%" else (1,))
    ]
    if not claims or any(_holds(figure, value, sign) for figure, _, _, value in claims):
        return None
    figure, term, point, value = min(claims, key=lambda claim: claim[0].distance_to(claim[3]))
    is_binary = set(digits(left.text + written)) <= {"0", "1"}
    is_plain = left.stands_alone and _ENDS.match(after, result.end()) and not result["percent"]
    if is_binary or (value < 0) != bool(result["minus"]):
        return None
    if figure.distance_to(value) > NEAR and not (is_plain and not _is_rescaled(figure, value)):
        return None
    return Slip(term, written, figure.rewritten(value, point), result.start("numeral"))


def _holds(figure: Figure, value: Fraction, sign: str) -> bool:
    zeros = len(text := str(int(figure.value))) - len(text.rstrip("0"))
    is_round = not figure.places and abs(figure.value - abs(value)) < 10**zeros
    is_rough = is_round or figure.distance_to(value) < _ROUGHLY
    return figure.agrees_with(value) or (is_rough and sign not in "=＝")


def _is_rescaled(figure: Figure, value: Fraction) -> bool:
    """As from cents to dollars, or from minutes to hours."""
    factors = [Fraction(each) for each in (10, 60, 100, 1000, 10**6)]
    return any(figure.agrees_with(value * f) or figure.agrees_with(value / f) for f in factors)


def _meanings(side: str) -> Iterator[tuple[Term, str]]:
    """Its value in each way to read its numerals, and the decimal mark that goes with that."""
    between = NUMERAL.split(side)
    for figures in islice(product(*map(readings, NUMERAL.findall(side))), _MOST_READINGS):
        plain = [_plain(figure) for figure in figures]
        text = "".join(a + b for a, b in zip(between, [*plain, ""], strict=True))
        with suppress(ToolError):
            yield evaluate(text), next((each.point for each in figures if each.point), ".")


def _plain(figure: Figure) -> str:
    whole, rest = divmod(int(figure.value * 10**figure.places), 10**figure.places)
    return f"{whole}.{rest:0{figure.places}}" if figure.places else str(whole)
