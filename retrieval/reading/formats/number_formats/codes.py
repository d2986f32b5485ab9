"""The grammar of a spreadsheet's number format, such as `#,##0.00 "kr";[Red]-#,##0.00 "kr"`."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

GENERAL = "General"

BUILT_IN = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    22: "yyyy-mm-dd h:mm",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
    49: "@",
    # Excel declares these when they have another currency, so undeclared they are in dollars.
    **dict.fromkeys([5, 6], "$#,##0;($#,##0)"),
    **dict.fromkeys([7, 8], "$#,##0.00;($#,##0.00)"),
    42: '$#,##0;$(#,##0);$"-"',
    44: '$#,##0.00;$(#,##0.00);$"-"',
    41: '#,##0;(#,##0);"-"',
    43: '#,##0.00;(#,##0.00);"-"',
    **dict.fromkeys([37, 38], "#,##0;(#,##0)"),
    **dict.fromkeys([39, 40], "#,##0.00;(#,##0.00)"),
    # From 27 on they are East Asian, and from 59 on Thai.
    **dict.fromkeys([14, 15, 16, *range(27, 32), *range(34, 37), *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys([71, 72, 73, 81], "yyyy-mm-dd"),
    **dict.fromkeys([17, 74], "yyyy-mm"),
    **dict.fromkeys([18, 20, 32, 75], "h:mm"),
    **dict.fromkeys([19, 21, 33, 76], "h:mm:ss"),
    59: "0",
    60: "0.00",
    61: "#,##0",
    62: "#,##0.00",
    67: "0%",
    68: "0.00%",
}
"""The formats that a file names by their number alone."""

COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}

_LONGEST = 1000  # Excel allows 255 characters
_TOKEN = re.compile(
    r"""
    "(?P<quoted>[^"]*)"? | \\(?P<escaped>.) | (?P<padding>[_*].?)
    | \[\$(?P<currency>[^\]-]*)[^\]]*\]
    | \[(?P<comparison><[=>]?|>=?|=)\s*(?P<bound>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*\]
    | (?P<general>general|standard|g/標準|g/通用格式|g/표준)
    | (?P<figure>e[-+]|[0\#?.,%/@])
    | (?P<moment>\[(?:h+|m+|s+)\]|am/pm|a/p|上午/下午|y+|m+|d+|h+|s+|a{3,}|n{2,}|g+e+)
    | (?P<style>\[[^\]]*\]) | (?P<end>;) | (?P<plain>.)
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# Programs other than Excel leave a currency or a unit unquoted, as in `0.00 USD` and `0 kWh`.
_BARE_WORD = re.compile(
    r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|(?P<word>[^\W\d_]{2,})', re.IGNORECASE
)
_MOMENT_WORD = re.compile(r"[ymdhsgeant]+|[ap]m|.*[^\x00-\u024f].*", re.IGNORECASE)


class Kind(Enum):
    LITERAL = auto()
    FIGURE = auto()
    GENERAL = auto()
    MOMENT = auto()


Token = tuple[Kind, str]


@dataclass(frozen=True)
class Section:
    tokens: tuple[Token, ...]
    condition: tuple[str, float] | None = None

    @cached_property
    def is_moment(self) -> bool:
        if any(kind is Kind.FIGURE and text == "#" for kind, text in self.tokens):
            return False
        codes = [text for kind, text in self.tokens if kind is Kind.MOMENT]
        return len(codes) > ((Kind.FIGURE, "0") in self.tokens and "[" not in "".join(codes))

    @cached_property
    def is_text(self) -> bool:
        return (Kind.FIGURE, "@") in self.tokens

    def accepts(self, value: float) -> bool:
        return not self.condition or COMPARISONS[self.condition[0]](value, self.condition[1])


def sections_of(pattern: str) -> list[Section]:
    sections = []
    tokens: list[Token] = []
    condition = None
    for found in _TOKEN.finditer(_BARE_WORD.sub(_quoted, pattern[:_LONGEST] or GENERAL)):
        match found.lastgroup:
            case "end":
                sections.append(Section(tuple(tokens), condition))
                tokens, condition = [], None
            case "bound":
                condition = (found["comparison"], float(found["bound"]))
            case "general" | "figure" | "moment" as kind:
                tokens.append((Kind[kind.upper()], found[0]))
            case "quoted" | "escaped" | "currency" | "plain" as kind:
                tokens.append((Kind.LITERAL, found[kind]))
    if not tokens and not sections:  # a colour alone
        tokens.append((Kind.GENERAL, GENERAL))
    return [*sections, Section(tuple(tokens), condition)]


def _quoted(found: re.Match[str]) -> str:
    word = found["word"]
    is_code = not word or _MOMENT_WORD.fullmatch(word) or word.lower() == "standard"
    return found[0] if is_code else f'"{word}"'
