"""A query's terms and conditions as SQL over the view that `store.opened` gives."""

import re
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation

from retrieval.tables import locales
from retrieval.tables.querying.language import DISTINCT, PERIODS, Condition, QueryError, Term, names
from retrieval.tables.schema import Table

_PERIOD_LABELS = {
    "YEAR": "year({0})",
    "QUARTER": "year({0}) || '-Q' || quarter({0})",
    "MONTH": "strftime({0}, '%Y-%m')",
    "WEEKDAY": "dayname({0})",
}
_PERIOD_NUMBERS = {"YEAR": "year", "QUARTER": "quarter", "MONTH": "month", "WEEKDAY": "isodow"}
_PERIOD = re.compile(r"(\d{4})(?:-Q([1-4])|-(\d\d?)(?:-(\d\d?)(?:[ T](\d\d:\d\d(?::\d\d)?))?)?)?")
_WORDS = r"regexp_replace(' ' || strip_accents(lower({})) || ' ', '[^\pL\pN]+', ' ', 'g')"
_NEGATIONS = {"!=": "=", "NOT LIKE": "LIKE"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Compiler:
    def __init__(self, table: Table, places: int | None = None) -> None:
        """With `places`, every number is rounded before it is used."""
        self._table, self._places = table, places
        self._names = names(table)
        self._parameters: dict[str, object] = {}

    def bound(self, value: object) -> str:
        name = f"p{len(self._parameters)}"
        self._parameters[name] = value
        return f"${name}"

    def parameters(self, sql: str) -> dict[str, object]:
        return {name: self._parameters[name] for name in re.findall(r"\$(p\d+)", sql)}

    def type_of(self, term: Term) -> str:
        if term.function in PERIODS:
            return "text"
        if term.column is None or term.operator or term.function not in ("", "MIN", "MAX"):
            return "number"
        return self._table.columns[term.column].type

    def key(self, term: Term) -> str:
        """What is compared, grouped and sorted. Case is ignored, as spreadsheets ignore it."""
        if term.column is None:
            return "count(*)"
        if term.function in PERIODS:
            return _PERIOD_LABELS[term.function].format(self._typed(term.column, "date"))
        if term.function == "COUNT":
            return f"count(t{term.column})"
        if term.function == DISTINCT:
            return f"count(DISTINCT {self.key(Term('', column=term.column))})"
        value = self.operand(term)
        if term.function == "MEDIAN":  # DuckDB's own finds the middle of two in floating point
            return f"((quantile_disc({value}, 0.5) - quantile_disc(-({value}), 0.5)) * 0.5)"
        return f"{term.function}({value})" if term.function else value

    def operand(self, term: Term) -> str:
        assert term.column is not None
        if term.other is not None:
            return self._calculation(term)
        if self.type_of(term) == "number" or term.function in ("MIN", "MAX"):
            return self._typed(term.column, "date" if self.type_of(term) == "date" else "number")
        return f"v{term.column}" if self.type_of(term) == "date" else f"lower(t{term.column})"

    def group(self, term: Term) -> str:
        """A cell that is no number or date, such as "n/a", is a group of its own."""
        if term.function or term.operator or self.type_of(term) == "text":
            return self.key(term)
        return f"v{term.column}, CASE WHEN v{term.column} IS NULL THEN lower(t{term.column}) END"

    def condition(self, condition: Condition) -> str:
        term, sign, value = condition.term, condition.comparison, condition.value
        if sign in _NEGATIONS:  # An empty cell differs from any value.
            return f"({self.condition(Condition('', term, _NEGATIONS[sign], value))}) IS NOT TRUE"
        is_cell = not (term.function or term.operator)
        text = f"lower(t{term.column})" if is_cell else f"lower(CAST({self.key(term)} AS VARCHAR))"
        if sign.startswith("IS "):
            return f"{text} {sign}"
        if sign == "LIKE":
            return f"{text} LIKE lower({self.bound(value if '%' in value else f'%{value}%')})"
        if typed := self._typed_condition(term, sign, value):
            return typed
        if sign != "=" and self.type_of(term) != "text":
            raise QueryError(f"“{value}” is no {self.type_of(term)}, which {term.text} holds.")
        return f"coalesce({text}, '') {sign} lower({self.bound(value.strip())})"

    def near(self, term: Term, value: str) -> str:
        """Whether a cell has the value as words of its own, whatever their accents and marks."""
        cell, wanted = _WORDS.format(f"t{term.column}"), _WORDS.format(self.bound(value))
        return f"(trim({wanted}) != '' AND contains({cell}, {wanted}))"

    def _calculation(self, term: Term) -> str:
        """As in a spreadsheet, an empty cell adds nothing, and 19% is a factor of 0.19."""
        left, right = (self._typed(index, "number") for index in term.columns)
        if term.operator in "+-":
            both = f"coalesce({left}, 0) {term.operator} coalesce({right}, 0)"
            return f"CASE WHEN {left} IS NOT NULL OR {right} IS NOT NULL THEN {both} END"
        left, right = (
            f"({value} * if(u{index} = '%', 0.01, 1))"
            if "%" in self._table.columns[index].units
            else value
            for value, index in zip((left, right), term.columns, strict=True)
        )
        if term.operator == "/":
            return f"CAST({left} / nullif({right}, 0) AS DECIMAL(38, 12))"
        return f"({left} * {right})"

    def _typed_condition(self, term: Term, sign: str, value: str) -> str | None:
        number = number_in(value)
        if term.function in PERIODS:
            assert term.column is not None
            date = self._typed(term.column, "date")
            is_place = number is not None and (term.function == "YEAR" or len(value) < len("2000"))
            if (place := number if is_place else _place(term.function, value)) is not None:
                return f"{_PERIOD_NUMBERS[term.function]}({date}) {sign} {self.bound(place)}"
            if value and _period(value) is None:
                raise QueryError(f"“{value}” is no {term.function.lower()}.")
            return self._within(date, sign, value)
        if self.type_of(term) == "date":
            return self._within(self.key(term), sign, value)
        if self.type_of(term) == "number":
            return None if number is None else f"{self.key(term)} {sign} {self.bound(number)}"
        if sign != "=" and number is not None:
            raise QueryError(self._is_not(term.columns[0], "number"))
        return None

    def _within(self, date: str, sign: str, value: str) -> str | None:
        """A year, a month or a day stands for all of its time."""
        if (period := _period(value)) is None:
            return None
        start, end = period
        if sign == "=":
            return f"({date} >= {self.bound(start)} AND {date} < {self.bound(end)})"
        edge = self.bound(start if sign in (">=", "<") else end)
        return f"{date} {'>=' if '>' in sign else '<'} {edge}"

    def _typed(self, index: int, kind: str) -> str:
        if self._table.columns[index].type != kind:
            raise QueryError(self._is_not(index, kind))
        if kind != "number":
            return f"v{index}"
        wide = f"(v{index} + 0::HUGEINT)"  # The store's own width would overflow in a product.
        return wide if self._places is None else f"round({wide}, {self._places})"

    def _is_not(self, index: int, kind: str) -> str:
        column = self._table.columns[index]
        example = f", such as “{column.values[0]}”" if column.values else ""
        return f"{self._names[index]} holds values that are not {kind}s{example}."


def number_in(text: str) -> Decimal | None:
    try:
        number = Decimal(text.strip().removesuffix("%"))
    except InvalidOperation:
        return None
    return Decimal(f"{number:f}") if number.is_finite() and abs(number.adjusted()) < 30 else None


def _place(period: str, name: str) -> int | None:
    """3 for the month "March", for the quarter "Q3", and for "Wednesday"."""
    word = locales.folded(name.strip())
    if period == "MONTH":
        return next((known[word] for known in locales.months() if word in known), None)
    words = {"QUARTER": ("q1", "q2", "q3", "q4"), "WEEKDAY": _WEEKDAYS}.get(period, ())
    return next((at for at, each in enumerate(words, 1) if word in (each, each[:3])), None)


def _period(text: str) -> tuple[datetime, datetime] | None:
    if not (found := _PERIOD.fullmatch(text.strip())):
        return None
    year, quarter, month, day, time = found.groups()
    first = 3 * int(quarter) - 2 if quarter else int(month or 1)
    try:
        start = datetime.fromisoformat(f"{year}-{first:02}-{int(day or 1):02} {time or '00:00'}")
        if day:
            seconds = 86_400 if not time else 60 if time.count(":") == 1 else 1
            return start, start + timedelta(seconds=seconds)
        years, months = divmod(first - 1 + (3 if quarter else 1 if month else 12), 12)
        return start, start.replace(year=start.year + years, month=months + 1)
    except (ValueError, OverflowError):
        return None
