"""Rational numbers of bounded size, which know whether they are exact."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import Any

import mpmath

from chatapp.tools.errors import ToolError

MAX_DIGITS = 3000
_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
_SHOWN_DIGITS = 15
_LONGEST_DECIMAL = 60
_LARGEST_FACTOR = 10**20  # with a larger angle or exponent, the digits shown could be wrong
_NOISE = Fraction(1, 10**60)

_real = mpmath.MPContext()
_real.dps = 80


def _check_size(bits: Any) -> None:
    if bits > _MAX_BITS:
        raise ToolError(f"That needs a number of more than {MAX_DIGITS:,} digits.")


@dataclass(frozen=True)
class Number:
    value: Fraction
    exact: bool = True

    def __post_init__(self) -> None:
        _check_size(max(part.bit_length() for part in self.value.as_integer_ratio()))

    def __str__(self) -> str:
        """With its relation: "= 0.5", "= 1/3 ≈ 0.333333333333333" or "≈ 1.4142135623731"."""
        top, bottom = self.value.as_integer_ratio()
        rounded = _decimal(self.value, _SHOWN_DIGITS)
        if not self.exact:
            return f"≈ {_plain(rounded)}"
        if bottom == 1:
            return f"= {top}"
        if (decimal := _decimal(self.value, _LONGEST_DECIMAL)) == self.value:
            return f"= {_plain(decimal)}"
        return f"= {top}/{bottom} ≈ {_plain(rounded)}" if bottom < 10**9 else f"≈ {_plain(rounded)}"

    def in_decimals(self) -> tuple[str, str]:
        """Its relation and its digits, for an amount, which nobody writes as a fraction."""
        *_, relation, digits = str(self).split()
        return relation, digits


_TEN = Number(Fraction(10))


def literal(text: str) -> Number:
    _check_size(abs(int(text.lower().partition("e")[2] or 0)) * 3)
    return Number(Fraction(text))


def combine(sign: str, left: Number, right: Number) -> Number:
    if sign == "^":
        return _power(left, right)
    if sign in ("/", "mod") and not right.value:
        raise ToolError("Division by zero is undefined.")
    value, exact = _OPERATORS[sign](left.value, right.value), left.exact and right.exact
    cancels = not exact and sign in ("+", "-") and abs(value) < abs(left.value) * _NOISE
    return Number(Fraction(0) if cancels else value, exact)


def _power(base: Number, exponent: Number) -> Number:
    times, degree = exponent.value.as_integer_ratio()
    if not base.value:
        return combine("/", Number(Fraction(1)), base) if times < 0 else Number(Fraction(not times))
    if base.value < 0 and degree % 2 == 0:
        raise ToolError("An even root of a negative number is not a real number.")
    size = abs(base.value)
    sign = -1 if base.value < 0 and times % 2 else 1
    _check_size(abs(_real.log(_to_real(size), 2) * _to_real(exponent.value)))
    if base.exact and exponent.exact and (root := _exact_root(size, degree)):
        bits = max(part.bit_length() for part in root.as_integer_ratio()) - 1
        if bits * abs(times) <= _MAX_BITS // 2 or root.denominator == 1:
            return Number(sign * root**times)
    if abs(exponent.value) > _LARGEST_FACTOR:
        raise ToolError("That exponent is too large to give a reliable result.")
    return _from_real(sign * _real.power(_to_real(size), _to_real(exponent.value)))


def _exact_root(value: Fraction, degree: int) -> Fraction | None:
    if degree == 1:
        return value
    if degree > _SHOWN_DIGITS:
        return None
    top, bottom = (int(_real.nint(_real.root(n, degree))) for n in value.as_integer_ratio())
    return root if (root := Fraction(top, bottom)) ** degree == value else None


def _factorial(number: Number) -> Number:
    if number.value < 0 or number.value.denominator != 1:
        raise ToolError("A factorial needs a whole number that is not negative.")
    _check_size(number.value * 5)  # true of large ones, and cheap
    return Number(Fraction(math.factorial(int(number.value))), number.exact)


def _round(number: Number, places: Number | None = None) -> Number:
    """Halves go away from zero, as at school."""
    if places and places.value.denominator != 1:
        raise ToolError("Rounding needs a whole number of places.")
    scale = _power(_TEN, places).value if places else Fraction(1)
    size = math.floor(abs(_without_noise(number)) * scale + Fraction(1, 2)) / scale
    return Number(size if number.value > 0 else -size, number.exact or scale < 10**50)


def _logarithm(number: Number, base: Number = _TEN) -> Number:
    if number.value <= 0 or base.value <= 0 or base.value == 1:
        raise ToolError("A logarithm needs positive numbers, and a base other than 1.")
    return _from_real(_natural_logarithm(number.value) / _natural_logarithm(base.value))


def _natural_logarithm(value: Fraction) -> Any:
    """Near 1, the digits that matter may lie beyond those that a real number keeps."""
    return _real.log1p(_to_real(value - 1)) if abs(value - 1) < 0.5 else _real.log(_to_real(value))


def _circular(function: Callable[[Any], Any]) -> Callable[[Number], Number]:
    def apply(number: Number) -> Number:
        if abs(number.value) > _LARGEST_FACTOR:
            raise ToolError("An angle may be at most 10^20.")
        result = function(_to_real(number.value))
        if _real.im(result) or abs(result) > 10**60:
            raise ToolError("The function is undefined at that number.")
        return _from_real(
            _real.zero if abs(result) < abs(_to_real(number.value * _NOISE)) else result
        )

    return apply


def _whole(function: Callable[[Fraction], int]) -> Callable[[Number], Number]:
    return lambda number: Number(Fraction(function(_without_noise(number))))


def _without_noise(number: Number) -> Fraction:
    """Or floor(sqrt(2)^2) could be 1."""
    return number.value if number.exact else round(number.value, 60)


def _to_real(value: Fraction) -> Any:
    return _real.mpf(value.numerator) / value.denominator


def _from_real(real: Any) -> Number:
    return Number(Fraction(str(real)), exact=False)


def _decimal(value: Fraction, digits: int) -> Decimal:
    context = Context(prec=digits, rounding=ROUND_HALF_UP)
    return context.divide(Decimal(value.numerator), Decimal(value.denominator)).normalize(context)


def _plain(number: Decimal) -> str:
    return f"{number:f}" if -12 < number.adjusted() < _SHOWN_DIGITS else f"{number:e}"


_OPERATORS: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "mod": operator.mod,
}
CONSTANTS = {"pi": _from_real(+_real.pi), "e": _from_real(+_real.e)}
FUNCTIONS: dict[str, Callable[..., Number]] = {
    "abs": lambda x: Number(abs(x.value), x.exact),
    "sqrt": lambda x: _power(x, Number(Fraction(1, 2))),
    "cbrt": lambda x: _power(x, Number(Fraction(1, 3))),
    "exp": lambda x: _power(CONSTANTS["e"], x),
    "ln": lambda x: _logarithm(x, CONSTANTS["e"]),
    "log": _logarithm,
    "log2": lambda x: _logarithm(x, Number(Fraction(2))),
    "log10": lambda x: _logarithm(x, _TEN),
    "factorial": _factorial,
    "round": _round,
    "floor": _whole(math.floor),
    "ceil": _whole(math.ceil),
    "min": lambda x, *rest: min([x, *rest], key=lambda number: number.value),
    "max": lambda x, *rest: max([x, *rest], key=lambda number: number.value),
    **{name: _circular(getattr(_real, name)) for name in "sin cos tan asin acos atan".split()},
}
