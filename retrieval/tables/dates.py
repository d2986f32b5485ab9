"""Reads a date from a cell's text. Its column settles the language, and the order of its parts."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time
from functools import lru_cache
from typing import NamedTuple

from retrieval.tables import locales
from retrieval.tables.figures import LONGEST_VALUE, YEAR, bare, without_remark

_TIME = re.compile(
    r"(?:T|,? )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:Z|UTC|GMT)?(?:[-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?) ?[.日일]?")
_MONTH_ONLY = re.compile(r"(\d{4})(?:-(?=\d\d)| ?[年년] ?)(\d\d?)[月월]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?")
_LONG_YEAR = re.compile(r"(1\d|2[01])\d\d")
_WORD = re.compile(r"[^\d\s,./'-]+")
_ORDINAL = re.compile(r"(?<=\d)[^\W\d]{1,2}\b")
_MOST_WORDS = 4
_LAST_SHORT_YEAR = 49  # of this century, as spreadsheets have it


class Written(NamedTuple):
    year: int
    month: int
    day: int
    clock: time
    may_swap: bool = False
    """The day was taken to come first, and may be the month."""
    has_dots: bool = False
    words: tuple[str, ...] = ()
    """One of which names the month."""

    def moment(self, is_day_first: bool, months: Mapping[str, int]) -> str:
        """ISO 8601, or "" if there is no such day. A time zone is left off."""
        month, day = self.month, self.day
        if self.words:  # the last, since a weekday comes first and may be spelt like a month
            month = next((months[word] for word in self.words[::-1] if word in months), 0)
        elif self.may_swap and not is_day_first:
            month, day = day, month
        try:
            return datetime.combine(date(self.year, month, day), self.clock).isoformat()
        except ValueError:
            return ""


def written(text: str) -> Written | None:
    return _written(text) if 5 < len(text) <= LONGEST_VALUE else None


@lru_cache(1 << 14)
def _written(text: str) -> Written | None:
    text, clock = without_remark(bare(text)), time()
    if ":" in text:
        if not (found := _TIME.search(text)) or (told := _clock(found)) is None:
            return None
        text, clock = text[: found.start()], told
    if found := _YEAR_FIRST.fullmatch(text):
        return Written(int(found[1]), int(found[2]), int(found[3]), clock)
    if (found := _MONTH_ONLY.fullmatch(text)) and YEAR.fullmatch(found[1]):
        is_season = "-" in text and int(found[2]) == (int(found[1]) + 1) % 100  # 2010-11
        return None if is_season else Written(int(found[1]), int(found[2]), 1, clock)
    if found := _YEAR_LAST.fullmatch(text):
        day, mark, month, year = found.groups()
        if mark == "." and len(year) == 2 and len(day + month) < 4:
            return None  # a version, or the number of a clause
        return Written(_year(year), int(month), int(day), clock, True, mark == ".")
    return _with_name(text, clock)


def _with_name(text: str, clock: time) -> Written | None:
    match numbers := re.findall(r"\d+", text):
        case [year] if _LONG_YEAR.fullmatch(year):
            day = "1"
        case [year, day] if _LONG_YEAR.fullmatch(year) and len(day) < 3:
            pass
        case [day, year] if len(day) < 3 and _LONG_YEAR.fullmatch(year):
            pass
        case [day, year] if re.fullmatch(r"\d\d?([-/ ])\D+\1\d\d|\D+ \d\d?, \d\d", text):
            pass
        case _:
            return None
    words = [locales.folded(word) for word in _WORD.findall(_ORDINAL.sub("", text))]
    # Beside short words such as "de", only a day's weekday may stand. "Budget May 2024" is a name.
    if not 0 < len(words) <= _MOST_WORDS or sum(len(word) > 2 for word in words) > len(numbers):
        return None
    named = tuple(word for word in words if word in locales.month_names())
    return Written(_year(year), 0, int(day), clock, words=named) if named else None


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year <= _LAST_SHORT_YEAR else 1900)


def _clock(found: re.Match[str]) -> time | None:
    hour, minute, second = (int(part or 0) for part in found.group(1, 2, 3))
    if found[5]:
        hour = hour % 12 + 12 * (found[5].lower() == "p")
    if hour > 23 or minute > 59 or second > 59:
        return None
    return time(hour, minute, second, int((found[4] or "").ljust(6, "0")[:6]))
