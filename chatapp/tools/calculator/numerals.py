"""What the commas and points among digits mean: groups of thousands, decimals, or a list."""

import re
from dataclasses import dataclass

from chatapp.tools.calculator.errors import AmbiguityError, ExpressionError

TAKE_SEVERAL = ("min", "max", "log", "round")

_PLAIN = re.compile(r"\d+(?:\.\d+)?|\.\d+")
_THOUSANDS = r"[1-9]\d{0,2}(?:,\d{3})+(?!\d)"
_GROUPED = re.compile(rf"(?:{_THOUSANDS}|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d+)?")  # also in lakhs
_DECIMAL_COMMA = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+|[1-9]\d{0,2}(?:\.\d{3}){2,}")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FIRST_OF_LIST = re.compile(rf"{_THOUSANDS}(?:\.\d+)?|[^,]+")


@dataclass
class Bracket:
    """What surrounds a run of digits."""

    function: str = ""
    separator: str = ""  # a semicolon, or a comma with a space after it, if one stands in it
    commas: int = 0
    tokens: int = 0


def numbers_in(run: str, bracket: Bracket, uses_decimal_comma: bool) -> list[str]:
    """As plain decimals. There are several where its commas part a function's arguments."""
    if "," in run and bracket.function in TAKE_SEVERAL and bracket.separator != ";":
        return [_single(part, uses_decimal_comma) for part in _arguments(run, bracket)]
    if has_decimal_comma(run, bracket) and not bracket.function and bracket.tokens == 1:
        raise ExpressionError(f"({run}) is a pair, and the calculator takes only single numbers.")
    return [_single(run, uses_decimal_comma)]


def has_decimal_comma(run: str, bracket: Bracket) -> bool:
    """Whether it can be read in no other way."""
    is_list = bracket.function in TAKE_SEVERAL and bracket.separator != ";"
    return not is_list and bool(_DECIMAL_COMMA.fullmatch(run)) and not _GROUPED.fullmatch(run)


def _single(run: str, uses_decimal_comma: bool) -> str:
    if uses_decimal_comma and _EITHER.fullmatch(run):
        whole, decimal = re.sub("[.,]", "", run), run.replace(",", ".")
        raise AmbiguityError(
            f"{run} is ambiguous beside a decimal comma: it may be {whole} or {decimal}. "
            "Write decimals with a point, and thousands with no mark."
        )
    if _PLAIN.fullmatch(run) or _GROUPED.fullmatch(run):
        return run.replace(",", "")
    if _DECIMAL_COMMA.fullmatch(run):
        return run.replace(".", "").replace(",", ".")
    raise ExpressionError(f"{run} is not a number.")


def _arguments(run: str, bracket: Bracket) -> list[str]:
    grouped, apart = _FIRST_OF_LIST.findall(run), run.split(",")
    if bracket.separator:  # The writer parts arguments in another way.
        if _GROUPED.fullmatch(run):
            return [run]
    elif grouped == apart:
        # Nobody rounds a whole number to five places, so round(2,5) may well be of 2.5.
        if not (bracket.function == "round" and bracket.tokens == 1 and "." not in run):
            return apart
    elif bracket.function == "round" or all(map(_can_only_be_grouped, grouped)):
        return grouped  # nor to hundreds of places
    elif bracket.function != "log" and bracket.commas == 1:  # one number has no maximum
        return apart
    raise AmbiguityError(
        f"{run} is ambiguous in {bracket.function}(…): a comma may part two numbers, or belong to "
        "one. Put a space after each comma that parts numbers, and write the numbers without any."
    )


def _can_only_be_grouped(number: str) -> bool:
    """No number of a list is written 000 or 024."""
    return all(group.startswith("0") for group in number.split(",")[1:])
