"""Reads a column's cells by its type, and says what was unclear."""

from collections.abc import Sequence
from itertools import accumulate

from retrieval.tables import locales
from retrieval.tables.cells import COVERED, Merged
from retrieval.tables.dates import written
from retrieval.tables.figures import YEAR, bare, figure, is_currency
from retrieval.tables.schema import LISTED_VALUES, Column
from retrieval.tables.survey import Customs, Strip, Survey

_WHOLE_DIGITS = 30  # of DuckDB's 38, which leaves room to add
_LONGEST_STATEMENT = 200  # rows


class Reader:
    """Gives the values of a column's cells as text for DuckDB, with "" for none."""

    def __init__(self, at: int, table: Sequence[Survey], customs: Customs) -> None:
        self._survey = survey = table[at]
        self.type = survey.type
        self._doubts: list[str] = []
        self._mark = self._settle_mark(customs) if self.type == "number" else "."
        self._is_day_first = self.type != "date" or self._settle_order(customs)
        self._months: dict[str, int] = {}
        if self.type == "date" and survey.month_words:
            self._months = max(
                locales.months(), key=lambda known: len(survey.month_words & known.keys())
            )
        # A number that is merged over rows names them if it comes first, or is a year.
        self._is_label = not at or all(map(YEAR.fullmatch, survey.values))
        self._singulars = survey.singulars()
        self._units: dict[str, None] = {}
        self._with_unit: list[int] = []  # rows
        self.shared_unit = self._label = ""
        self._names_groups = False
        self._rows = self._whole_digits = self.scale = 0
        self._unread, self._example = 0, ""

    def numbers(self, strip: Strip) -> tuple[Sequence[str], Sequence[str]]:
        """Values and units."""
        quick = enumerate(self._by_pattern(strip))
        pairs = [pair or self._number(strip, at, strip.texts[at]) for at, pair in quick]
        values, units = zip(*pairs, strict=True)
        if len(self._with_unit) <= _LONGEST_STATEMENT:
            self._with_unit += [
                self._rows + at for at, unit in enumerate(units) if unit not in ("", "%")
            ]
        self._rows += len(units)
        self._units |= {unit: None for value, unit in zip(values, units, strict=True) if value}
        parts = [value.partition(".") for value in set(values)]
        self._whole_digits = max(self._whole_digits, *(len(whole) for whole, _, _ in parts))
        self.scale = max(self.scale, *(len(part) for _, _, part in parts))
        return values, units

    def texts(self, strip: Strip) -> Sequence[str]:
        if self.type == "number" and strip.covered and not self._is_label:
            return [
                t and (COVERED if at in strip.covered else t) for at, t in enumerate(strip.texts)
            ]
        if not self._names_groups:
            return strip.texts
        filled = list(
            accumulate(strip.texts, lambda above, text: text or above, initial=self._label)
        )
        self._label = filled[-1]
        return filled[1:]

    def name_groups(self) -> None:
        """Its labels stand only in the first row of their groups, as in a pivot table."""
        self._names_groups = True
        self._doubts.append("Its empty cells were taken to repeat the label above them.")

    def share_currency(self, ends: set[int]) -> None:
        """Accountants write it only at the `ends`: in a part's first row, and in its total."""
        named = self._units.keys() - {"", "%"}
        if len(named) == 1 and 0 < len(self._with_unit) <= _LONGEST_STATEMENT:
            (unit,) = named
            if ends.issuperset(self._with_unit) and not self._with_unit[0] and is_currency(unit):
                self.shared_unit = unit
                self._units.pop("", None)

    def moments(self, strip: Strip) -> list[str]:
        read = (
            {text: self._moment(text) for text in set(strip.texts)}
            if len(strip.moments) < len(strip.texts)
            else {}
        )
        moments = [strip.moments.get(at) or read[text] for at, text in enumerate(strip.texts)]
        for text, moment in zip(strip.texts, moments, strict=True):
            if text and not moment:
                self._pass_over(text)
        return moments

    @property
    def decimal(self) -> str:
        """The type that holds the numbers that have been read."""
        scale = self._kept_scale
        return f"DECIMAL({18 if self._whole_digits + scale <= 18 else 38}, {scale})"

    def column(self, name: str) -> Column:
        doubts = list(self._doubts)
        if self._unread:
            cells = f"{self._unread:,} cells, such as" if self._unread > 1 else "One cell,"
            doubts.append(f'{cells} "{self._example}", could not be read as a {self.type}.')
        if self._survey.remark and self.type != "text":
            doubts.append(f'What is in brackets, as in "{self._survey.remark[:40]}", is left off.')
        if self.scale > self._kept_scale:
            doubts.append(f"Its numbers are rounded to {self._kept_scale} decimal places.")
        values = self._survey.values
        return Column(
            name=name,
            type=self.type,
            units=tuple(self._units) if any(self._units) else (),
            values=tuple(text for text, _ in values.most_common(LISTED_VALUES)),
            has_more_values=self._survey.has_more_values or len(values) > LISTED_VALUES,
            doubt=" ".join(doubts),
        )

    @property
    def _kept_scale(self) -> int:
        return min(self.scale, _WHOLE_DIGITS + 1 - self._whole_digits)

    def _by_pattern(self, strip: Strip) -> list[tuple[str, str] | None]:
        """Most numbers need only be rid of their signs and separators. The others are None."""
        if strip.numbers or strip.moments or strip.covered:
            return [None] * len(strip.texts)
        patterns = strip.patterns()
        signs = dict.fromkeys(map(ord, set("".join(set(patterns))) - set("02-")))
        table = signs | {ord(self._mark): "."}
        units = {"": ""}
        for pattern in set(patterns):
            if len(pattern) < _WHOLE_DIGITS and (found := figure(pattern)):
                value = found.point if self._mark == "." else found.comma
                if value == pattern.translate(table) and not self._singulars:
                    units[pattern] = found.unit
        values = "\n".join(strip.texts).translate(table).split("\n")
        return [
            (value, units[pattern]) if pattern in units else None
            for value, pattern in zip(values, patterns, strict=True)
        ]

    def _number(self, strip: Strip, at: int, text: str) -> tuple[str, str]:
        merged = strip.covered.get(at)
        if not text or (merged and not (self._is_label and merged is Merged.ABOVE)):
            return "", ""
        value, unit = strip.numbers.get(at, ("", ""))
        if not value and at not in strip.moments and (found := figure(text)):
            value = found.point or found.comma if self._mark == "." else found.comma or found.point
            unit = self._singulars.get(found.unit, found.unit)
        if not value or (
            len(value) > _WHOLE_DIGITS and len(value.partition(".")[0]) > _WHOLE_DIGITS
        ):
            self._pass_over(text)
            return "", ""
        return value, unit

    def _moment(self, text: str) -> str:
        if not (date := written(text)):
            return ""
        order = self._is_day_first
        return date.moment(order, self._months) or date.moment(not order, self._months)

    def _pass_over(self, text: str) -> None:
        """A placeholder such as "n/a" hides no value. A single longer word may be a header."""
        shown = bare(text)
        is_stray = sum(map(str.isalpha, shown)) > 3 and self._survey.values[text] == 1
        if is_stray or any(map(str.isnumeric, shown)):
            self._unread += 1
            self._example = self._example or text[:40]

    def _settle_mark(self, customs: Customs) -> str:
        survey = self._survey
        if len(survey.marks) > 1:
            self._doubts.append("It has numbers with a decimal point, and others with a comma.")
        if survey.marks:
            return survey.marks.most_common(1)[0][0]
        if customs.mark or not survey.open_figure:
            return customs.mark or "."
        seen, other = ",." if "," in survey.open_figure else ".,"
        # Beside 950, the mark in 1.250 more likely groups digits than begins three decimals.
        has_wholes = survey.has_short_wholes
        mark = other if has_wholes and customs.likely_mark != "." else customs.likely_mark or "."
        is_settled = has_wholes and (customs.likely_mark or ".") == other
        if not is_settled and customs.likely_mark != ".":
            meanings = ["a decimal mark", "a separator of thousands"]
            self._doubts.append(
                f'The {"comma" if seen == "," else "point"} in "{survey.open_figure}" was read as '
                f"{meanings[mark != seen]}, and may be {meanings[mark == seen]}."
            )
        return mark

    def _settle_order(self, customs: Customs) -> bool:
        survey = self._survey
        if len(survey.orders) > 1:
            self._doubts.append("Some of its dates begin with the day, and others with the month.")
        if survey.orders:
            return survey.orders.most_common(1)[0][0]
        if not survey.open_date:
            return True
        if customs.is_day_first is not None:
            return customs.is_day_first
        first, other = ("month", "day") if customs.has_dollars else ("day", "month")
        self._doubts.append(
            f'Dates such as "{survey.open_date}" were read with the {first} first, '
            f"and may have the {other} first."
        )
        return not customs.has_dollars
