"""Reading an expression as people and models write it. Nothing here runs any of its text."""

import inspect
import re
from collections import deque
from collections.abc import Callable
from fractions import Fraction

from chatapp.tools.calculator.numbers import CONSTANTS, FUNCTIONS, Number, combine, literal
from chatapp.tools.errors import ToolError

MAX_LENGTH = 1000
_MAX_DEPTH = 100

_GROUPED = r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])"
_NUMBER = r"(?:(?:%s|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_WORDS = r"(?:multiplied|divided)\s+by|to\s+the\s+power\s+of|(?:the\s+)?square\s+root\s+of"
_TOKEN = rf"{_NUMBER}|{_WORDS}|log10|log2|[a-z]+|\*\*|\S"
_SYNONYMS = {
    **dict.fromkeys(["×", "·", "x", "times", "multiplied by", "of"], "*"),
    **dict.fromkeys(["÷", "divided by"], "/"),
    **dict.fromkeys(["−", "–", "minus"], "-"),
    **dict.fromkeys(["**", "to the power of"], "^"),
    **dict.fromkeys(["√", "square root of", "the square root of"], "sqrt"),
    **dict.fromkeys(["degrees", "deg"], "°"),
    "plus": "+",
    "π": "pi",
    "percent": "%",
    "squared": "²",
    "cubed": "³",
    "modulo": "mod",
}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "mod": 2, "^": 4}
_PREFIX = 3  # -2^2 is -4
_SUFFIXES: dict[str, Callable[[Number], Number]] = {
    "!": FUNCTIONS["factorial"],
    "%": lambda number: combine("/", number, literal("100")),
    "²": lambda number: combine("^", number, literal("2")),
    "³": lambda number: combine("^", number, literal("3")),
    "°": lambda number: combine("/", combine("*", number, CONSTANTS["pi"]), literal("180")),
}


class ExpressionError(ToolError):
    """The text is no expression, as opposed to one that has no value."""


def evaluate(expression: str) -> Number:
    if len(expression) > MAX_LENGTH:
        raise ExpressionError(f"An expression may have at most {MAX_LENGTH:,} characters.")
    reader = _Reader(expression)
    number = reader.read(0, 0)
    reader.expect("")
    return number


class _Reader:
    def __init__(self, expression: str) -> None:
        text = re.sub(r"\b(?:math|np)\.", "", expression.lower())
        # Among a function's arguments, a comma cannot also group thousands.
        grouped = "(?!)" if re.search(r"(?:min|max|log|round)\s*\(", text) else _GROUPED
        words = (" ".join(word.split()) for word in re.findall(_TOKEN % grouped, text))
        self._tokens = deque(_SYNONYMS.get(word, word) for word in words)

    def read(self, binding: int, depth: int) -> Number:
        """The value of all that binds more tightly than `binding`."""
        if depth > _MAX_DEPTH:
            raise ExpressionError(f"An expression may be nested at most {_MAX_DEPTH} deep.")
        left = self._operand(depth + 1)
        while True:
            sign = self._peek()
            if sign == "%" and _begins_operand(self._peek(1)):
                sign = "mod"
            if sign in _SUFFIXES:
                left = self._suffix(left)
                continue
            implied = sign == "(" or sign in CONSTANTS or sign in FUNCTIONS
            sign = "*" if implied else sign
            if _BINDING.get(sign, 0) <= binding:
                return left
            if not implied:
                self._tokens.popleft()
            if sign in ("+", "-") and self._is_at_percentage():  # 80 + 15% is 92
                right = combine("*", left, self.read(_BINDING[sign], depth + 1))
            else:
                right = self.read(_PREFIX if sign == "^" else _BINDING[sign], depth + 1)
            left = combine(sign, left, right)

    def expect(self, wanted: str) -> None:
        if (token := self._take()) != wanted:
            raise _unexpected(token)

    def _suffix(self, number: Number) -> Number:
        sign = self._take()
        if sign == self._peek() == "!":  # a double factorial, or only emphasis
            raise _unexpected("!!")
        return _SUFFIXES[sign](number)

    def _operand(self, depth: int) -> Number:
        token = self._take()
        if token in ("+", "-"):
            return combine(token, Number(Fraction(0)), self.read(_PREFIX, depth))
        if token == "(":
            inner = self.read(0, depth)
            self.expect(")")
            return inner
        if token in FUNCTIONS:
            return self._call(token, depth)
        if token in CONSTANTS:
            return CONSTANTS[token]
        if _is_number(token):
            return literal(token.replace(",", ""))
        raise _unexpected(token)

    def _call(self, name: str, depth: int) -> Number:
        if self._peek() != "(":
            return FUNCTIONS[name](self.read(_PREFIX, depth))
        arguments: list[Number] = []
        while self._peek() == ("," if arguments else "("):
            self._take()
            arguments.append(self.read(0, depth))
        self.expect(")")
        try:
            inspect.signature(FUNCTIONS[name]).bind(*arguments)
        except TypeError:
            raise ExpressionError(f"{name} does not take {len(arguments)} numbers.") from None
        return FUNCTIONS[name](*arguments)

    def _is_at_percentage(self) -> bool:
        ends_there = self._peek(2) in ("", ")", "+", "-")
        return _is_number(self._peek()) and self._peek(1) == "%" and ends_there

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[ahead] if len(self._tokens) > ahead else ""

    def _take(self) -> str:
        return self._tokens.popleft() if self._tokens else ""


def _is_number(token: str) -> bool:
    return re.match(r"\.?[0-9]", token) is not None


def _begins_operand(token: str) -> bool:
    return _is_number(token) or token == "("


def _unexpected(token: str) -> ExpressionError:
    fault = f"{token!r} is not understood there" if token else "The expression is incomplete"
    return ExpressionError(
        f"{fault}. Use only numbers, brackets, + - * / ^ % !, pi, e and {', '.join(FUNCTIONS)}."
    )
