"""Values, and the difference between two, as the audit log words them."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

import httpx
from django.utils.text import Truncator


def difference(label: str, before: object, after: object) -> str:
    """Empty if there is none."""
    if isinstance(after, list):
        had = set(before) if isinstance(before, list) else set()
        ways = {"added": set(after) - had, "removed": had - set(after)}
        parts = [f"{way} {', '.join(sorted(names))}" for way, names in ways.items() if names]
        return f"{label}: {' and '.join(parts)}" if parts else ""
    if isinstance(after, Mapping):
        old, new = _flat(before), _flat(after)
        parts = [difference(key, old.get(key), new.get(key)) for key in old | new]
        return f"{label} ({', '.join(filter(None, parts))})" if any(parts) else ""
    if before == after or (before in (None, "") and (after in (None, "") or after is False)):
        return ""
    was, now = in_words(before), in_words(after)
    return f"{label}: {was} → {now}" if was != now else f"{label}: changed, still {now}"


def _flat(table: object, prefix: str = "") -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in table.items() if isinstance(table, Mapping) else ():
        name = f"{prefix} {key}".strip().replace("_", " ")
        found |= _flat(value, name) if isinstance(value, Mapping) else {name: value}
    return found


def in_words(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float | Decimal):
        return str(value)
    if not value:
        return "none"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {in_words(each)}" for key, each in _flat(value).items())
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ", ".join(map(str, value))
    return Truncator(_without_credentials(str(value))).chars(200)


def _without_credentials(text: str) -> str:
    """An address may carry a token in any part but its host."""
    if "://" not in text:
        return text
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return "an address"
    return f"{url.scheme}://{url.netloc.decode()}{'/…' * (url.raw_path != b'/')}"
