"""Runs a query exactly, in decimals, and says what could make its result mislead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Context, Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retrieval.tables import store
from retrieval.tables.language import DISTINCT, Condition, Query, QueryError, Term, names
from retrieval.tables.schema import Table
from retrieval.tables.sql import Compiler
from retrieval.tables.units import gives_units

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_ROWS = 50  # of a result
_USED_ROWS = 20
_NAMED = 5  # values or rows, in a note
_NARROW = 6  # columns; a wider table's rows are shown only in part
_ROUNDED_PLACES = 4
_EXACT = Context(prec=80)

Grid = Sequence[Sequence[str]]
"""Its first row is its header."""


@dataclass(frozen=True)
class Result:
    query: Query  # as it was run
    rows: Grid
    has_more: bool  # than `MOST_ROWS`
    matched: int  # rows of the table
    used: Grid  # the first of those
    figure: Decimal | None  # if one number is the whole result
    notes: Sequence[str]  # how it was worked out
    doubts: Sequence[str]


def run(path: Path, table: Table, query: Query) -> Result:
    import duckdb

    with store.opened(path, table) as database:
        try:
            return _Run(database, table, query).result()
        except (duckdb.OutOfRangeException, duckdb.ConversionException) as error:
            raise QueryError("Its numbers have too many digits to be worked out.") from error
        except duckdb.OutOfMemoryException as error:
            raise QueryError("It has too many groups. Ask about fewer rows.") from error


class _Run:
    def __init__(self, database: "DuckDBPyConnection", table: Table, query: Query) -> None:
        self._database, self._table, self._query = database, table, query
        self._names = names(table)
        self._sql = Compiler(table)
        self._notes: list[str] = []
        self._doubts: list[str] = []
        self._where = "true"

    def result(self) -> Result:
        filters = [each for each in self._query.filters if not each[0].term.is_aggregate]
        either = (" OR ".join(map(self._matching, each)) for each in filters)
        self._where = " AND ".join(f"({text})" for text in either) or "true"
        matched = self._without_totals()
        rows, figure = self._groups(matched) if self._query.is_aggregate else (self._rows(), None)
        self._check_cells()
        limit = self._query.limit
        if limit and len(rows) - 1 > limit:
            self._notes.append(f"There is a tie, so {len(rows) - 1} rows are given.")
        wanted = self._columns(_NARROW * 2)
        cells = ", ".join(f"t{index}" for index in wanted)
        # Those that decide a ranking of rows are the ones worth seeing.
        order = "row" if self._query.is_aggregate else f"{self._order()}, row"
        used = self._ask(
            f"SELECT row, {cells} FROM t WHERE {self._where} ORDER BY {order} LIMIT {_USED_ROWS}"
        )
        return Result(
            self._query,
            rows[: MOST_ROWS + 1],
            len(rows) - 1 > MOST_ROWS,
            matched,
            [["Row", *(self._names[index] for index in wanted)], *map(_texts, used)],
            figure,
            self._notes,
            list(dict.fromkeys(filter(None, self._doubts))),
        )

    def _ask(self, sql: str) -> list[tuple[Any, ...]]:
        return self._database.execute(sql, self._sql.parameters(sql)).fetchall()

    def _matching(self, condition: Condition) -> str:
        """A value that no cell has exactly is looked for within cells, and a doubt says so."""
        exact, term, value = self._sql.condition(condition), condition.term, condition.value
        is_text = self._sql.type_of(term) == "text" and not term.function
        if not (is_text and value and condition.comparison in ("=", "!=")):
            return exact
        equal = self._sql.condition(replace(condition, comparison="="))
        if self._ask(f"SELECT 1 FROM t WHERE {equal} LIMIT 1"):
            return exact
        near = self._sql.near(term, value)
        found = self._ask(
            f"SELECT DISTINCT t{term.column} FROM t WHERE {near} ORDER BY 1 LIMIT {_NAMED + 1}"
        )
        known = [text for (text,) in found] or self._table.columns[term.columns[0]].values
        outcome = "It was taken to mean" if found else "Its values include"
        self._doubts.append(f"No {term.text} is “{value}”. {outcome} {_listed(known)}.")
        return near if condition.comparison == "=" else f"({near}) IS NOT TRUE"

    def _without_totals(self) -> int:
        """Leaves the table's own totals out, unless they were asked for or it only lists rows."""
        ((plain, totals),) = self._ask(
            "SELECT count(*) FILTER (NOT is_total), count(*) FILTER (is_total) "
            f"FROM t WHERE {self._where}"
        )
        if not (totals and (self._query.is_aggregate or self._query.order)):
            return int(plain + totals)
        if not plain:
            if totals > 1 and self._query.is_aggregate:
                self._doubts.append("All of these rows are totals, and one may include another.")
            return int(totals)
        cells = ", ".join(f"t{index}" for index in self._columns(0))
        last = self._ask(
            f"SELECT row, {cells} FROM t WHERE {self._where} AND is_total "
            f"ORDER BY row DESC LIMIT {_NAMED}"
        )
        shown = "; ".join(
            f"row {row} ({', '.join(filter(None, rest))})" for row, *rest in last[::-1]
        )
        among = f"{totals:,} rows, among them " if totals > _NAMED else ""
        self._notes.append(f"Left out, as the table's own totals: {among}{shown}.")
        self._compare_with_totals()
        self._where += " AND NOT is_total"
        return int(plain)

    def _compare_with_totals(self) -> None:
        """An income statement's lines add up to nothing that it states, and mean nothing added."""
        for term in self._query.terms:
            if term.function == "SUM" and not term.operator and self._where == "true":
                value = self._sql.operand(term)
                ((ours, theirs, stated),) = self._ask(
                    f"SELECT sum({value}) FILTER (NOT is_total), sum({value}) FILTER (is_total), "
                    f"list({value}) FILTER (is_total AND {value} IS NOT NULL) FROM t"
                )
                if (
                    ours
                    and stated
                    and all(abs(ours - x) > abs(ours) / 200 for x in [theirs, *stated])
                ):
                    self._doubts.append(
                        f"The rows of {self._names[term.columns[0]]} do not add up to any total "
                        "that the table states, so they may not be meant to be added."
                    )

    def _rows(self) -> list[list[str]]:
        worked_out = [term for term in self._query.terms if term.function or term.operator]
        wanted = self._columns(_NARROW if self._query.select else _NARROW * 3)
        cells = [*(f"t{index}" for index in wanted), *map(self._sql.key, worked_out)]
        order = self._query.order
        where = f"{self._where} AND {self._sql.key(order)} IS NOT NULL" if order else self._where
        for term in filter(None, [order]):
            self._warn_of_units(term, "sorted")
            if self._sql.type_of(term) == "text" and not term.function:
                self._doubts.append(f"{term.text} is text, so it was sorted alphabetically.")
        found = self._ask(f"SELECT {', '.join(cells)} FROM t WHERE {where} {self._ending('row')}")
        header = [*(self._names[index] for index in wanted), *(term.text for term in worked_out)]
        return [header, *map(_texts, found)]

    def _groups(self, matched: int) -> tuple[list[list[str]], Decimal | None]:
        units = self._kept_apart()
        query, sql = self._query, self._sql
        terms = query.terms
        keys = ", ".join([*map(sql.group, query.groups), *units])
        conditions = (each for each in query.filters if each[0].term.is_aggregate)
        having = " AND ".join(f"({' OR '.join(map(sql.condition, each))})" for each in conditions)
        if keys and query.order and query.order.is_aggregate:
            having = f"{having or 'true'} AND {sql.key(query.order)} IS NOT NULL"
        found = self._ask(
            f"SELECT {', '.join(map(self._selected, terms))} FROM t WHERE {self._where} "
            f"{f'GROUP BY {keys}' if keys else ''} HAVING {having or 'true'} "
            f"{self._ending(keys, units) if keys else ''}"
        )
        if any(term.function == "SUM" for term in terms) and matched > 1:
            self._doubts.append(self._table.doubt)
        rows = [list(map(_shown, terms, row)) for row in found]
        is_single = len(found) == 1 and len(terms) == 1
        figure = _value(terms[0], found[0][0]) if is_single else None
        return [[term.text for term in terms], *rows], figure if isinstance(
            figure, Decimal
        ) else None

    def _selected(self, term: Term) -> str:
        """With what `_shown` needs: a mean is divided here, exactly, and not by the database."""
        if not (term.function or term.operator):
            return f"{{'value': min(t{term.column})}}"
        if not term.is_aggregate:
            return f"{{'value': min({self._sql.key(term)})}}"
        fields = {"value": self._sql.key(term)}
        if term.function == "AVG":
            value = self._sql.operand(term)
            fields = {"value": f"sum({value})", "count": f"count({value})"}
        if len(with_units := self._with_units(term)) == 1 or (with_units and term.operator in "+-"):
            fields |= {} if term.operator == "/" else {"unit": f"max(u{with_units[0]})"}
        return "{" + ", ".join(f"'{name}': {sql}" for name, sql in fields.items()) + "}"

    def _with_units(self, term: Term) -> list[int]:
        is_amount = term.function not in ("COUNT", DISTINCT)
        return [i for i in term.columns if is_amount and any(self._table.columns[i].units)]

    def _kept_apart(self) -> list[str]:
        """Groups by currency or unit too, wherever the rows have several."""
        keys = []
        for term in self._query.terms:
            if term.is_aggregate and term.function not in ("COUNT", DISTINCT):
                for index, key, units in self._mixed_units(term):
                    self._doubts.append(
                        f"The rows have different currencies or units ({_listed(units)}). "
                        "Each is worked out by itself, and none is converted."
                    )
                    keys.append(key)
                    if index is not None:
                        named = Term(self._names[index], column=index)
                        self._query = replace(self._query, select=(*self._query.select, named))
        return list(dict.fromkeys(keys))

    def _mixed_units(self, term: Term) -> list[tuple[int | None, str, list[str]]]:
        """For each place that gives several: its column if another, its SQL, and the units."""
        if self._sql.type_of(term) != "number":
            return []
        columns = self._table.columns
        places: list[tuple[int | None, str]]
        places = [(None, f"u{i}") for i in term.columns if len(columns[i].units) > 1]
        if not self._with_units(term):
            places += [(i, f"t{i}") for i, column in enumerate(columns) if gives_units(column)]
        mixed = []
        for index, key in places:
            found = self._ask(
                f"SELECT DISTINCT coalesce({key}, '') FROM t WHERE {self._where} "
                f"AND {self._sql.operand(term)} IS NOT NULL ORDER BY 1 LIMIT {_NAMED + 1}"
            )
            if len(found) > 1:
                mixed.append((index, key, [unit or "none" for (unit,) in found]))
        return mixed

    def _warn_of_units(self, term: Term, done: str) -> None:
        for *_, units in self._mixed_units(term):
            self._doubts.append(
                f"{term.text} was {done} by its numbers alone, though the rows have different "
                f"currencies or units ({_listed(units)})."
            )

    def _order(self) -> str:
        query = self._query
        if query.order:
            return f"{self._sql.key(query.order)} {'DESC' if query.is_descending else 'ASC'}"
        if query.groups and not any(term.function for term in query.groups):
            first = next(term for term in query.terms if term.is_aggregate)
            return f"{self._sql.key(first)} {'ASC' if first.function == 'MIN' else 'DESC'}"
        return "true"

    def _ending(self, tiebreak: str, apart: Sequence[str] = ()) -> str:
        """A limit keeps all that tie for its last place, and holds for each currency by itself."""
        order, limit = self._order(), self._query.limit
        ranked = ""
        if limit:
            within = f"PARTITION BY {', '.join(apart)}" if apart else ""
            by = tiebreak if order == "true" else order
            ranked = f"QUALIFY rank() OVER ({within} ORDER BY {by}) <= {limit}"
        ordered = tiebreak if order == "true" else f"{order}, {tiebreak}"
        return f"{ranked} ORDER BY {ordered} LIMIT {MOST_ROWS + 1}"

    def _columns(self, at_least: int) -> list[int]:
        """Those that the query names, and the first of text, which tells what a row is."""
        columns = self._table.columns
        terms = [*self._query.terms, *(each.term for each in self._query.where)]
        label = next((i for i, column in enumerate(columns) if column.type == "text"), 0)
        wanted = dict.fromkeys([label, *(index for term in terms for index in term.columns)])
        rest = [index for index in range(len(columns)) if index not in wanted]
        return sorted([*wanted, *rest[: max(at_least - len(wanted), 0)]])

    def _check_cells(self) -> None:
        """Cells that a sum or a sorting had to pass over, and columns that may be misread."""
        query = self._query
        ranged = [each.term for each in query.where if each.comparison[0] in "<>"]
        for term in ranged:
            if not term.is_aggregate:
                self._warn_of_units(term, "compared")
        worked_on = [
            t for t in query.terms if t.function not in ("", "COUNT", DISTINCT) or t.operator
        ]
        terms = [*worked_on, *ranged, *filter(None, [query.order])]
        for index in dict.fromkeys(index for term in terms for index in term.columns):
            column = self._table.columns[index]
            if column.type == "text":
                continue
            where = "true" if any(index in term.columns for term in ranged) else self._where
            ((count, example),) = self._ask(
                f"SELECT count(*), min(t{index}) FROM t "
                f"WHERE {where} AND v{index} IS NULL AND t{index} IS NOT NULL"
            )
            if count:
                self._doubts.append(
                    f"Cells of {self._names[index]} that hold no {column.type} of their own were "
                    f"passed over: {count:,}, such as “{example}”."
                )
        named = [*terms, *(each.term for each in query.where)]
        self._doubts += [self._table.columns[i].doubt for term in named for i in term.columns]


def _value(term: Term, fields: dict[str, Any]) -> Decimal | str | datetime | None:
    value = fields["value"]
    if not isinstance(value, int | Decimal):
        return None if value is None else value if isinstance(value, datetime) else str(value)
    number = Decimal(value)
    if term.function != "AVG" and term.operator != "/":
        return number
    number = _EXACT.divide(number, fields.get("count", 1))
    places = max(_ROUNDED_PLACES, _ROUNDED_PLACES - number.adjusted()) if number else 0
    return number.quantize(Decimal(1).scaleb(-places), context=_EXACT)


def _shown(term: Term, fields: dict[str, Any]) -> str:
    text, unit = _text(_value(term, fields)), fields.get("unit")
    return f"{text}{'' if unit == '%' else ' '}{unit}" if text and unit else text


def _texts(row: Sequence[object]) -> list[str]:
    return list(map(_text, row))


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, Decimal):
        return f"{value.normalize(_EXACT):f}"
    return "" if value is None else str(value)


def _listed(values: Sequence[str]) -> str:
    return ", ".join(f"“{value}”" for value in values[:_NAMED]) + " and more" * (
        len(values) > _NAMED
    )
