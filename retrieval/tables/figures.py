"""Reads a number from a cell's text, as any country writes it."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from retrieval.tables import locales

LONGEST_VALUE = 80  # characters
YEAR = re.compile(r"(1[89]|2[01])\d\d")
_REMARK = re.compile(r"^([^\d(]*\d[^(]*) \([^()]*\)$")

_MOST_DIGITS = 15  # of a whole number without separators; a longer one identifies something
_ASIDES = re.compile(r"~~.*?~~|\[\^[^\]]*\]|(?<=.)\[\w{1,3}\]|\^\([^\W\d_]{1,2}\)|[*†‡=^]+$|^\*+")
_SIGNS = str.maketrans("−–‒﹣－＋٫．，％٪（）’ʼ٬", "-----+..,%%()'''", "\u200e\u200f\u061c")
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_EXPONENT = str.maketrans(_RAISED, "0123456789-+")
_FIGURE = re.compile(
    rf"""(?P<open>\()?\ ?(?P<sign>[-+])?\ ?
    (?P<before>[^\d\s()+,.-]{{1,4}}\.?\ ?)??(?P<inner>[-+(])?\ ?
    (?P<digits>\d(?:[\d.,' ]*\d)?|[.,]\d+)(?:[.,]--?)?
    (?:[eE](?P<exponent>[-+]?\d{{1,3}})|\ ?[×x·]\ ?10(?P<power>[{_RAISED}]{{1,3}}))?
    (?P<raised>[{_RAISED}]{{1,3}})?(?P<shut>\))?(?P<late>-)?
    (?P<after>\ ?[^\d\s()+,.:/'-][^\d\s()+,:-]{{0,11}})?\ ?(?P<end>[-)])?""",
    re.VERBOSE,
)


def _form(mark: str, grouping: str) -> re.Pattern[str]:
    """Groups of three, or India's of two before the last."""
    groups = rf"[1-9]\d{{0,2}}(?P<by>[{grouping}' ])(?:(?:\d{{3}}(?P=by))*|(?:\d\d(?P=by))+)\d{{3}}"
    return re.compile(rf"(?P<whole>\d*|{groups})(?:[{mark}](?P<part>\d+))?")


_WITH_POINT, _WITH_COMMA = _form(".", ","), _form(",", ".")


class Figure(NamedTuple):
    """Its value under each decimal mark, as plain digits, or "" where that mark does not fit."""

    point: str
    comma: str
    unit: str = ""
    is_joined: bool = False
    """Letters follow the digits without a space, as in 5kg, but also in 2nd and 12B."""
    is_code: bool = False
    """It has a leading zero, or too many digits for a quantity."""


def bare(text: str) -> str:
    """Without struck parts and note marks, and with ASCII's digits and signs."""
    text = _ASIDES.sub("", text).strip()
    if text.isascii():
        return text
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text.translate(_SIGNS))


def without_remark(text: str) -> str:
    """500 for "500 (estimate)"."""
    return found[1] if text[-1:] == ")" and (found := _REMARK.match(text)) else text


@lru_cache(1 << 14)
def _figure(text: str) -> Figure | None:
    if not (found := _FIGURE.fullmatch(without_remark(bare(text)))):
        return None
    digits, before, after = found["digits"], found["before"] or "", found["after"] or ""
    if (sign := _sign(found)) is None or (before and not _may_lead(before, digits)):
        return None
    if after and not any(map(_may_be_a_unit, after)):
        return None
    exponent = found["exponent"] or (found["power"] or "").translate(_EXPONENT)
    if raised := found["raised"]:
        if digits == "10" and not (before or exponent):
            digits, exponent = "1", raised.translate(_EXPONENT)
        elif digits.isdigit() and len(digits) < 3 and not (before or exponent):
            return None  # 2³ may be a power, or have a note
    if exponent and not re.fullmatch(r"[-+]?\d+", exponent):
        return None
    point, comma = (_value(form, sign, digits, exponent) for form in (_WITH_POINT, _WITH_COMMA))
    if point and before.strip() in ("$", "£", "¥", "₹"):
        comma = comma if comma == point else ""
    unit = " ".join(filter(None, (before.strip(), after.strip())))
    is_code = digits.isdigit() and (len(digits) > _MOST_DIGITS or (digits[0] == "0" != digits))
    return Figure(point, comma, unit, after[:1].isalpha(), is_code) if point or comma else None


def figure(text: str) -> Figure | None:
    return _figure(text) if len(text) <= LONGEST_VALUE else None


def is_currency(sign: str) -> bool:
    if any(unicodedata.category(character) == "Sc" for character in sign):
        return True
    sign = sign.rstrip(".")
    return sign.isalpha() and len(sign) < 4 and sign in locales.currencies()


def plain(number: str) -> str:
    """Without an exponent."""
    return f"{Decimal(number):f}" if "e" in number or "E" in number else number


def _sign(found: re.Match[str]) -> str | None:
    marks = found.group("open", "sign", "inner", "shut", "late", "end")
    return {"": "", "+": "", "-": "-", "()": "-"}.get("".join(filter(None, marks)))


def _may_be_a_unit(character: str) -> bool:
    return character.isalpha() or character in '%‰°℃℉″"' or unicodedata.category(character) == "Sc"


def _may_lead(before: str, digits: str) -> bool:
    """Any word may follow a number as its unit, but "Room 5" and "R2" are no amounts."""
    sign = before.strip()
    return is_currency(sign) and not (len(sign) == 1 and sign.isalpha() and digits.isdigit())


def _value(form: re.Pattern[str], sign: str, digits: str, exponent: str) -> str:
    if not (found := form.fullmatch(digits)):
        return ""
    whole = found["whole"].replace(found["by"], "") if found["by"] else found["whole"] or "0"
    value = f"{sign}{whole}.{found['part']}" if found["part"] else sign + whole
    return plain(f"{value}e{exponent}") if exponent else value
