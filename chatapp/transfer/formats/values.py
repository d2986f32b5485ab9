"""Typed views of JSON that nobody promised a schema for. A missing value reads as an empty one."""

import hashlib
import json
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from chatapp.base.text import paragraphs, storable
from chatapp.transfer.records import MessageRecord

Json = dict[str, Any]

# As seconds this is the year 5138, so a larger time is in a finer unit.
_LATEST_SECONDS = 1e11


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_objects(value: object) -> list[Json]:
    return [element for element in as_list(value) if isinstance(element, dict)]


def as_text(value: object) -> str:
    return storable(value) if isinstance(value, str) else ""


def parsed(value: object) -> object:
    """The value of a text that is JSON, also several times over. Anything else stays as it is."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            value = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            break
    return value


def within(value: object) -> Iterator[tuple[str, object]]:
    """Every value at any depth, in order, with the name of the field that holds it."""
    pending = [("", value)]
    while pending:
        name, inner = pending.pop()
        yield name, inner
        if isinstance(inner, dict):
            pending += reversed(inner.items())
        elif isinstance(inner, list):
            pending += ((name, element) for element in reversed(inner))


def words_in(value: object) -> str:
    """The texts in something of a kind that we do not know."""
    labels = ("type", "content_type", "id", "status", "role")
    return paragraphs(as_text(inner) for name, inner in within(value) if name not in labels)


def as_id(value: object) -> str:
    return str(value) if isinstance(value, int) else as_text(value)


def as_role(value: object) -> str:
    """A role that we do not know counts as the assistant, so that its text is not lost."""
    role = unicodedata.normalize("NFKC", as_text(value)).strip(" .").casefold()
    if role in ("system", "developer"):
        return "system"
    return role if role in ("user", "tool") else "assistant"


def as_time(value: object) -> datetime | None:
    """Reads ISO 8601, or Unix time in seconds or any finer unit, as a number or as text."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
            moment = datetime.fromisoformat(value)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        number = float(value)
        seconds = next(s for unit in (1, 1e3, 1e6, 1e9) if (s := number / unit) < _LATEST_SECONDS)
        return datetime.fromtimestamp(seconds, UTC) if seconds > 0 else None
    except (ValueError, OverflowError, StopIteration):
        return None


def fingerprint(title: str, messages: Sequence[MessageRecord]) -> str:
    """Stands in for the id of a conversation that has none, so that it is imported only once."""
    parts = [title, *(f"{message.id} {message.content}" for message in messages)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()
