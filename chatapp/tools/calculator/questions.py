"""Telling a message that is only arithmetic from one that merely holds numbers."""

import re

from chatapp.tools.calculator.errors import AmbiguityError, ExpressionError
from chatapp.tools.calculator.expressions import MAX_LENGTH, Instruction, parse
from chatapp.tools.calculator.tokens import is_currency

_OPENING = re.compile(
    r"(?:please,?\s+)?(?:what\s+is|what['’]?s|how\s+much\s+is|calculate|compute|evaluate)"
    r"(?::\s*|\s+)",
    re.IGNORECASE,
)
_NOT_A_SUM = re.compile(
    r"""
    \d{1,4}([-/])\d{1,2}\1\d{1,4} | \d{1,2}/(?:19|20)\d\d       # dates
    | (?:1\d|20)\d\d(?:[-–]|\s?/\s?)(?:1\d|20)?\d\d             # spans of years
    | (?!.*\s-\s)[+(0]\d[\d\s()-]{6,} | \d+(?:-\d+){2,} | \d{3}-\d{4}  # telephone and other numbers
    | \d{1,2}[-–]\d{1,2} | \d{1,2}/10                           # ranges and marks
    | [^\w\s(-][\d.,]+[-–]\W?[\d.,]+ | [\d.,]+\W?[-–][\d.,]+\s?[^\w\s)]  # $5-10 and 10-20%
    | [\d.,%]+! | 9/11 | 24/7 | 50/50 | 20/20 | 4x4 | \d{3,4}x\d{3,4}
    """,
    re.VERBOSE,
)
_YEARS = re.compile(r"((?:1\d|20)\d\d) [-–] ((?:1\d|20)\d\d)")


def plain_arithmetic(message: str, *, is_asked_for: bool = False) -> str | None:
    """The expression, if working it out is all that the message asks.

    "What is", an equals sign or picking the tool settles that 75-28 is no score or range.
    """
    text = message.strip()
    if len(text) > MAX_LENGTH:
        return None
    opening = _OPENING.match(text)
    asked = text[opening.end() if opening else 0 :]
    expression = asked.removesuffix("?!").rstrip("?？=.。 \n").strip("`")
    if "\n" in expression:
        return None
    expression = " ".join(expression.split())
    if not (is_asked_for or opening or "=" in text) and _has_another_meaning(expression):
        return None
    try:
        program = parse(expression)
    except ExpressionError:
        return None
    except AmbiguityError:  # which the calculator will explain
        return expression
    return expression if is_asked_for or any(map(_is_work, program)) else None


def _has_another_meaning(expression: str) -> bool:
    years = _YEARS.fullmatch(expression)
    return bool(_NOT_A_SUM.fullmatch(expression) or (years and years[1] < years[2]))


def _is_work(step: Instruction) -> bool:
    """As opposed to writing down a value, such as -5% or $3."""
    is_mark = step.token in ("-", "%", "°") or is_currency(step.token)
    return step.operands > 1 or (step.operands == 1 and not is_mark)
