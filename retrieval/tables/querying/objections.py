"""Queries that are valid, but often not what was meant. The model gets to think again, once."""

from retrieval.tables.querying.language import Query
from retrieval.tables.querying.selection import Selection
from retrieval.tables.querying.sql import number_in
from retrieval.tables.querying.wording import texts

_LONG_LIST = 10  # rows


def to(rows: Selection, query: Query) -> str:
    checks = (
        _ranks_by_nothing,
        _groups_by_figures,
        _ranks_single_rows,
        _lists_figures,
        _counts_figures,
        _misses_the_range,
        _mixes_up_shares,
    )
    return next(filter(None, [check(rows, query) for check in checks]), "")


def _ranks_by_nothing(rows: Selection, query: Query) -> str:
    if not (order := query.order):
        return ""
    if any(each.term == order and each.comparison == "IS NULL" for each in query.where):
        return f"Rows without a {order.text} cannot be sorted by it, so leave out that filter."
    is_label = order in query.groups and not order.function and rows.sql.type_of(order) == "text"
    if is_label and query.limit and query.limit <= _LONG_LIST:
        rows.doubts.append(f"{order.text} was picked alphabetically, and not by a figure.")
        return (
            f"This picks {order.text} alphabetically. To find the one with the most or least, "
            "sort by a SUM, an AVG or COUNT(*)."
        )
    if order in query.groups and rows.sql.type_of(order) == "number" and query.limit == 1:
        figure = next(term for term in query.terms if term.is_aggregate)
        return f"This picks by {order.text} itself. To pick by {figure.text}, sort by that."
    return ""


def _groups_by_figures(rows: Selection, query: Query) -> str:
    for term in query.groups:
        if rows.sql.type_of(term) == "number" and rows.count > _LONG_LIST:
            ((distinct,),) = rows.ask(
                f"SELECT count(DISTINCT {rows.sql.key(term)}) FROM t WHERE {rows.where}"
            )
            if distinct > rows.count / 2:
                return (
                    f"This makes a group of nearly every row. To add up {term.text}, select only "
                    f"SUM({term.text})."
                )
    return ""


def _ranks_single_rows(rows: Selection, query: Query) -> str:
    order = query.order
    if query.is_aggregate or not order or rows.sql.type_of(order) != "number":
        return ""
    for term in query.select:
        if rows.sql.type_of(term) == "text":
            ((distinct,),) = rows.ask(
                f"SELECT count(DISTINCT {rows.sql.key(term)}) FROM t WHERE {rows.where}"
            )
            if 1 < distinct < rows.count * 2 / 3:
                rows.notes.append(f"These are single rows, not totals for each {term.text}.")
                return (
                    f"This finds the single row with the most or least {order.text}. If I asked "
                    f"about one row, keep it. If I asked about all rows of each {term.text} "
                    f"together, sort by SUM({order.text})."
                )
    return ""


def _lists_figures(rows: Selection, query: Query) -> str:
    if (
        query.is_aggregate
        or not query.select
        or min(query.limit or rows.count, rows.count) <= _LONG_LIST
    ):
        return ""
    if any(rows.sql.type_of(term) != "number" for term in query.select):
        return ""
    name = query.select[0].text
    return (
        f"This lists {rows.count} rows. For one figure, use SUM({name}), AVG({name}) or COUNT(*)."
    )


def _counts_figures(rows: Selection, query: Query) -> str:
    for term in query.select:
        kinds = [rows.table.columns[index].type for index in term.columns]
        if term.function == "COUNT" and kinds == ["number"]:
            name = rows.names[term.columns[0]]
            return f"{term.text} counts rows. To add up the numbers in {name}, use SUM({name})."
    return ""


def _misses_the_range(rows: Selection, query: Query) -> str:
    """As 8 for 8% does, where the table has 0.08."""
    for each in query.where if not rows.count else ():
        term = each.term
        if term.is_aggregate or rows.sql.type_of(term) == "text":
            continue
        key = rows.sql.key(term)
        ((low, high, matches),) = rows.ask(
            f"SELECT min({key}), max({key}), count(*) FILTER ({rows.sql.condition(each)}) FROM t"
        )
        if not matches and low is not None:
            least, most = texts([low, high])
            found = f"No row has {each.text}. Its values run from {least} to {most}."
            rows.doubts.append(found)
            number = number_in(each.value) if rows.sql.type_of(term) == "number" else None
            if number is not None and high <= 1 < number:
                return f"{found} In this column, {number}% is {number / 100}."
    return ""


def _mixes_up_shares(rows: Selection, query: Query) -> str:
    """0.15 for 15% or the reverse, which lets every row pass as readily as none."""
    for each in query.where:
        term, number = each.term, number_in(each.value)
        if term.is_aggregate or not number or rows.sql.type_of(term) != "number":
            continue
        key = rows.sql.key(term)
        ((low, high),) = rows.ask(
            f"SELECT min(abs({key})), max(abs({key})) FROM t WHERE {key} != 0"
        )
        if low is None:
            continue
        has_percents = term.operator in "+-" and "%" in rows.table.columns[term.columns[0]].units
        if has_percents and abs(number) < 1 and "%" not in each.value:
            rows.doubts.append(f"{term.text} is in percent, so {number} was read as {number}%.")
            if abs(number) < low:
                (percent,) = texts([number * 100])
                return f"In {term.text}, {percent}% is {percent}."
        elif not has_percents and rows.count and high <= 1 < number:
            rows.doubts.append(f"No {term.text} is over 1, and it was compared with {number}.")
            return f"In {term.text}, {number}% is {number / 100}."
    return ""
