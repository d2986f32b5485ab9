"""What could make an exact result mislead."""

from retrieval.tables.cells import COVERED
from retrieval.tables.querying.language import DISTINCT, Query, QueryError, Term
from retrieval.tables.querying.selection import Selection
from retrieval.tables.querying.wording import listed


def add(rows: Selection, query: Query) -> None:
    """Mixed units, cells that had to be passed over, and columns that may be misread."""
    if (order := query.order) and not query.is_aggregate:
        _of_units(rows, order, "sorted")
        if rows.sql.type_of(order) == "text" and not order.function:
            rows.doubts.append(f"{order.text} is text, so it was sorted alphabetically.")
    if rows.count > 1 and any(term.function == "SUM" for term in query.terms):
        rows.doubts.append(rows.table.doubt)
    named = [*query.terms, *(each.term for each in query.where)]
    if rows.table.parts and query.is_aggregate and all(term.column != 0 for term in named):
        sheets = listed([part.name for part in rows.table.parts])
        rows.doubts.append(f"This takes together the sheets {sheets}, which have the same columns.")
    ranged = [each.term for each in query.where if each.comparison[0] in "<>"]
    for term in ranged:
        if not term.is_aggregate:
            _of_units(rows, term, "compared")
    worked_on = [t for t in query.terms if t.function not in ("", "COUNT", DISTINCT) or t.operator]
    terms = [*worked_on, *ranged, *filter(None, [query.order])]
    for index in dict.fromkeys(index for term in terms for index in term.columns):
        column = rows.table.columns[index]
        if column.type == "text":
            continue
        where = "true" if any(index in term.columns for term in ranged) else rows.where
        ((count, example),) = rows.ask(
            f"SELECT count(*), min(t{index}) FROM t "
            f"WHERE {where} AND v{index} IS NULL AND t{index} != '{COVERED}'"
        )
        if count:
            rows.doubts.append(
                f"Cells of {rows.names[index]} that hold no {column.type} were "
                f"passed over: {count:,}, such as “{example}”."
            )
    named = [*terms, *(each.term for each in query.where)]
    rows.doubts += [rows.table.columns[i].doubt for term in named for i in term.columns]


def of_calculations(rows: Selection, query: Query) -> None:
    """Of those with two columns: rows that lack one, and units that cannot be added."""
    terms = [*query.terms, *(each.term for each in query.where)]
    for term in {(t.column, t.operator, t.other): t for t in terms if t.operator}.values():
        rows.sql.operand(term)  # says so if a column is text
        a, b = term.columns
        both = f"{rows.names[a]} and {rows.names[b]}"
        differ = f"u{a} != u{b} AND ('' NOT IN (u{a}, u{b}) OR '%' IN (u{a}, u{b}))"
        ((halves, units),) = rows.ask(
            f"SELECT count(*) FILTER ((v{a} IS NULL) != (v{b} IS NULL)), "
            f"first([u{a}, u{b}]) FILTER (v{a} IS NOT NULL AND v{b} IS NOT NULL AND {differ}) "
            f"FROM t WHERE {rows.where}"
        )
        is_sum = term.operator in "+-"
        if is_sum and units:
            named = listed([unit or "none" for unit in units])
            raise QueryError(f"{both} have different currencies or units ({named}).")
        if halves:
            done = "The other was counted as 0." if is_sum else "They were passed over."
            rows.doubts.append(f"Rows with a number in only one of {both}: {halves:,}. {done}")


def _of_units(rows: Selection, term: Term, done: str) -> None:
    for *_, units in rows.mixed_units(term):
        rows.doubts.append(
            f"{term.text} was {done} by its numbers alone, though the rows have different "
            f"currencies or units ({listed(units)})."
        )
