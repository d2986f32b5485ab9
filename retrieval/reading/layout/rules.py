"""The level and upright lines that are drawn on a page."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from retrieval.reading.layout.geometry import Box

_ONE_PLACE = 0.4
_BREAK = 1.2  # the longest within one line


@dataclass(frozen=True, slots=True, order=True)
class Rule:
    place: float
    """Its height if it is level, else how far right it is."""
    start: float
    end: float


class Rules:
    def __init__(self, lines: Sequence[Box] = (), shades: Sequence[Box] = ()) -> None:
        self._lines, self._shades = lines, shades
        self.level = _joined(
            Rule(b.centre[1], b.left, b.right) for b in lines if b.width > b.height
        )
        self.upright = _joined(
            Rule(b.centre[0], b.top, b.bottom) for b in lines if b.width < b.height
        )
        edges = (Rule(y, box.left, box.right) for box in shades for y in (box.top, box.bottom))
        self.partings = [
            rule for rule in _joined([*self.level, *edges]) if rule.end - rule.start > 10
        ]
        """What may part a table's rows: lines, and the edges of shaded boxes."""

    def mirrored(self) -> "Rules":
        lines, shades = (
            [Box(-box.right, box.top, -box.left, box.bottom) for box in boxes]
            for boxes in (self._lines, self._shades)
        )
        return Rules(lines, shades)


def between(rules: Sequence[Rule], low: float, high: float) -> Sequence[Rule]:
    return rules[bisect_left(rules, low, key=_place) : bisect_right(rules, high, key=_place)]


def _place(rule: Rule) -> float:
    return rule.place


def _joined(rules: Iterable[Rule]) -> list[Rule]:
    """Many programs draw a line a cell or a dash at a time."""
    rows: list[list[Rule]] = []
    for rule in sorted(rules, key=_place):
        if rows and rule.place - rows[-1][0].place <= _ONE_PLACE:
            rows[-1].append(rule)
        else:
            rows.append([rule])
    joined = []
    for row in rows:
        place = row[0].place
        (start, end), *others = sorted((rule.start, rule.end) for rule in row)
        for next_start, next_end in others:
            if next_start > end + _BREAK:
                joined.append(Rule(place, start, end))
                start = next_start
            end = max(end, next_end)
        joined.append(Rule(place, start, end))
    return joined
