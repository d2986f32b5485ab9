"""Dates, times and durations, which a sheet stores as a number of days."""

import calendar
import re
from datetime import datetime, timedelta

from retrieval.reading.formats.number_formats.codes import Kind, Section
from retrieval.tables.cells import Cell

_DAY = 86_400_000  # milliseconds
_EPOCH = datetime.fromisoformat("1899-12-30")
_DAYS_TO_1904 = 1462
_LAST_DAY = 2_958_465  # of the year 9999
_FIRST_DAY = -693_593  # of the year 1


def days_of(moment: datetime, from_1904: bool) -> float:
    days = (moment.replace(tzinfo=None) - _EPOCH) / timedelta(days=1)
    return days - (_DAYS_TO_1904 if from_1904 else 1 < days < 61)


class Moment:
    """Dates are written in ISO 8601 whatever their format, since 01/02/2024 has two readings."""

    def __init__(self, section: Section) -> None:
        tokens = section.tokens
        places = [index for index, (kind, _) in enumerate(tokens) if kind is Kind.MOMENT]
        codes = " ".join(tokens[index][1].lower() for index in places)
        codes = re.sub(r"am/pm|a/p|上午/下午", "h", codes)
        # An m is minutes after hours or before seconds, and otherwise the month.
        codes = re.sub(r"(h\]? )m{1,2}\b|\bm{1,2}(?= s)|(?<=\[)m+", r"\1i", codes)
        self._has_weekday = bool(re.search("ddd|aaa|nn", codes))
        self._has_day = self._has_weekday or "d" in codes
        self._has_month = "m" in codes
        self._has_date = self._has_day or self._has_month or bool(re.search("[ye]", codes))
        self._has_time = bool(re.search("[his]", codes))
        self._has_hours = "h" in codes
        self._has_seconds = "s" in codes
        self._elapsed = codes[codes.find("[") + 1] if "[" in codes else ""
        after = "".join(text for _, text in tokens[places[-1] + 1 :])
        self._decimals = len(found[1]) if (found := re.match("[.,](0{1,3})", after)) else 0
        before = "".join(text for _, text in tokens[: places[0]])
        self._before = before if re.search(r"\w", before) else ""
        self._after = after.lstrip(".,0") if re.search(r"[^\W\d]{3}", after) else ""

    def cell(self, days: float, from_1904: bool) -> Cell | None:
        """None if no calendar has such a day."""
        if not _FIRST_DAY <= days < _LAST_DAY + 1 - from_1904 * _DAYS_TO_1904:
            return None
        milliseconds = round(days * _DAY)
        is_length = not self._has_date and days < 366
        if self._elapsed or is_length or (0 <= days < 1 and not from_1904):
            text = "-" * (days < 0) + self._length(abs(milliseconds))
            return Cell(self._before + text + self._after, f"{milliseconds / 3_600_000:.15g}", "h")
        # Excel counts a 29 February 1900, which there was not.
        shift = _DAYS_TO_1904 if from_1904 else 0 < days < 60
        if not self._decimals:
            milliseconds = min((milliseconds + 500) // 1000 * 1000, (_LAST_DAY + 1) * _DAY - 1000)
        moment = _EPOCH + timedelta(days=shift, milliseconds=milliseconds)
        time = milliseconds % _DAY
        stored = moment.isoformat() if time else moment.date().isoformat()
        return Cell(self._before + self._text(moment, time) + self._after, moment=stored)

    def _text(self, moment: datetime, time: int) -> str:
        text = moment.date().isoformat()
        if not (self._has_day or self._has_time) and moment.day == 1:
            return text[: 7 if self._has_month or moment.month > 1 else 4]
        if self._has_time:
            text += " " + self._clock(time, 2)
        return f"{calendar.day_name[moment.weekday()]} {text}" if self._has_weekday else text

    def _length(self, milliseconds: int) -> str:
        step = 10 ** (3 - self._decimals)
        milliseconds = (milliseconds + step // 2) // step * step
        if self._elapsed == "s":
            return f"{milliseconds / 1000:.{self._decimals}f} s"
        if self._elapsed == "i" and not self._has_seconds:
            return f"{milliseconds // 60_000} min"
        return self._clock(milliseconds, 2 if self._has_hours and not self._elapsed else 1)

    def _clock(self, milliseconds: int, width: int) -> str:
        minutes, rest = divmod(milliseconds, 60_000)
        text = f"{minutes // 60:0{width}}:{minutes % 60:02}"
        if self._has_seconds:
            text += f":{rest // 1000:02}"
        return f"{text}.{rest % 1000:03}"[: len(text) + 1 + self._decimals].rstrip(".")
