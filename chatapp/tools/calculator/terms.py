"""A part of a sum: its value, its unit, and how it was understood.

Each operation writes its own reading, with brackets wherever people could differ on the order.
"""

import re
from dataclasses import dataclass, replace
from enum import IntEnum

from chatapp.tools.calculator.errors import AmbiguityError
from chatapp.tools.calculator.numbers import CONSTANTS, FUNCTIONS, Number, combine, literal
from chatapp.tools.errors import ToolError

_HUNDRED = literal("100")
_DEGREE = combine("/", CONSTANTS["pi"], literal("180"))
_TAKE_ANGLES, _GIVE_ANGLES = ("sin", "cos", "tan"), ("asin", "acos", "atan")
_ROUNDING = ("round", "floor", "ceil")


class Shape(IntEnum):
    """Of a reading, from the loosest. It decides where that needs brackets."""

    SUM = 1
    SHARE = 2  # "of", and remainders
    QUOTIENT = 3
    PRODUCT = 4
    NEGATIVE = 5
    POWER = 6
    MARKED = 7  # with a sign such as % or !
    ATOM = 8


@dataclass(frozen=True)
class Term:
    number: Number  # 5% is 0.05, and 30° is 30
    reading: str
    shape: Shape = Shape.ATOM
    unit: str = ""  # "%", "°" or a currency's sign
    in_radians: bool = False  # whether an angle in it was taken to be

    @property
    def result(self) -> str:
        """With its relation: "= 0.5", "= 25%" or "≈ $3.33333333333333"."""
        if not self.unit:
            return str(self.number)
        number = combine("*", self.number, _HUNDRED) if self.unit == "%" else self.number
        relation, digits = number.in_decimals()
        is_money = self.unit not in ("%", "°")
        return f"{relation} {_money(self.unit, digits) if is_money else digits + self.unit}"

    def __str__(self) -> str:
        return f"{self.reading} {self.result}{' (angles in radians)' if self.in_radians else ''}"

    def at_least(self, shape: Shape) -> str:
        return self.reading if self.shape >= shape else f"({self.reading})"


def value(token: str) -> Term:
    return Term(CONSTANTS.get(token) or literal(token), token)


def negative(term: Term) -> Term:
    number = combine("-", literal("0"), term.number)
    return replace(
        term, number=number, reading=f"-{term.at_least(Shape.MARKED)}", shape=Shape.NEGATIVE
    )


def marked(sign: str, term: Term) -> Term:
    """With !, %, ° or a currency's sign."""
    inner, number = term.at_least(Shape.ATOM), term.number
    if sign == "!":
        number = FUNCTIONS["factorial"](number)
        return Term(number, f"{inner}!", Shape.MARKED, "", term.in_radians)
    if term.unit:
        raise ToolError(f"{term.reading} cannot also be in {sign}.")
    if sign == "%":
        number = combine("/", number, _HUNDRED)
    reading = inner + sign if sign in ("%", "°") else _money(sign, inner)
    return Term(number, reading, Shape.MARKED, sign, term.in_radians)


def operation(sign: str, left: Term, right: Term) -> Term:
    if sign in ("+", "-"):
        return _sum(sign, left, right)
    number = combine("*" if sign == "of" else sign, left.number, right.number)
    in_radians = left.in_radians or right.in_radians
    if sign == "^":
        reading = f"{left.at_least(Shape.ATOM)}^{right.at_least(Shape.ATOM)}"
        return Term(number, reading, Shape.POWER, "", in_radians)
    shape = {"*": Shape.PRODUCT, "/": Shape.QUOTIENT}.get(sign, Shape.SHARE)
    first = left.at_least(Shape.POWER if shape == Shape.SHARE else Shape.PRODUCT)
    reading = f"{first} {sign} {right.at_least(Shape.POWER)}"
    return Term(number, reading, shape, _unit_of(sign, left.unit, right.unit), in_radians)


def call(name: str, arguments: list[Term]) -> Term:
    first, given = arguments[0], [term.number for term in arguments]
    name = "log10" if name == "log" and len(arguments) == 1 else name
    reading = f"{name}({', '.join(term.reading for term in arguments)})"
    if name in _ROUNDING and first.unit == "%":
        raise AmbiguityError(
            f"{reading} is ambiguous: it may round the percentage, or the fraction that it stands "
            "for. Leave out the % sign."
        )
    in_radians = any(term.in_radians for term in arguments) or name in _GIVE_ANGLES
    if name in _TAKE_ANGLES and first.unit == "°":
        given = [combine("*", first.number, _DEGREE)]
    elif name in _TAKE_ANGLES:
        in_radians = True
    units = {term.unit for term in (arguments[:1] if name in _ROUNDING else arguments)}
    keeps_unit = name in (*_ROUNDING, "abs", "min", "max") and len(units) == 1
    unit = first.unit if keeps_unit else ""
    return Term(FUNCTIONS[name](*given), reading, Shape.ATOM, unit, in_radians)


def _sum(sign: str, left: Term, right: Term) -> Term:
    in_radians = left.in_radians or right.in_radians
    second = f"({right.reading})" if right.reading.startswith("-") else right.at_least(Shape.SHARE)
    reading = f"{left.reading} {sign} {second}"
    if right.unit == "%" != left.unit:  # 80 + 15% is 92
        factor = combine(sign, literal("1"), right.number)
        term = Term(factor, f"1 {sign} {second}", Shape.SUM, "", in_radians)
        return term if left.reading == "1" else operation("*", left, term)
    if left.unit != right.unit and {left.unit, right.unit} & {"%", "°"}:
        kind = "an angle in degrees" if "°" in (left.unit, right.unit) else "a percentage"
        advice = 'Give both the same unit, or say with "of" what a percentage is taken of.'
        raise AmbiguityError(f"{reading} is ambiguous: only one side is {kind}. {advice}")
    number = combine(sign, left.number, right.number)
    return Term(number, reading, Shape.SUM, left.unit or right.unit, in_radians)


def _unit_of(sign: str, left: str, right: str) -> str:
    if sign == "mod":
        return left
    if sign == "/":
        return left if right in ("", "%") and left != right else ""
    if left == right:
        return left if left == "%" else ""
    measures = {left, right} - {"", "%"}  # 200 × 15% is 30, and no percentage
    return measures.pop() if len(measures) == 1 else ""


def _money(sign: str, digits: str) -> str:
    if not (amount := re.fullmatch(r"(-?)(\d+)(?:\.(\d+))?", digits)):
        return f"-{sign}{digits[1:]}" if digits.startswith("-") else sign + digits
    minus, whole, cents = amount.groups("")
    return f"{minus}{sign}{int(whole):,}{f'.{cents:0<2}' if cents else ''}"
