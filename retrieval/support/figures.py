"""Numbers in digits, which a model that judges meaning is careless with."""

import re
import unicodedata
from decimal import Decimal
from itertools import permutations

_FIGURE = re.compile(r"\d{1,3}(?:[ ']\d{3})+(?!\d)|\d{1,20}(?:[.,]\d{1,20}){0,6}")
_THOUSANDS = re.compile(r"[ ']|(?<!^0)[.,](?=\d{3}(?!\d))")
_POWER = re.compile(r"(?<=\d)[⁺⁻]?[⁰¹²³⁴-⁹]+")
_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")


def plain_form(text: str) -> str:
    """NFKC, which alone would make 106 of 10⁶, and 11⁄2 of 1½."""
    return unicodedata.normalize("NFKC", _FRACTION.sub("+", _POWER.sub(r"^\g<0>", text)))


def figures(text: str) -> list[Decimal]:
    """In order. 1,250.00 and 1.250 are both 1250, and 4.3.2022 is three figures."""
    found: list[Decimal] = []
    for figure in _FIGURE.findall(plain_form(text)):
        plain = _THOUSANDS.sub("", figure).replace(",", ".")
        found += map(Decimal, plain.split(".") if plain.count(".") > 1 else [plain])
    return found


def replaced(text: str, old: Decimal, new: Decimal) -> str:
    def swap(match: re.Match[str]) -> str:
        return f"{new:f}" if figures(match[0]) == [old] else match[0]

    return _FIGURE.sub(swap, plain_form(text))


def follows(figure: Decimal, given: set[Decimal]) -> bool:
    """Whether it is the sum, difference or product of two of these."""
    return any(figure in (a + b, a - b, a * b) for a, b in permutations(given, 2))
