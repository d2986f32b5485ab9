"""Runs a query exactly, in decimals, and says what could make its result mislead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from retrieval.tables import store
from retrieval.tables.querying import doubts, objections
from retrieval.tables.querying.language import DISTINCT, Query, QueryError, Term
from retrieval.tables.querying.selection import Selection
from retrieval.tables.querying.wording import listed, shown, texts, value_of
from retrieval.tables.schema import Table

MOST_ROWS = 50  # of a result
_USED_ROWS = 20
_FEWER_PLACES = 10
_NARROW = 6  # columns; a wider table's rows are shown only in part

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
    objection: str  # why it may not be the query that was meant


def run(path: Path, table: Table, query: Query) -> Result:
    import duckdb

    with store.opened(path, table) as database:
        # A product of two columns that formulas filled can have more than DuckDB's 38 digits.
        for places in (None, _FEWER_PLACES):
            try:
                selection = Selection(database, table, query, places)
                if places:
                    selection.doubts.append(
                        f"Numbers were first rounded to {places} decimal places."
                    )
                return _Run(selection, query).result()
            except (duckdb.OutOfRangeException, duckdb.ConversionException):
                continue
            except duckdb.OutOfMemoryException as error:
                raise QueryError("It has too many groups. Ask about fewer rows.") from error
    raise QueryError("Its numbers have too many digits to be worked out.")


class _Run:
    def __init__(self, selection: Selection, query: Query) -> None:
        self._selection, self._query = selection, query
        self._sql, self._names = selection.sql, selection.names
        self._is_apart = False  # by currency or unit

    def result(self) -> Result:
        chosen = self._selection
        doubts.of_calculations(chosen, self._query)
        objection = objections.to(chosen, self._query)
        rows, figure = self._groups() if self._query.is_aggregate else (self._rows(), None)
        doubts.add(chosen, self._query)
        if self._is_tied(len(rows) - 1):
            chosen.notes.append(f"There is a tie, so more than {self._query.limit} are given.")
        self._note_the_best(rows)
        wanted = chosen.columns(_NARROW * 2)
        cells = ", ".join(f"t{index}" for index in wanted)
        # Those that decide a ranking of rows are the ones worth seeing.
        order = "row" if self._query.is_aggregate else self._order("row")
        used = chosen.ask(
            f"SELECT row, {cells} FROM t WHERE {chosen.where} ORDER BY {order} LIMIT {_USED_ROWS}"
        )
        return Result(
            self._query,
            rows[: MOST_ROWS + 1],
            len(rows) - 1 > MOST_ROWS,
            chosen.count,
            [["Row", *(self._names[index] for index in wanted)], *map(texts, used)],
            figure,
            chosen.notes,
            list(dict.fromkeys(filter(None, chosen.doubts))),
            objection,
        )

    def _note_the_best(self, rows: Grid) -> None:
        """A model asks for the least or for all groups, and then has to say whose it is."""
        chosen, query = self._selection, self._query
        terms = query.terms
        if query.groups and not query.order and self._order() and rows[2:] and not self._is_apart:
            term = next(term for term in terms if term.is_aggregate)
            end = "lowest" if term.function == "MIN" else "highest"
            chosen.notes.append(f"The result begins with the {end} {term.text}.")
        if len(terms) == 1 and terms[0].function in ("MIN", "MAX") and len(rows) == 2:
            value, wanted = self._sql.operand(terms[0]), chosen.columns(0)
            extreme = f"SELECT {self._sql.key(terms[0])} FROM t WHERE {chosen.where}"
            found = chosen.ask(
                f"SELECT {', '.join(f't{index}' for index in wanted)} FROM t WHERE {chosen.where} "
                f"AND {value} = ({extreme}) LIMIT 2"
            )
            if len(found) == 1:
                cells = zip(wanted, texts(found[0]), strict=True)
                named = ", ".join(f"{self._names[index]}: {cell}" for index, cell in cells)
                chosen.notes.append(f"It is in the row with {named}.")

    def _is_tied(self, found: int) -> bool:
        return found > (self._query.limit or found) and not self._is_apart

    def _rows(self) -> list[list[str]]:
        worked_out = [term for term in self._query.terms if term.function or term.operator]
        width = len(self._names)
        wanted = self._selection.columns(
            width * (width <= _NARROW) if self._query.select else _NARROW * 3
        )
        cells = [f"t{index}" for index in wanted] + [
            f"{{'value': {self._sql.key(term)}, 'unit': {self._selection.unit(term)}}}"
            for term in worked_out
        ]
        order = self._query.order
        where = (
            f"{self._selection.where} AND {self._sql.key(order)} IS NOT NULL"
            if order
            else self._selection.where
        )
        found = self._selection.ask(
            f"SELECT {', '.join(cells)} FROM t WHERE {where} {self._ending('row')}"
        )
        header = [*(self._names[index] for index in wanted), *(term.text for term in worked_out)]
        own = len(wanted)
        return [header, *([*texts(row[:own]), *map(shown, worked_out, row[own:])] for row in found)]

    def _groups(self) -> tuple[list[list[str]], Decimal | None]:
        units = self._kept_apart()
        self._is_apart = bool(units)
        query, sql = self._query, self._sql
        terms = query.terms
        keys = ", ".join([*map(sql.group, query.groups), *units])
        conditions = (each for each in query.filters if each[0].term.is_aggregate)
        having = " AND ".join(f"({' OR '.join(map(sql.condition, each))})" for each in conditions)
        if keys and query.order and query.order.is_aggregate:
            having = f"{having or 'true'} AND {sql.key(query.order)} IS NOT NULL"
        found = self._selection.ask(
            f"SELECT {', '.join(map(self._selected, terms))} FROM t WHERE {self._selection.where} "
            f"{f'GROUP BY {keys}' if keys else ''} HAVING {having or 'true'} "
            f"{self._ending(keys, units) if keys else ''}"
        )
        rows = [list(map(shown, terms, row)) for row in found]
        is_single = len(found) == 1 and len(terms) == 1
        figure = value_of(terms[0], found[0][0]) if is_single else None
        return [[term.text for term in terms], *rows], figure if isinstance(
            figure, Decimal
        ) else None

    def _selected(self, term: Term) -> str:
        """With what `shown` needs: a mean is divided here, exactly, and not by the database."""
        if not (term.function or term.operator):
            return f"{{'value': min(t{term.column})}}"
        if not term.is_aggregate:
            return f"{{'value': min({self._sql.key(term)})}}"
        fields = {"value": self._sql.key(term)}
        if term.function == "AVG":
            value = self._sql.operand(term)
            fields = {"value": f"sum({value})", "count": f"count({value})"}
        if self._selection.with_units(term):
            is_counted = f"{self._sql.operand(term)} IS NOT NULL"
            fields["unit"] = f"max({self._selection.unit(term)}) FILTER ({is_counted})"
        return "{" + ", ".join(f"'{name}': {sql}" for name, sql in fields.items()) + "}"

    def _kept_apart(self) -> list[str]:
        """Groups by currency or unit too, wherever the rows have several."""
        keys = []
        for term in self._query.terms:
            if term.is_aggregate and term.function not in ("COUNT", DISTINCT):
                for index, key, units in self._selection.mixed_units(term):
                    self._selection.doubts.append(
                        f"The rows have different currencies or units ({listed(units)}). "
                        "Each is worked out by itself, and none is converted."
                    )
                    keys.append(key)
                    if index is not None:
                        named = Term(self._names[index], column=index)
                        self._query = replace(self._query, select=(*self._query.select, named))
        return list(dict.fromkeys(keys))

    def _order(self, *after: str) -> str:
        """Groups with no order of their own come by their figure, and periods by their time."""
        query, first = self._query, ""
        if query.order:
            first = f"{self._sql.key(query.order)} {'DESC' if query.is_descending else 'ASC'}"
        elif query.groups and not any(term.function for term in query.groups):
            term = next(term for term in query.terms if term.is_aggregate)
            first = f"{self._sql.key(term)} {'ASC' if term.function == 'MIN' else 'DESC'}"
        return ", ".join(filter(None, [first, *after]))

    def _ending(self, tiebreak: str, apart: Sequence[str] = ()) -> str:
        """A limit keeps all that tie for its last place, and holds for each currency by itself."""
        ranked = ""
        if limit := self._query.limit:
            within = f"PARTITION BY {', '.join(apart)}" if apart else ""
            ranked = (
                f"QUALIFY rank() OVER ({within} ORDER BY {self._order() or tiebreak}) <= {limit}"
            )
        return f"{ranked} ORDER BY {self._order(tiebreak)} LIMIT {MOST_ROWS + 1}"
