"""An expression's text as tokens, each in one spelling."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chatapp.tools.calculator import numerals
from chatapp.tools.calculator.errors import AmbiguityError, ExpressionError
from chatapp.tools.calculator.numbers import FUNCTIONS
from chatapp.tools.calculator.numerals import Bracket

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    rf"""(?P<run>(?:[0-9]+|\.[0-9]+)(?:[.,][0-9]+)*)(?P<exponent>e[+-]?[0-9]+)?
    | (?:multiplied|divided)\s+by | to\s+the\s+power\s+of | (?:the\s+)?square\s+root\s+of
    | (?-i:[A-Z]{{1,2}})\$ | log10 | log2 | [a-z]+ | \*\* | ⁻?[{_SUPERSCRIPTS}]+ | \S""",
    re.VERBOSE | re.IGNORECASE,
)
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[ \u00a0\u2009\u202f'’]\d{3})+(?![\d/])")
_MIXED_NUMBER = re.compile(r"(?<![\d.,/^])(\d+) (\d+)/(\d+)(?![\d/]|[.,]\d)")
_VULGAR_FRACTION = re.compile(r"(?:(?<![\d.,])(\d+) ?)?([¼-¾⅐-⅞])")
_SYNONYMS = {
    **dict.fromkeys(["×", "·", "⋅", "x", "times", "multiplied by"], "*"),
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


@dataclass(frozen=True)
class _Token:
    text: str
    written: str
    spaced: bool = False  # whether a space comes before it
    run: str = ""  # of a numeral: all but its exponent


_END = _Token("", "")


def tokenise(expression: str) -> tuple[list[str], str]:
    """And what is ambiguous, if anything. That matters only if the whole text proves a sum."""
    doubts: list[str] = []
    tokens = _with_plain_numbers(list(_scan(_rewritten(expression))), doubts)
    padded, texts, place = [_END, *tokens, *[_END] * 3], [], 1
    while place <= len(tokens):
        before, token, *after = padded[place - 1 : place + 4]
        if _begins_fraction(before, token, after):
            texts += ["(", token.text, "/", after[1].text, ")"]
            place += 3
        else:
            texts.append(_in_context(before, token, after, doubts))
            place += 1
    return texts, doubts[0] if doubts else ""


def is_number(token: str) -> bool:
    return re.match(r"\.?[0-9]", token) is not None


def is_currency(token: str) -> bool:
    return bool(token) and unicodedata.category(token[-1]) == "Sc"


def exponent_in(token: str) -> str:
    """The number that superscript digits spell, or ""."""
    is_raised = token and token[-1] in _SUPERSCRIPTS
    return unicodedata.normalize("NFKC", token).replace("−", "-") if is_raised else ""


def _rewritten(expression: str) -> str:
    def fraction(found: re.Match[str]) -> str:
        part = unicodedata.normalize("NFKC", found[2]).replace("⁄", "/")
        return f"({found[1]} + {part})" if found[1] else f"({part})"

    text = re.sub(r"[！-～]", lambda wide: unicodedata.normalize("NFKC", wide[0]), expression)
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)  # of any script
    text = re.sub(r"\b(?:math|np)\.", "", text, flags=re.IGNORECASE)
    text = _SPACED_THOUSANDS.sub(lambda found: re.sub(r"\D", "", found[0]), text)
    return _VULGAR_FRACTION.sub(fraction, _MIXED_NUMBER.sub(r"(\1 + \2/\3)", text))


def _scan(text: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        written = found[0] if is_currency(found[0]) else " ".join(found[0].lower().split())
        spaced = text[found.start() - 1 : found.start()].isspace()
        yield _Token(_SYNONYMS.get(written, written), written, spaced, found["run"] or "")


def _with_plain_numbers(tokens: Sequence[_Token], doubts: list[str]) -> list[_Token]:
    placed = list(zip(tokens, _brackets(tokens), strict=True))
    uses_comma = any(numerals.has_decimal_comma(token.run, around) for token, around in placed)
    plain = []
    for token, around in placed:
        if not token.run:
            plain.append(_Token(",", ";") if token.text == ";" else token)
            continue
        try:
            *others, last = numerals.numbers_in(token.run, around, uses_comma)
        except AmbiguityError as error:
            doubts.append(str(error))
            others, last = [], "1"
        for number in others:
            plain += [_Token(number, number), _Token(",", ",")]
        plain.append(_Token(last + token.text.removeprefix(token.run), token.text, token.spaced))
    return plain


def _brackets(tokens: Sequence[_Token]) -> list[Bracket]:
    """For each token, the innermost one around it."""
    opened, found = [Bracket(function="none")], []
    for before, token, after in zip([_END, *tokens], tokens, [*tokens[1:], _END], strict=False):
        if token.text == ")" and len(opened) > 1:
            opened.pop()
        found.append(around := opened[-1])
        around.tokens += 1
        around.commas += token.text.count(",")
        if token.text == ";" or (token.text == "," and after.spaced and not around.separator):
            around.separator = token.text
        if token.text == "(":
            opened.append(Bracket(before.text if before.text in FUNCTIONS else ""))
    return found


def _begins_fraction(before: _Token, top: _Token, after: Sequence[_Token]) -> bool:
    """Whether a/b is one number, as in "6 ÷ 1/2" and "1/2 of 50"."""
    line, bottom, following = after
    if not (top.text.isdecimal() and line.written == "/" and bottom.text.isdecimal()):
        return False
    if following.text == "of":
        return before.written not in ("^", "**")
    if line.spaced or bottom.spaced or following.text in ("^", "!", "%", "°"):
        return False
    is_loose = (before.text == "/" and (top.spaced or before.written == "÷")) or (
        before.written.endswith(" of")
    )
    return is_loose and not exponent_in(following.text)


def _in_context(before: _Token, token: _Token, after: Sequence[_Token], doubts: list[str]) -> str:
    following = after[0]
    if token.written == "x":
        is_unknown = following.text in ("+", "-") and (not token.spaced or after[1].spaced)
        if is_unknown or (before.text == "0" and not token.spaced):  # 2x + 3, and 0x10
            raise ExpressionError("The calculator takes no unknowns, and only decimal numbers.")
    if token.written == "%" and (is_number(following.text) or following.text == "("):
        if token.spaced != following.spaced or (following.text == "(" and not token.spaced):
            doubts.append(
                "% is ambiguous between two numbers: it may be a percentage or a remainder. "
                'Write "% of" for the one, and "mod" for the other.'
            )
        return "mod"
    return token.text
