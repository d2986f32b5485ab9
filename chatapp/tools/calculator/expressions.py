"""Reading an expression as people and models write it. Nothing here runs any of its text."""

import inspect
from collections import deque
from dataclasses import dataclass

from chatapp.tools.calculator import terms
from chatapp.tools.calculator.errors import AmbiguityError, ExpressionError
from chatapp.tools.calculator.numbers import CONSTANTS, FUNCTIONS
from chatapp.tools.calculator.terms import Term
from chatapp.tools.calculator.tokens import exponent_in, is_currency, is_number, tokenise
from chatapp.tools.errors import ToolError

MAX_LENGTH = 1000
_MAX_DEPTH = 100

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "mod": 2, "of": 3, "^": 5}
_PREFIX = 4  # -2^2 is -4


@dataclass(frozen=True)
class Instruction:
    token: str
    operands: int


def evaluate(expression: str) -> Term:
    program = parse(expression)
    if len(signs := sorted({step.token for step in program if is_currency(step.token)})) > 1:
        raise ToolError(
            f"This mixes {' and '.join(signs)}, and the calculator knows no exchange rates. "
            "Write every amount in one currency."
        )
    stack: list[Term] = []
    for step in program:
        first = len(stack) - step.operands
        stack[first:] = [_apply(step.token, stack[first:])]
    return stack[0]


def parse(expression: str) -> list[Instruction]:
    """In postfix order. Whether it is an expression at all is thus known before any arithmetic."""
    if len(expression) > MAX_LENGTH:
        raise ExpressionError(f"An expression may have at most {MAX_LENGTH:,} characters.")
    reader = _Reader(expression)
    reader.read(0, 0)
    reader.expect("")
    if reader.doubt:
        raise AmbiguityError(reader.doubt)
    return reader.program


def _apply(token: str, operands: list[Term]) -> Term:
    if token in FUNCTIONS:
        return terms.call(token, operands)
    if not operands:
        return terms.value(token)
    if len(operands) == 2:
        return terms.operation(token, *operands)
    return terms.negative(*operands) if token == "-" else terms.marked(token, *operands)


class _Reader:
    def __init__(self, expression: str) -> None:
        tokens, self.doubt = tokenise(expression)
        self._tokens = deque(tokens)
        self._last = ""
        self.program: list[Instruction] = []

    def read(self, binding: int, depth: int) -> None:
        """All that binds more tightly than `binding`."""
        if depth > _MAX_DEPTH:
            raise ExpressionError(f"An expression may be nested at most {_MAX_DEPTH} deep.")
        self._operand(depth + 1)
        previous = ""
        while True:
            self._suffixes()
            sign = "*" if (implied := self._is_at_factor()) else self._peek()
            if _BINDING.get(sign, 0) <= binding:
                return
            if implied and previous in ("/", "mod"):
                self.doubt = (
                    "This is ambiguous: a product with no sign follows a division, so a/b(c) may "
                    "be (a/b) × c or a/(b × c). Add brackets to say which."
                )
            if sign == "of" and self._last.isdecimal():  # "2 of 5" is no product
                raise _unexpected(sign)
            if not implied:
                self._take()
            self.read(_PREFIX if sign == "^" else _BINDING[sign], depth + 1)
            self._emit(previous := sign, 2)

    def expect(self, wanted: str) -> None:
        if (token := self._take()) != wanted:
            raise _unexpected(token)

    def _suffixes(self) -> None:
        while (sign := self._peek()) in ("!", "%", "°") or is_currency(sign) or exponent_in(sign):
            self._take()
            if sign == self._peek() == "!":  # a double factorial, or only emphasis
                raise _unexpected("!!")
            if exponent := exponent_in(sign):
                self._emit(exponent, 0)
                self._emit("^", 2)
            else:
                self._emit(sign, 1)

    def _operand(self, depth: int) -> None:
        token = self._take()
        if token in ("+", "-"):
            self.read(_PREFIX, depth)
            if token == "-":
                self._emit(token, 1)
        elif is_currency(token) and not is_currency(self._peek()):
            self._operand(depth)
            self._emit(token, 1)
        elif token == "(":
            self.read(0, depth)
            self.expect(")")
        elif token in FUNCTIONS:
            self._call(token, depth)
        elif token in CONSTANTS or is_number(token):
            self._emit(token, 0)
        else:
            raise _unexpected(token)

    def _call(self, name: str, depth: int) -> None:
        if self._peek() != "(":
            self.read(_PREFIX, depth)
            if self._peek() == "(" or self._peek() in CONSTANTS:
                self.doubt = f"It is ambiguous how far {name} reaches. Write {name}(…) to say so."
            return self._emit(name, 1)
        count = 0
        while self._peek() == ("," if count else "("):
            self._take()
            self.read(0, depth)
            count += 1
        self.expect(")")
        try:
            inspect.signature(FUNCTIONS[name]).bind(*range(count))
        except TypeError:
            raise ExpressionError(f"{name} does not take {count} numbers.") from None
        return self._emit(name, count)

    def _is_at_factor(self) -> bool:
        return self._peek() == "(" or self._peek() in CONSTANTS or self._peek() in FUNCTIONS

    def _emit(self, token: str, operands: int) -> None:
        self.program.append(Instruction(token, operands))

    def _peek(self) -> str:
        return self._tokens[0] if self._tokens else ""

    def _take(self) -> str:
        self._last = self._tokens.popleft() if self._tokens else ""
        return self._last


def _unexpected(token: str) -> ExpressionError:
    fault = f"{token!r} is not understood there" if token else "The expression is incomplete"
    return ExpressionError(
        f"{fault}. Use only numbers, brackets, + - * / ^ % !, pi, e and {', '.join(FUNCTIONS)}."
    )
