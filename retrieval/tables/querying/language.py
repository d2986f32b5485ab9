"""A query as a model fills it in: SQL's clauses as JSON, since models know SQL.

    {"select": ["Customer", "SUM(Qty * Price)"], "where": ["Date = '2024'"],
     "order_by": "SUM(Qty * Price) DESC", "limit": 3}

Whatever stands beside an aggregate groups it, so a grouping cannot be forgotten. No word of it
reaches the database as SQL: columns become their numbers, and values are bound.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from retrieval.tables.schema import Table

AGGREGATES = ("SUM", "AVG", "MEDIAN", "MIN", "MAX", "COUNT")
PERIODS = ("YEAR", "QUARTER", "MONTH", "WEEKDAY")
DISTINCT = "COUNT DISTINCT"
_COMPARISONS = ("=", "!=", ">=", "<=", ">", "<", "LIKE", "NOT LIKE")
_EMPTINESS = ("IS NULL", "IS NOT NULL")
_MOST_TERMS = 6
_LONGEST_NAME = 60
_HARMLESS = str.maketrans('<>"\\|', "＜＞   ")
_LITERAL = r"""(?:'(?:[^'"\\\n]|''){0,120}'|-?[0-9]{1,20}(?:\.[0-9]{1,12})?)"""


class QueryError(Exception):
    """Its text says, in a sentence, why the query cannot be answered."""


@dataclass(frozen=True)
class Term:
    text: str
    function: str = ""
    column: int | None = None  # None in COUNT(*)
    operator: str = ""
    other: int | None = None

    @property
    def is_aggregate(self) -> bool:
        return self.function in (*AGGREGATES, DISTINCT)

    @property
    def columns(self) -> list[int]:
        return [index for index in (self.column, self.other) if index is not None]


@dataclass(frozen=True)
class Condition:
    text: str
    term: Term
    comparison: str
    value: str = ""


@dataclass(frozen=True)
class Query:
    select: tuple[Term, ...]
    where: tuple[Condition, ...] = ()
    order: Term | None = None
    is_descending: bool = False
    limit: int | None = None

    @property
    def terms(self) -> list[Term]:
        """What the result shows: what was selected, and what it is sorted and filtered by."""
        having = (each.term for each in self.where if each.term.is_aggregate)
        return list(dict.fromkeys([*self.select, *filter(None, [self.order]), *having]))

    @property
    def is_aggregate(self) -> bool:
        return any(term.is_aggregate for term in self.terms)

    @property
    def groups(self) -> list[Term]:
        return [term for term in self.terms if self.is_aggregate and not term.is_aggregate]

    @property
    def filters(self) -> list[list[Condition]]:
        """All must hold, each by one of its conditions: no cell equals two values at once."""
        found: dict[object, list[Condition]] = {}
        for each in dict.fromkeys(self.where):
            found.setdefault(each.term if each.comparison == "=" else each, []).append(each)
        return list(found.values())

    def __str__(self) -> str:
        def clause(word: str, of_groups: bool) -> str:
            ours = (each for each in self.filters if each[0].term.is_aggregate == of_groups)
            either = (" OR ".join(condition.text for condition in each) for each in ours)
            parts = [f"({text})" if " OR " in text else text for text in either]
            return f"{word} {' AND '.join(parts)}" if parts else ""

        direction = "DESC" if self.is_descending else "ASC"
        clauses = [
            f"SELECT {', '.join(term.text for term in self.terms) or '*'}",
            clause("WHERE", of_groups=False),
            f"GROUP BY {', '.join(term.text for term in self.groups)}" if self.groups else "",
            clause("HAVING", of_groups=True),
            f"ORDER BY {self.order.text} {direction}" if self.order else "",
            f"LIMIT {self.limit}" if self.limit else "",
        ]
        return " ".join(filter(None, clauses))


class _Filled(BaseModel):
    select: list[str]
    where: list[str] | None = None
    order_by: str | None = None
    limit: int | None = None


def names(table: Table) -> list[str]:
    """Its columns as a query spells them: distinct, short, and needing no escape in JSON."""
    found: dict[str, None] = {}
    for place, column in enumerate(table.columns, 1):
        name = " ".join(column.name.translate(_HARMLESS).split())
        if len(name) > _LONGEST_NAME:  # A survey's questions often differ only in their ends.
            name = f"{name[: _LONGEST_NAME // 2]}…{name[-_LONGEST_NAME // 2 :]}"
        while name in found or name in ("", "*"):
            name = f"{name} #{place}".strip()
        found[name] = None
    return list(found)


def fields(table: Table, shown: Collection[int]) -> dict[str, Any]:
    """The properties of a JSON schema that admits only queries of these columns."""
    listed = [(name, table.columns[i].type) for i, name in enumerate(names(table)) if i in shown]
    # A model that begins "Cost" for "cost" would be forced into another word, such as COUNT.
    listed += [(name[0].swapcase() + name[1:], kind) for name, kind in listed if name[0].isascii()]
    column = _either(name for name, _ in listed)
    numbers = list(dict.fromkeys(name for name, kind in listed if kind == "number"))
    dates = [name for name, kind in listed if kind == "date"]
    # Any column may be summed here. To be told that it is text beats a sum of another one.
    values = [column] + [f"{_either(numbers)} [-+*/] {_either(numbers)}"] * bool(numbers)
    value = f"(?:{'|'.join(values)})"
    period = rf"|{_either(PERIODS)}\({_either(dates)}\)" if dates else ""
    term = (
        rf"(?:{value}|{_either(AGGREGATES)}\({value}\)|COUNT\((?:\*|DISTINCT {column})\){period})"
    )
    condition = f"{term} (?:{_either(_COMPARISONS)} {_LITERAL}|{_either(_EMPTINESS)})"

    def text(pattern: str) -> dict[str, Any]:
        return {"type": "string", "pattern": f"^{pattern}$"}

    many = {"type": "array", "maxItems": _MOST_TERMS}
    return {
        "select": many | {"items": text(rf"(?:\*|{term})"), "minItems": 1},
        "where": many | {"items": text(condition)},
        "order_by": text(f"{term} (?:ASC|DESC)"),
        "limit": {"type": "integer", "minimum": 1, "maximum": 1000},
    }


def parse(table: Table, answer: object, asked: str = "") -> Query:
    """`asked` is what the person said. A server without schemas may have written anything."""
    try:
        filled = _Filled.model_validate(answer)
    except ValidationError:
        raise QueryError("The query was not in the form that was asked for.") from None
    reader = _Reader(table)
    order, is_descending = None, False
    if sorting := (filled.order_by or "").strip():
        is_descending = sorting.endswith(" DESC")
        order = reader.term(sorting.removesuffix(" DESC").removesuffix(" ASC"))
    select = [reader.term(text) for text in filled.select if text != "*"]
    # Grouped by the very figure that it adds, each row would be a group.
    added = {t.column: t for t in select if t.function in ("SUM", "AVG") and not t.operator}

    def meant(term: Term) -> Term:
        return term if term.function or term.operator else added.get(term.column, term)

    def is_guessed(condition: Condition) -> bool:
        """A small model may guess the extreme that it sorts for, which leaves nothing to sort."""
        is_figure = all(table.columns[i].type == "number" for i in condition.term.columns)
        is_sorted = condition.term == order and filled.limit == 1
        is_new = condition.value not in re.findall(
            r"\d+(?:\.\d+)?", re.sub(r"[, ](?=\d{3})", "", asked)
        )
        return is_figure and is_sorted and condition.comparison == "=" and is_new

    where = list(map(reader.condition, filled.where or ()))
    return Query(
        tuple(map(meant, select)),
        tuple(each for each in where if not is_guessed(each)),
        order and meant(order),
        is_descending,
        max(filled.limit, 1) if filled.limit else None,
    )


class _Reader:
    def __init__(self, table: Table) -> None:
        self._names = names(table)
        self._columns = {name[0].swapcase() + name[1:]: i for i, name in enumerate(self._names)}
        self._columns |= {name: index for index, name in enumerate(self._names)}

    def term(self, text: str) -> Term:
        if found := self._term(text.strip()):
            return found
        raise QueryError(f"The table has no column “{text}”.")

    def condition(self, text: str) -> Condition:
        """A column's name and a value may both hold what looks like a comparison."""
        for sign in re.finditer(f"(?= ({_either([*_COMPARISONS, *_EMPTINESS])})(?: |$))", text):
            if term := self._term(text[: sign.start()]):
                value = text[sign.end(1) :].strip()
                if len(value) > 1 and value[0] == value[-1] == "'":
                    value = value[1:-1].replace("''", "'")
                return Condition(text, term, sign[1], value)
        raise QueryError(f"“{text}” compares no column of the table.")

    def _term(self, text: str) -> Term | None:
        if plain := self._value(text, text, ""):
            return plain
        if text == "COUNT(*)":
            return Term(text, "COUNT")
        if not (call := re.fullmatch(rf"({_either([*AGGREGATES, *PERIODS])})\((.+)\)", text)):
            return None
        function, inner = call.groups()
        if function == "COUNT" and inner.startswith("DISTINCT ") and inner not in self._columns:
            function, inner = DISTINCT, inner.removeprefix("DISTINCT ")
        return self._value(text, inner, function)

    def _value(self, text: str, inner: str, function: str) -> Term | None:
        if inner in self._columns:
            index, (before, _, after) = self._columns[inner], text.rpartition(inner)
            return Term(before + self._names[index] + after, function, index)
        for sign in re.finditer(" ([-+*/]) ", inner):
            left, right = inner[: sign.start()], inner[sign.end() :]
            if left in self._columns and right in self._columns:
                return Term(text, function, self._columns[left], sign[1], self._columns[right])
        return None


def _either(texts: Iterable[str]) -> str:
    """`re.escape` also escapes spaces, which other dialects refuse."""
    return "(?:" + "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", t) for t in texts) + ")"
