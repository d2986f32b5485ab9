"""What could make an exact result mislead."""

from retrieval.tables.querying.language import DISTINCT, Query, Term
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
            f"WHERE {where} AND v{index} IS NULL AND t{index} IS NOT NULL"
        )
        if count:
            rows.doubts.append(
                f"Cells of {rows.names[index]} that hold no {column.type} of their own were "
                f"passed over: {count:,}, such as “{example}”."
            )
    named = [*terms, *(each.term for each in query.where)]
    rows.doubts += [rows.table.columns[i].doubt for term in named for i in term.columns]


def _of_units(rows: Selection, term: Term, done: str) -> None:
    for *_, units in rows.mixed_units(term):
        rows.doubts.append(
            f"{term.text} was {done} by its numbers alone, though the rows have different "
            f"currencies or units ({listed(units)})."
        )
