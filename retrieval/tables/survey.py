"""Looks at all of a column's cells, to decide its type."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from retrieval.tables import locales
from retrieval.tables.cells import Cell, Merged
from retrieval.tables.dates import written
from retrieval.tables.figures import bare, figure, plain, without_remark

LONGEST_SHOWN = 200  # characters of a cell in the catalogue

_COUNTED_VALUES = 2000
_WORDS_OF_TEXT = 500  # after this many, a column of text stays one
_PLACEHOLDERS = 2  # different words, such as "n/a", that do not count against numbers
_MOST_UNITS = 200
_ALIKE = str.maketrans("123456789", "2" * 9)


@dataclass(slots=True)
class Strip:
    """Some rows of one column. The rest is what the file says of them, by their place."""

    texts: Sequence[str]
    numbers: dict[int, tuple[str, str]] = field(default_factory=dict)  # with the unit
    moments: dict[int, str] = field(default_factory=dict)
    formulas: list[int] = field(default_factory=list)
    covered: dict[int, Merged] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: Sequence[str | Cell]) -> "Strip":
        strip = cls([cell if isinstance(cell, str) else cell.text for cell in cells])
        for at, cell in enumerate(cells):
            if isinstance(cell, str):
                continue
            if cell.merged:
                strip.covered[at] = cell.merged
            elif cell.is_total:
                strip.formulas.append(at)
            if "~~" in cell.text and not bare(cell.text):
                continue
            if cell.moment:
                with suppress(ValueError):  # a time of day without a date stays text
                    moment = datetime.fromisoformat(cell.moment)
                    strip.moments[at] = moment.replace(tzinfo=None).isoformat()
            elif cell.number and cell.number[-1].isdigit():
                strip.numbers[at] = (plain(cell.number), " ".join(cell.unit.split()))
        return strip

    def patterns(self) -> list[str]:
        """Its texts with all digits but 0 made alike, so that each form of number is read once."""
        return "\n".join(self.texts).translate(_ALIKE).split("\n")


class Survey:
    """What a column's cells could be."""

    def __init__(self) -> None:
        self.values: Counter[str] = Counter()
        self.has_more_values = False
        self.kinds: Counter[str] = Counter()
        self.marks: Counter[str] = Counter()  # cells that fit only one decimal mark
        self.orders: Counter[bool] = Counter()  # dates that fit only one order; True is day first
        self.units: set[str] = set()
        self.month_words: set[str] = set()
        self.open_figure = self.open_date = ""  # one that can be read in two ways
        self.remark = ""  # a cell that has one
        self.has_short_wholes = self.has_joined_units = False
        self._plurals: set[str] = set()
        self._words: Counter[str] = Counter()

    def add(self, strip: Strip) -> None:
        self._count_values(strip.texts)
        if len(self._words) >= _WORDS_OF_TEXT and self.type == "text":
            return
        self.kinds["date"] += len(strip.moments)
        for at, (_, unit) in strip.numbers.items():
            text = strip.texts[at]
            self.kinds["code" if text[:1] == "0" != text and text.isdigit() else "number"] += 1
            self._add_unit(unit)
        known = strip.numbers.keys() | strip.moments.keys() | strip.covered.keys()
        pairs = list(zip(strip.patterns(), strip.texts, strict=True))
        if known:
            pairs = [pair for at, pair in enumerate(pairs) if at not in known]
        examples = dict(reversed(pairs))
        alike = {pattern for pattern in examples if pattern.count("2") > 1 and figure(pattern)}
        rest = Counter([examples[pattern] if pattern in alike else text for pattern, text in pairs])
        del rest[""]
        for text, count in rest.items():
            self.kinds[self._kind(text, count)] += count

    @property
    def is_empty(self) -> bool:
        return not (self.values or self.has_more_values)

    @property
    def type(self) -> Literal["text", "number", "date"]:
        numbers, dates = self.kinds["number"], self.kinds["date"]
        others = self.kinds["other"] + self.kinds["word"]
        if len(self._words) <= _PLACEHOLDERS and max(numbers, dates) > 1:
            others -= self.kinds["word"]
        if dates > numbers + others:
            return "date"
        units = len(self.units - {""})
        are_names = units > _MOST_UNITS or (units > 1 and self._has_words_for_units(units))
        is_numeric = numbers and numbers >= dates + others and not self.kinds["code"]
        return "number" if is_numeric and not are_names else "text"

    def singulars(self) -> dict[str, str]:
        """1 day and 2 days have one unit."""
        return {
            one: many
            for one in self.units - self._plurals
            for many in self._plurals
            if len(one) > 2 and one.isalpha() and many.startswith(one) and len(many) - len(one) < 3
        }

    def _has_words_for_units(self, units: int) -> bool:
        """As in 1st and 2nd, in 3 May and 9 June, or in 12 Monkeys and 3 Idiots."""
        words = {unit for unit in self.units if unit.isalpha()}
        months = (
            {word for word in words if locales.folded(word) in locales.month_names()}
            if max(map(len, words), default=0) > 2
            else set()
        )
        if len(months) > 1:
            return True
        if not self.has_joined_units:
            words = {word for word in words if len(word) > 3 and word.istitle()}
            if units * 2 <= self.kinds["number"]:
                return False
        return bool(words) and not words <= locales.currencies()

    def _count_values(self, texts: Sequence[str]) -> None:
        self.values.update(texts)
        del self.values[""]
        if max(map(len, texts)) > LONGEST_SHOWN:
            self.has_more_values = True
            for text in texts:
                if len(text) > LONGEST_SHOWN:
                    del self.values[text]
        if len(self.values) > _COUNTED_VALUES:
            self.values = Counter(dict(self.values.most_common(_COUNTED_VALUES // 4)))

    def _add_unit(self, unit: str) -> None:
        if len(self.units) <= _MOST_UNITS + 1:
            self.units.add(unit)

    def _kind(self, text: str, count: int) -> str:
        if not self.remark and without_remark(text) != text:
            self.remark = text
        if found := figure(text):
            if not (found.point and found.comma):
                self.marks["." if found.point else ","] += count
            elif found.point != found.comma:
                self.open_figure = self.open_figure or text
            else:
                self.has_short_wholes |= len(found.point.lstrip("-")) < 4
            self.has_joined_units |= found.is_joined
            self._add_unit(found.unit)
            if found.unit in self.units and found.point != "1":
                self._plurals.add(found.unit)
            return "code" if found.is_code else "number"
        if self._is_date(text, count):
            return "date"
        shown = bare(text)
        if not any(map(str.isalnum, shown)):
            return "empty"
        if len(self._words) < _WORDS_OF_TEXT:
            self._words[shown[:LONGEST_SHOWN]] += count
        return "other" if any(map(str.isdigit, shown)) else "word"

    def _is_date(self, text: str, count: int) -> bool:
        if not (date := written(text)):
            return False
        if date.words:
            self.month_words.update(date.words)
            return True
        day_first, month_first = date.moment(True, {}), date.moment(False, {})
        if day_first != month_first:
            if not (day_first and month_first):
                self.orders[bool(day_first)] += count
            elif not date.has_dots:
                self.open_date = self.open_date or text
        return bool(day_first or month_first)


@dataclass(frozen=True)
class Customs:
    """How the table as a whole writes, for columns whose own cells leave it open."""

    mark: str
    likely_mark: str
    """By the file's separator."""
    is_day_first: bool | None
    has_dollars: bool

    @classmethod
    def of(cls, table: Sequence[Survey], likely_mark: str) -> "Customs":
        marks = {mark for each in table if each.type == "number" for mark in +each.marks}
        orders = {order for each in table if each.type == "date" for order in each.orders}
        mark = marks.pop() if len(marks) == 1 else ""
        if not orders and mark == ",":  # no country has both that and the month first
            orders = {True}
        has_dollars = any("$" in each.units for each in table)
        return cls(mark, likely_mark, orders.pop() if len(orders) == 1 else None, has_dollars)
