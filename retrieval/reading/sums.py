"""The sums, minima and maxima of a table's columns, kept as its rows pass.

A model repeats whatever figure it is given, so in every doubt there is none.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Context, Decimal

SUM_OF = "The total (sum) of "

_WATCHED_COLUMNS = 60
_STATED_COLUMNS = 8
_GROUPINGS = 3
_MOST_GROUPS = 12
_LEAST_ROWS_TO_GROUP = 20
_ROWS_TO_CHOOSE_GROUPINGS = 200  # after which the others are no longer added up
_LONGEST_NAME = 60  # characters
_LONGEST_CELL = 40  # characters, of a number or of a total's label
_EXACT = Context(prec=3 * _LONGEST_CELL)
_AMOUNT = re.compile(r"([-+−]?)([$€£¥₹]?) ?([-−]?)([0-9.,' ]*[0-9]) ?([$€£¥₹]?)")
YEAR = re.compile(r"(19|20)\d\d")
_DATE = re.compile(
    r"((?:19|20)\d\d)[-/.]\d\d?[-/.]\d\d?(?:[ T][\d:.]+)?|\d\d?[-/.]\d\d?[-/.]((?:19|20)\d\d)"
)
_SUMMARY = re.compile(
    r"\b((sub)?tota(ls?|le|al)|sum|\w*summe|(ins)?gesamt\w*|overall|average|avg|mean|median"
    r"|итого|всего)\b|[合小总総][计計]",
    re.IGNORECASE,
)
# Matches the end of a name: "Order no." and "userId", but not "Number of orders" or "Paid".
_IDENTIFIER = re.compile(
    r"((\b|_|(?-i:(?<=[a-z])(?=[A-Z])))(id|no|nr|number|code|key|index|rank|version|date|timestamp"
    r"|zip|postcode|plz|(tele)?phone|tel|mobile|fax|sku|isbn|ean|account)|nummer|#|№|^year)\.?$",
    re.IGNORECASE,
)


class _Reading:
    """A column's figures, if `mark` is its decimal mark. A leading zero makes a code."""

    def __init__(self, mark: str, grouping: str) -> None:
        self.mark = mark
        self._form = re.compile(
            rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{grouping}' ])\d{{3}}(\2\d{{3}})*)([{mark}]\d+)?"
        )
        self._plain = str.maketrans(mark, ".", f"{grouping}' ")
        self.sum = self.last = Decimal(0)
        self.least, self.most = Decimal("Infinity"), Decimal("-Infinity")

    def value(self, sign: str, digits: str) -> Decimal | None:
        if not self._form.fullmatch(digits):
            return None
        return Decimal(sign + digits.translate(self._plain))

    def add(self, sign: str, digits: str) -> bool:
        """Whether the number can be read this way."""
        if (value := self.value(sign, digits)) is None:
            return False
        self.sum, self.last = _EXACT.add(self.sum, value), value
        self.least, self.most = min(self.least, value), max(self.most, value)
        return True


class _Column:
    def __init__(self, name: str, at: int) -> None:
        self.name, self.at = name, at
        self.readings = [_Reading(".", ","), _Reading(",", ".")]  # those that fit every cell
        self._currency: tuple[str, str] | None = None  # before and after the digits
        self._count = self._zeros = 0
        self._has_marks = False
        self._only_years = True
        self._numbers_rows = at == 0

    def add(self, cell: str) -> None:
        sign, digits = self._split(cell)
        self.readings = [reading for reading in self.readings if reading.add(sign, digits)]
        self._count += 1
        self._zeros += not digits.strip("0.,")
        self._has_marks = self._has_marks or "." in digits or "," in digits
        self._only_years = self._only_years and bool(YEAR.fullmatch(cell))
        if self._numbers_rows and self.readings:
            first = self.readings[0]
            self._numbers_rows = cell.isdigit() and int(cell) == first.least + self._count - 1

    def expect(self, total: str) -> None:
        """A total that differs may rest on subtotals, or on rows that are not here."""
        sign, digits = self._split(total)
        self.readings = [each for each in self.readings if each.value(sign, digits) == each.sum]

    def holds_its_sum(self, of_at_least: int) -> bool:
        """Whether one value is the sum of the others, as a total under an unknown label is."""
        return self._count - self._zeros > of_at_least and any(
            each.sum in (_EXACT.multiply(each.least, 2), _EXACT.multiply(each.most, 2))
            for each in self.readings
        )

    @property
    def is_quantity(self) -> bool:
        return self._count > 1 and not (self._only_years or self._numbers_rows)

    @property
    def is_clear(self) -> bool:
        """Both readings fit "1,250", and only another cell such as "3.5" can settle it."""
        return len(self.readings) == 1 or not self._has_marks

    def sentence(self) -> str:
        reading = self.readings[0]
        total, least, most = map(self.written, (reading.sum, reading.least, reading.most))
        return f"{SUM_OF}{self.name} is {total}, its minimum {least} and its maximum {most}."

    def written(self, value: Decimal) -> str:
        before, after = self._currency or ("", "")
        figure = f"{'-' * (value < 0)}{before}{value.copy_abs():f}{after}"
        return figure.replace(".", self.readings[0].mark)

    def _split(self, cell: str) -> tuple[str, str]:
        """Its sign and digits. It has none unless it is a number in the column's currency."""
        if len(cell) > _LONGEST_CELL or not (found := _AMOUNT.fullmatch(cell)):
            return "", ""
        sign, before, late_sign, digits, after = found.groups()
        currency = (before, f" {after}" if after else "")
        self._currency = self._currency or currency
        if (sign and late_sign) or currency != self._currency:
            return "", ""
        return "-" * (sign + late_sign in ("-", "−")), digits


class _Grouping:
    """A column of a few labels, such as regions or its dates' years, and each one's sums."""

    def __init__(self, name: str, at: int) -> None:
        self._name, self._at = name, at
        self._is_dated = False
        self._sums: dict[str, dict[_Reading, Decimal]] = {}

    def add(self, cells: Sequence[str], filled: Sequence[_Column]) -> bool:
        """Whether it still is one. An empty cell may be merged with the label above it."""
        label = cells[self._at] if self._at < len(cells) else ""
        date = _DATE.fullmatch(label)
        if self._sums and bool(date) != self._is_dated:
            return False
        self._is_dated, label = bool(date), (date[1] or date[2]) if date else label
        if label not in self._sums:
            if not self._admits(label):
                return False
            self._sums[label] = defaultdict(Decimal)
        sums = self._sums[label]
        for column in filled:
            for reading in column.readings:
                sums[reading] = _EXACT.add(sums[reading], reading.last)
        return True

    def divides(self, rows: int) -> bool:
        return rows >= _LEAST_ROWS_TO_GROUP and 1 < len(self._sums) <= rows // 2

    def sentence(self, column: _Column) -> str:
        reading = column.readings[0]
        parts = [
            f"for {label} it is {column.written(sums[reading])}"
            for label, sums in self._sums.items()
            if reading in sums
        ]
        name = f"the year of {self._name}" if self._is_dated else self._name
        return f"{SUM_OF}{column.name} by {name}: {'; '.join(parts)}."

    def _admits(self, label: str) -> bool:
        return (
            len(self._sums) < _MOST_GROUPS
            and len(label) <= _LONGEST_CELL
            and (any(map(str.isalpha, label)) or bool(YEAR.fullmatch(label)))
            and label.casefold() not in map(str.casefold, self._sums)
        )


class Sums:
    def __init__(self, names: Sequence[str]) -> None:
        self._width = len(names)
        named = [
            (name, at)
            for at, name in enumerate(names[:_WATCHED_COLUMNS])
            if 0 < len(name) <= _LONGEST_NAME and names.count(name) == 1
        ]
        self._columns = [_Column(name, at) for name, at in named if not _IDENTIFIER.search(name)]
        self._groupings = [_Grouping(name, at) for name, at in named]
        self._rows = 0
        self._ended = False  # by a row that sums up the others
        self._last_has_label = True

    def add(self, cells: Sequence[str]) -> None:
        # A total that rows follow may be a subtotal, and a row that is too wide has slipped.
        if self._ended or len(cells) > self._width:
            self.give_up()
        if not self._columns:
            return
        self._ended = any(len(cell) <= _LONGEST_CELL and _SUMMARY.search(cell) for cell in cells)
        self._last_has_label = bool(cells[0])
        filled = [each for each in self._columns if each.at < len(cells) and cells[each.at]]
        for column in filled:
            (column.expect if self._ended else column.add)(cells[column.at])
        self._columns = [column for column in self._columns if column.readings]
        if not self._ended:
            self._rows += 1
            self._groupings = [each for each in self._groupings if each.add(cells, filled)]
            if self._rows == _ROWS_TO_CHOOSE_GROUPINGS:
                del self._groupings[2 * _GROUPINGS :]

    def give_up(self) -> None:
        self._columns = []

    def sentences(self) -> list[str]:
        return [column.sentence() for column in self._stated()]

    def sentences_by_group(self) -> list[str]:
        groupings = [each for each in self._groupings if each.divides(self._rows)][:_GROUPINGS]
        return [grouping.sentence(column) for grouping in groupings for column in self._stated()]

    def _stated(self) -> list[_Column]:
        columns = [column for column in self._columns if column.is_quantity]
        # 10, 20 and 30 are more often chance than a total.
        terms = 3 if self._last_has_label else 2
        if not self._ended and any(column.holds_its_sum(terms) for column in columns):
            return []
        return [column for column in columns if column.is_clear][:_STATED_COLUMNS]
