"""Checking the equations that a model writes, such as "2,380 × 0.175 = 415.5".

They read alike in every language. One that could be right in any reading is left alone.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, product

from chatapp.tools.calculator import notations
from chatapp.tools.calculator.expressions import evaluate
from chatapp.tools.calculator.figures import NUMERAL, Figure, digits, readings, with_numerals
from chatapp.tools.calculator.terms import Term
from chatapp.tools.errors import ToolError

SIGN = re.compile(r"(?<![=<>!])[=＝≈]|\\approx")
NEAR = Fraction(1, 10)  # A slip keeps the size of the result. A change of units does not.

_NEAR_A_TOTAL = Fraction(1, 3)  # A model that adds a list loses whole terms of it.
_TOTAL = re.compile(r"[\d.,'’ ]+(?:\+[\d.,'’ ]+){2,}")
_ROUGHLY = Fraction(1, 200)
_FLOAT_ERROR = Fraction(1, 10**15)
_FLOAT_PLACES = 7  # a result with so many may show a float's noise
_LONGEST_SIDE = 300
_MOST_READINGS = 64
_MOST_NEAR = 4  # of them, that are tried with rounded operands
_LOOK_AHEAD = 8  # characters that tell whether a result is whole
_LONGEST_UNIT = 24  # characters between a term and the next operator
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
_UNIT = rf"[^\d\n.,;:=。，；]{{0,{_LONGEST_UNIT}}}"
_GOES_ON = re.compile(
    r"[A-Za-z(!:²³…]|\.\.|[ $€£¥₹]*(?:[-−–+/×÷·^_\d]|\*(?!\*)|x |\(?mod|\\(?![)\]]|text))"
    rf"|{_UNIT}(?:[+＋×÷]|\\times|\\div| [-−–*/] )[ \\$€£¥₹(]*\d"
)
_CURRENCY = re.compile("[$€£¥₹]")


@dataclass(frozen=True)
class _Claim:
    """One way to read an equation."""

    operands: Sequence[Figure]
    term: Term
    scale: int  # 100 if the result is a percentage
    result: Figure

    @property
    def value(self) -> Fraction:
        return self.term.number.value * self.scale

    @property
    def distance(self) -> Fraction:
        return self.result.distance_to(self.value)


@dataclass(frozen=True)
class Slip:
    term: Term  # what the calculator makes of the sum
    written: str
    right: str  # in the same style
    start: int  # of `written`


def sum_before(text: str) -> str | None:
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
    return side


def is_whole(after: str) -> bool:
    """Whether enough has been written after the sign to judge it."""
    end = result.end() if (result := _RESULT.match(after)) else _LOOK_AHEAD
    if result and re.fullmatch(_UNIT, after[end:]):  # as in "90 km + 20 km"
        return False
    return len(after) >= end + _LOOK_AHEAD or "\n" in after[end if result else 0 :]


def changes_currency(before: str, after: str) -> bool:
    """As in "$10 + $20 = £23.70", which hides a rate."""
    result = _RESULT.match(after)
    given = set(_CURRENCY.findall(before[-_LONGEST_SIDE:].rpartition("\n")[2]))
    shown = set(_CURRENCY.findall(after[: result.end() + 2])) if result else set()
    return bool(given and shown) and len(given | shown) > 1


def result_in(after: str) -> str:
    """The numeral that is all of the right side, or ""."""
    result = _RESULT.match(after)
    return result["numeral"] if result and not _GOES_ON.match(after, result.end()) else ""


def slip_in(left: str, sign: str, after: str, exact: Collection[Fraction]) -> Slip | None:
    """An operand with decimals may have been rounded, unless it is among the `exact`."""
    result = _RESULT.match(after)
    if result is None or not (written := result_in(after)):
        return None
    claims = [
        _Claim(operands, term, scale, figure)
        for operands, term in _meanings(left)
        for figure in readings(written)
        for scale in ((100, 1) if result["percent"] or term.unit == "%" else (1,))
    ]
    if any(_holds(claim, sign) for claim in claims):
        return None
    most = _NEAR_A_TOTAL if _TOTAL.fullmatch(left) else NEAR
    near = sorted((each for each in claims if each.distance <= most), key=lambda c: c.distance)
    is_binary = set(digits(left + written)) <= {"0", "1"}
    if not near or is_binary or (near[0].value < 0) != bool(result["minus"]):
        return None
    if any(_holds_unrounded(claim, left, exact) for claim in near[:_MOST_NEAR]):
        return None
    if notations.holds(left, written, exact):
        return None
    claim = near[0]
    point = next((each.point for each in claim.operands if each.point), ".")
    right = claim.result.rewritten(claim.value, point)
    return Slip(claim.term, written, right, result.start("numeral"))


def _holds(claim: _Claim, sign: str) -> bool:
    figure, value = claim.result, claim.value
    if figure.agrees_with(value) or claim.distance < _FLOAT_ERROR:
        return True
    if sign in "=＝":
        is_rounded = figure.places >= _FLOAT_PLACES or figure.is_round_for(value)
        return is_rounded and claim.distance < _ROUGHLY
    zeros = len(text := str(int(figure.value))) - len(text.rstrip("0"))
    is_cut = not figure.places and abs(figure.value - abs(value)) < 10**zeros
    return is_cut or claim.distance < _ROUGHLY


def _holds_unrounded(claim: _Claim, side: str, exact: Collection[Fraction]) -> bool:
    """Whether it does with each rounded operand moved by up to half of its last place."""
    operands = claim.operands

    def size(moves: Sequence[int]) -> Fraction:
        moved = [_plain(figure, move) for figure, move in zip(operands, moves, strict=True)]
        return abs(evaluate(with_numerals(side, moved)).number.value * claim.scale)

    upwards = [0] * len(operands)
    try:
        for at, figure in enumerate(operands):
            if figure.places and figure.value and not figure.is_among(exact):
                alone = [int(other == at) for other in range(len(operands))]
                upwards[at] = 1 if size(alone) > abs(claim.value) else -1
        least, most = sorted([size(upwards), size([-move for move in upwards])])
    except ToolError:  # So near a pole or an edge, rounding can change everything.
        return True
    return claim.result.agrees_with(min(max(claim.result.value, least), most))


def _meanings(side: str) -> Iterator[tuple[Sequence[Figure], Term]]:
    """Each way to read its numerals, with the value that it then has."""
    for figures in islice(product(*map(readings, NUMERAL.findall(side))), _MOST_READINGS):
        with suppress(ToolError):
            yield figures, evaluate(with_numerals(side, [_plain(figure) for figure in figures]))


def _plain(figure: Figure, halves: int = 0) -> str:
    """Moved by so many halves of its last place."""
    places = figure.places + bool(halves)
    whole, rest = divmod(int(figure.value * 10**places) + 5 * halves, 10**places)
    return f"{whole}.{rest:0{places}}" if places else str(whole)
