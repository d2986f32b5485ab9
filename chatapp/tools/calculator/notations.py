"""Arithmetic that looks wrong in decimals: in another base, on a clock, or on bits."""

import operator
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import islice, product

from chatapp.tools.calculator.expressions import evaluate
from chatapp.tools.calculator.figures import NUMERAL, digits, readings, values_in, with_numerals
from chatapp.tools.errors import ToolError

_BASES = range(2, 17)
_USUAL_BASES = (2, 8, 16)
_MOST_READINGS = 81
_CLOCK = re.compile(r"([01]?\d|2[0-4])[.,]?([0-5]\d)")


def holds(side: str, written: str, given: Collection[Fraction]) -> bool:
    """A slip in a carry is right in some base, so a rare one must be among the `given` numbers."""
    bases = [base for base in _BASES if base in _USUAL_BASES or base in given]
    numerals = NUMERAL.findall(side)
    is_of_bits = re.fullmatch(r"\d+(?: ?\^ ?\d+)+", side)
    if is_of_bits and reduce(operator.xor, map(int, numerals)) in values_in(written):
        return True
    return any(_value(side, left) == right for left, right in _readings(numerals, written, bases))


def _readings(
    numerals: Sequence[str], written: str, bases: Sequence[int]
) -> Iterator[tuple[list[Fraction], Fraction]]:
    for base in bases:
        with suppress(ValueError):  # a digit that this base lacks
            yield [_in_base(each, base) for each in numerals], _in_base(written, base)
    if any(map(_CLOCK.fullmatch, numerals)):
        for *left, right in islice(product(*map(_minutes, [*numerals, written])), _MOST_READINGS):
            yield left, right


def _in_base(numeral: str, base: int) -> Fraction:
    return Fraction(int(digits(numeral), base), base ** len(digits(numeral.partition(".")[2])))


def _minutes(numeral: str) -> list[Fraction]:
    """As a time such as 14.45 or 1445, as minutes, and as hours."""
    clock = _CLOCK.fullmatch(numeral)
    time = [Fraction(int(clock[1]) * 60 + int(clock[2]))] if clock else []
    return [*time, *(each.value * unit for each in readings(numeral)[:1] for unit in (1, 60))]


def _value(side: str, operands: Sequence[Fraction]) -> Fraction | None:
    try:
        return abs(evaluate(with_numerals(side, [f"({each})" for each in operands])).number.value)
    except ToolError:
        return None
