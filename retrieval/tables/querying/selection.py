"""The rows that a query is about, and what has to be said of them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from retrieval.tables.figures import is_currency
from retrieval.tables.querying.language import DISTINCT, Condition, Query, Term, names
from retrieval.tables.querying.sql import Compiler
from retrieval.tables.querying.units import gives_units, names_currency
from retrieval.tables.querying.wording import NAMED, listed
from retrieval.tables.schema import Column, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SEARCHED = 40  # columns


class Selection:
    def __init__(
        self, database: "DuckDBPyConnection", table: Table, query: Query, places: int | None
    ) -> None:
        self._database, self._query = database, query
        self.table, self.names, self.sql = table, names(table), Compiler(table, places)
        self.notes: list[str] = []
        self.doubts: list[str] = []
        filters = [each for each in query.filters if not each[0].term.is_aggregate]
        either = [f"({' OR '.join(map(self._matching, each))})" for each in filters]
        self.where = " AND ".join(either) or "true"
        labels = (
            text
            for text, each in zip(either, filters, strict=True)
            if self.sql.type_of(each[0].term) != "number"
        )
        self.count = self._without_totals(" AND ".join(labels) or "true")

    def ask(self, sql: str) -> list[tuple[Any, ...]]:
        return self._database.execute(sql, self.sql.parameters(sql)).fetchall()

    def _matching(self, condition: Condition) -> str:
        """A value that its column lacks is sought within its cells, and then in the others."""
        term, value, sign = condition.term, condition.value, condition.comparison
        is_text = self.sql.type_of(term) == "text" and not term.function
        if not (is_text and value and sign in ("=", "!=")) or self._has(term, value):
            return self.sql.condition(condition)
        lacking, near = f"No {term.text} is “{value}”.", self.sql.near(term, value)
        if found := self.ask(
            f"SELECT DISTINCT t{term.column} FROM t WHERE {near} ORDER BY 1 LIMIT {NAMED + 1}"
        ):
            self.doubts.append(f"{lacking} It was taken to mean {listed([t for (t,) in found])}.")
            return near if sign == "=" else f"({near}) IS NOT TRUE"
        others = (Term(name, column=index) for index, name in enumerate(self.names[:_SEARCHED]))
        holders = [t for t in others if self.sql.type_of(t) == "text" and self._has(t, value)]
        if len(holders) == 1:
            self.doubts.append(f"{lacking} It was taken to mean the column {holders[0].text}.")
            return self.sql.condition(replace(condition, term=holders[0]))
        known = self.table.columns[term.columns[0]].values
        self.doubts.append(f"{lacking} Its values include {listed(known)}." if known else lacking)
        return self.sql.condition(condition)

    def _has(self, term: Term, value: str) -> bool:
        equal = self.sql.condition(Condition("", term, "=", value))
        return bool(self.ask(f"SELECT 1 FROM t WHERE {equal} LIMIT 1"))

    def _without_totals(self, labelled: str) -> int:
        """Leaves the table's own totals out, unless they were asked for or it only lists rows.

        Only a label asks for them. That they alone are over some amount does not.
        """
        ((plain, totals),) = self.ask(
            "SELECT count(*) FILTER (NOT is_total), count(*) FILTER (is_total) "
            f"FROM t WHERE {self.where}"
        )
        if not totals:
            return int(plain)
        if not (plain or self.ask(f"SELECT 1 FROM t WHERE {labelled} AND NOT is_total LIMIT 1")):
            if totals > 1 and self._query.is_aggregate:
                self.doubts.append("All of these rows are totals, and one may include another.")
            return int(totals)
        cells = ", ".join(f"t{index}" for index in self.columns(0))
        last = self.ask(
            f"SELECT row, {cells} FROM t WHERE {self.where} AND is_total "
            f"ORDER BY row DESC LIMIT {NAMED}"
        )
        shown = "; ".join(
            f"row {row} ({', '.join(filter(None, rest))})" for row, *rest in last[::-1]
        )
        among = f"{totals:,} rows, among them " if totals > NAMED else ""
        if not (self._query.is_aggregate or self._query.order):
            self.notes.append(
                f"Listed too, though they are the table's own totals: {among}{shown}."
            )
            return int(plain + totals)
        self.notes.append(f"Left out, as the table's own totals: {among}{shown}.")
        self._compare_with_totals()
        self.where += " AND NOT is_total"
        return int(plain)

    def _compare_with_totals(self) -> None:
        """An income statement's lines add up to nothing that it states, and mean nothing added."""
        for term in self._query.terms:
            if term.function == "SUM" and not term.operator and self.where == "true":
                value = self.sql.operand(term)
                ((ours, theirs, stated),) = self.ask(
                    f"SELECT sum({value}) FILTER (NOT is_total), sum({value}) FILTER (is_total), "
                    f"list({value}) FILTER (is_total AND {value} IS NOT NULL) FROM t"
                )
                if (
                    ours
                    and stated
                    and all(abs(ours - x) > abs(ours) / 200 for x in [theirs, *stated])
                ):
                    self.doubts.append(
                        f"The rows of {self.names[term.columns[0]]} do not add up to any total "
                        "that the table states, so they may not be meant to be added."
                    )

    def columns(self, at_least: int) -> list[int]:
        """Those that the query names, and the most varied text and a date, to tell rows apart."""
        columns = self.table.columns
        terms = [*self._query.terms, *(each.term for each in self._query.where)]
        texts = [i for i, column in enumerate(columns) if column.type == "text"]
        dates = [i for i, column in enumerate(columns) if column.type == "date"]
        label = max(texts, key=lambda index: _variety(columns[index]), default=0)
        wanted = dict.fromkeys(
            [label, *dates[:1], *(index for term in terms for index in term.columns)]
        )
        rest = [index for index in range(len(columns)) if index not in wanted]
        return sorted([*wanted, *rest[: max(at_least - len(wanted), 0)]])

    def mixed_units(self, term: Term) -> list[tuple[int | None, str, list[str]]]:
        """For each place that gives several: its column if another, its SQL, and the units."""
        if self.sql.type_of(term) != "number":
            return []
        columns = self.table.columns
        places: list[tuple[int | None, str]]
        places = [(None, f"u{i}") for i in term.columns if len(columns[i].units) > 1]
        # Many currencies are written with a dollar sign.
        has_own = any({*columns[i].units} - {"", "$"} for i in self.with_units(term))
        if not (has_own or any(names_currency(columns[i]) for i in term.columns)):
            places += [(i, f"t{i}") for i, column in enumerate(columns) if gives_units(column)]
        mixed = []
        for index, key in places:
            found = self.ask(
                f"SELECT DISTINCT coalesce({key}, '') FROM t WHERE {self.where} "
                f"AND {self.sql.operand(term)} IS NOT NULL ORDER BY 1 LIMIT {NAMED + 1}"
            )
            if len(found) > 1:
                mixed.append((index, key, [unit or "none" for (unit,) in found]))
        return mixed

    def unit(self, term: Term) -> str:
        """SQL for the unit of a row's value. A price times a quantity keeps only its currency."""
        having = self.with_units(term)
        if term.operator == "*":
            units = {i: set(self.table.columns[i].units) - {""} for i in having}
            having = [i for i in having if units[i] != {"%"}]
            if len(having) == len(units):  # a share of something keeps any unit
                having = [i for i in having if all(map(is_currency, units[i]))]
            having = having if len(having) == 1 else []
        if term.operator == "/" or not having:
            return "''"
        return f"greatest({', '.join(f'u{index}' for index in having)})"

    def with_units(self, term: Term) -> list[int]:
        is_amount = term.function not in ("COUNT", DISTINCT)
        return [i for i in term.columns if is_amount and any(self.table.columns[i].units)]


def _variety(column: Column) -> tuple[int, bool]:
    """Of two that vary alike, names tell more than short codes."""
    return len(column.values), any(len(value) > len("code") for value in column.values)
