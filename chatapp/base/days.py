"""A person's time zone, and the date there."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Annotated, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.utils.timezone import now
from pydantic import AfterValidator, Field

ZONE_LENGTH = 80
_NAME = r"[A-Z][\w+-]*(?:/[\w+-]+){0,2}"
_OFFSET = r"(?:UTC)?(?P<sign>[+-])(?P<hours>0\d|1[0-4]):(?P<minutes>[0-5]\d)"


def _zone(name: str) -> tzinfo | None:
    if name == "UTC":
        return UTC
    if offset := re.fullmatch(_OFFSET, name, re.ASCII):
        ahead = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"]))
        return timezone(ahead if offset["sign"] == "+" else -ahead)
    try:
        return ZoneInfo(name) if re.fullmatch(_NAME, name, re.ASCII) else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _known(given: str) -> str:
    """A browser may know newer names than this machine, so it gives `+01:00[Europe/Paris]`."""
    both = re.fullmatch(r"(.+)\[(.*)\]", given)
    if zone := (_zone(both[2]) or _zone(both[1])) if both else _zone(given):
        return str(zone)
    raise ValueError("must be a name such as Europe/Paris, or an offset such as +05:30")


TimeZone = Annotated[str, Field(max_length=ZONE_LENGTH), AfterValidator(_known)]


@dataclass(frozen=True)
class Day:
    date: date
    zone: str

    @classmethod
    def at(cls, moment: datetime, zone: str | None) -> Self:
        """In UTC without a zone, or with one that only another machine knew."""
        found = _zone(zone or "") or UTC
        try:
            return cls(moment.astimezone(found).date(), str(found))
        except OverflowError:  # at either end of the calendar
            return cls(moment.date(), str(found))

    @classmethod
    def today(cls, zone: str | None = None) -> Self:
        return cls.at(now(), zone)

    def __str__(self) -> str:
        day = self.date
        return f"{day:%A}, {day.day} {day:%B} {day.year} (time zone: {self.zone})"
