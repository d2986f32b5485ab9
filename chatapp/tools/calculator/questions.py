"""Telling a message that is only arithmetic from one that merely holds numbers."""

import re

from chatapp.tools.calculator.expressions import MAX_LENGTH, ExpressionError, evaluate
from chatapp.tools.errors import ToolError

_OPENING = re.compile(
    r"(?:please\s+)?(?:what\s+is|what['’]?s|how\s+much\s+is|(calculate|compute|evaluate)):?\s+",
    re.IGNORECASE,
)
_LONE_VALUE = re.compile(
    r"[-+−(]*[0-9.,]*(?:e[+-]?[0-9]+|pi|π|e)?\s*(?:[%°)]|percent|deg(?:rees)?)*", re.IGNORECASE
)
_NOT_A_SUM = re.compile(
    r"""
    \d{1,4}([-/])\d{1,2}\1\d{1,4} | \d{1,2}/(?:19|20)\d\d   # dates
    | (?:1\d|20)\d\d\s?[-–/]\s?(?:1\d|20)?\d\d              # spans of years
    | [+(0]\d[\d\s()-]{6,} | \d+(?:-\d+){2,} | \d{3}-\d{4}  # telephone and other numbers
    | \d{1,2}[-–]\d{1,2} | \d{1,2}/10                       # ranges and marks
    | 9/11 | 24/7 | 50/50 | 20/20 | 4x4 | \d{3,4}x\d{3,4} | 0x\w+
    """,
    re.VERBOSE,
)


def plain_arithmetic(message: str) -> str | None:
    """The expression, if working it out is all that the message asks."""
    if len(message) > MAX_LENGTH:
        return None
    text = message.strip()
    opening = _OPENING.match(text)
    expression = " ".join(text[opening.end() if opening else 0 :].rstrip("?=. \n").split())
    if _LONE_VALUE.fullmatch(expression) or "\n" in text:
        return None
    is_ordered = bool(opening and opening[1]) or "=" in text
    is_exclaimed = not opening and re.fullmatch(r"[0-9.,%]+!", expression)
    if not is_ordered and (is_exclaimed or _NOT_A_SUM.fullmatch(expression)):
        return None
    try:
        evaluate(expression)
    except ExpressionError:
        return None
    except ToolError:  # Such as 1/0. In "1/0 is undefined, but why?" the words were not reached.
        return None if re.search(r"[^\W\d]{2}", expression) else expression
    return expression
