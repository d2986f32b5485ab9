"""What a cell shows for the value that it stores."""

import math
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from retrieval.reading.formats.number_formats.codes import GENERAL, Kind, Section, sections_of
from retrieval.reading.formats.number_formats.figures import Figure, plain
from retrieval.reading.formats.number_formats.moments import Moment
from retrieval.tables.cells import Cell

_MISLEADING = Decimal("0.01")
"""The share of a number that its format may round away before the stored one is given too."""
_NOISE = Decimal("1e-9")
_EXACT_WHOLES = 2**53
_SIGNS = " \xa0()+-−–"


def cell(value: float, pattern: str, from_1904: bool = False) -> Cell:
    """It is empty if the format hides the value."""
    if not math.isfinite(value):
        return Cell("#NUM!")
    if pattern == GENERAL:
        number = _general(value)
        return Cell(number, number)
    return _format(pattern).cell(value, from_1904)


def text(value: str, pattern: str) -> str:
    """It is empty if the format hides the value."""
    if pattern == GENERAL or not (section := _format(pattern).for_text):
        return value
    return "".join(value if token == (Kind.FIGURE, "@") else token[1] for token in section.tokens)


def with_stored(shown: str, stood_for: Decimal, number: Decimal, unit: str = "") -> str:
    """Such as "5 (stored as 4.6)". Rounding that changes little is left to `Cell.number`."""
    if abs(stood_for - number) <= max(abs(number) * _MISLEADING, _NOISE):
        return shown
    stored = plain(number)
    if len(number.as_tuple().digits) > 12 and number.adjusted() < 12:  # the tail of a division
        stored = plain(round(number, max(2, 3 - number.adjusted()))) + "…"
    return f"{shown} (stored as {stored}{'%' * (unit == '%')})"


def _general(value: float) -> str:
    if abs(value) < _EXACT_WHOLES and value == int(value):  # so an account's 16th digit stays
        return str(int(value))
    number = f"{value:.15g}"
    return plain(Decimal(number)) if "e" in number else number


class _Format:
    def __init__(self, pattern: str) -> None:
        sections = sections_of(pattern)
        self.for_text = sections[3] if len(sections) > 3 else None
        if len(sections) < 4 and sections[-1].is_text:
            self.for_text = sections.pop()
        self._sections = sections[:3] or sections_of(GENERAL)
        self._ways = [Moment(s) if s.is_moment else Figure(s) for s in self._sections]
        self._has_conditions = any(section.condition for section in self._sections)
        figures = [way for way in self._ways if isinstance(way, Figure) and way.has_digits]
        self._is_percent = bool(figures) and figures[0].is_percent
        self._unit = _unit(figures)

    def cell(self, value: float, from_1904: bool) -> Cell:
        index = self._choose(value)
        way = None if index is None else self._ways[index]
        if isinstance(way, Moment):
            return way.cell(value, from_1904) or cell(value, GENERAL)
        if index is None or way is None:
            return cell(value, GENERAL)
        is_percent = way.is_percent if way.has_digits else self._is_percent
        stored = _general(value * 100 if is_percent and abs(value) < 1e300 else value)
        number = Decimal(stored)
        digits, stood_for = way.show(abs(number))
        if not (shown := (way.before + digits + way.after).strip()):
            return Cell("")
        if value < 0:
            stood_for = -stood_for
            if stood_for and way.has_digits and not self._shows_sign(index, way):
                shown = "-" + shown
        unit = "%" if is_percent else self._unit
        if stood_for != number:
            shown = with_stored(shown, stood_for, number, unit)
        return Cell(shown, stored, unit)

    def _choose(self, value: float) -> int | None:
        count = len(self._sections)
        if not self._has_conditions:
            return 1 if value < 0 and count > 1 else 2 if value == 0 and count > 2 else 0
        for index, section in enumerate(self._sections):
            if _accepts(section, index, count, value):
                return index
        return None

    def _shows_sign(self, index: int, way: Figure) -> bool:
        """Not if only its colour tells a negative number, as in `0;[Red]0`."""
        around, first = way.before + way.after, self._ways[0]
        if self._has_conditions or not isinstance(first, Figure):
            return bool(re.search("[-−–(▲△▼]", around))
        return index == 1 and around.split() != (first.before + first.after).split()


_format = lru_cache(maxsize=1024)(_Format)


def _accepts(section: Section, index: int, count: int, value: float) -> bool:
    if section.condition or index == count - 1:
        return section.accepts(value)
    return value < 0 if index else value > 0


def _unit(figures: list[Figure]) -> str:
    """What stands beside the digits in every section, and so is neither a sign nor a scale."""
    if not figures:
        return ""
    words = [
        [word.strip(_SIGNS) for word in f"{figure.before} {figure.after}".split()]
        for figure in figures
    ]
    if any(figure.thousands for figure in figures):  # the number is not in k€, but in €
        return next(filter(None, map(_currency, words[0])), "")
    shared = [word for word in words[0] if all(word in others for others in words)]
    unit = " ".join(word for word in shared if any(map(_is_of_unit, word)))
    return unit or next(filter(None, map(_currency, words[0])), "")


def _is_of_unit(character: str) -> bool:
    return (
        character in "%‰'\"′″°℃℉"
        or unicodedata.category(character)[0] == "L"
        or (unicodedata.category(character) == "Sc" or "\u3380" <= character <= "\u33df")
    )


def _currency(word: str) -> str:
    symbol = next((each for each in word if unicodedata.category(each) == "Sc"), "")
    found = re.search(r"[A-Z]{1,2}\$(?<![KM]\$)|[A-Z]{3}$", word)
    return found[0] if found else symbol
