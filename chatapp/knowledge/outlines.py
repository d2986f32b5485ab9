"""A file by its headings and pages: its outline, and the passages that some of them name."""

import difflib
import re
from collections.abc import Sequence

from django.db.models import Q, QuerySet

from chatapp.knowledge.models import File, Passage
from chatapp.llm.tokens import about

_BETWEEN = " > "  # the headings above a passage
_REST = "… and "
_MOST_HEADINGS = 2000
_MOST_RANGES = 20
_LEAST_LIKENESS = 0.8
_PAGES = re.compile(r"(\d{1,7})(?:\s*[-–—~]\s*(\d{1,7}))?")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


def of(file: File, room: int) -> str:
    """A heading a line, as many levels deep as fit in `room` tokens."""
    paths = _paths(file)
    lines: list[str] = []
    for depth in range(1, max(map(len, paths), default=0) + 1):
        deeper = list(dict.fromkeys(path[:n] for path in paths for n in range(1, depth + 1)))
        wider = ["  " * (len(path) - 1) + path[-1] for path in deeper]
        if about("\n".join(wider)) > room:
            return "\n".join(lines if len(lines) > 1 else _first(wider, room))
        lines = wider
    return "\n".join(lines)


def is_rest(line: str) -> bool:
    """Whether this line of an outline stands for headings that did not fit."""
    return line.startswith(_REST)


def on_pages(file: File, numbers: str) -> QuerySet[Passage]:
    """`numbers` is like "4-6, 9"."""
    wanted = Q(pk__in=[])
    for first, last in _PAGES.findall(numbers)[:_MOST_RANGES]:
        wanted |= Q(page__range=sorted([int(first), int(last or first)]))
    return file.passages.filter(wanted)


def under(file: File, names: str) -> QuerySet[Passage]:
    """Those under the headings that `names` gives, and under their subheadings."""
    paths = _paths(file)
    headings = list(dict.fromkeys(_plain(heading) for path in paths for heading in path))
    meant = _meant(_plain(names.rpartition(_BETWEEN)[2]), headings)
    chosen = [_BETWEEN.join(path) for path in paths if meant.intersection(map(_plain, path))]
    return file.passages.filter(heading__in=chosen)


def _meant(names: str, headings: Sequence[str]) -> set[str]:
    """Those that it quotes; else by their first number, as a part of one, or as much like one."""
    held = [heading for heading in headings if _holds(names, heading)]
    numbers = _NUMBER.findall(names)
    return (
        {one for one in held if not any(one != other and _holds(other, one) for other in held)}
        or {one for one in headings if one.startswith(names) and _holds(one, names)}
        or {one for one in headings if (own := _NUMBER.search(one)) and own[0] in numbers}
        or {one for one in headings if _holds(one, names)}
        or set(() if numbers else difflib.get_close_matches(names, headings, 1, _LEAST_LIKENESS))
    )


def _holds(text: str, part: str) -> bool:
    """Not within a longer word or number."""
    pattern = rf"(?<![^\W_])(?<!\d\.){re.escape(part)}(?![^\W_]|\.\d)"
    return bool(part and part in text and re.search(pattern, text))


def _plain(heading: str) -> str:
    return " ".join(heading.casefold().split())


def _paths(file: File) -> list[tuple[str, ...]]:
    headings = dict.fromkeys(file.passages.exclude(heading="").values_list("heading", flat=True))
    return [tuple(heading.split(_BETWEEN)) for heading in list(headings)[:_MOST_HEADINGS]]


def _first(lines: Sequence[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - about(line) - 1) < 0:
            return [*lines[:count], f"{_REST}{len(lines) - count} more"]
    return list(lines)
