"""Sheets with the same columns, such as one for each month, as one table that names the sheet."""

from collections.abc import Sequence
from itertools import chain

from retrieval.tables.schema import LISTED_VALUES, Column, Part, Table
from retrieval.tables.store import unique

_ALIKE = 0.8  # of their columns
_MOST_PARTS = LISTED_VALUES


def are_alike(one: Table, other: Table) -> bool:
    ours, theirs = ({column.name.casefold() for column in each.columns} for each in (one, other))
    return len(ours & theirs) >= _ALIKE * len(ours | theirs)


def joined(tables: Sequence[Table]) -> list[Table]:
    """Tables of one name stay apart, since nothing would tell their rows from each other."""
    groups: dict[str, list[list[Table]]] = {}
    for table in tables:
        near = groups.setdefault(table.columns[0].name.casefold(), [])
        fitting = (group for group in near if _belongs(table, group))
        if group := next(fitting, None):
            group.append(table)
        else:
            near.append([table])
    found = [_one(group) if group[1:] else group[0] for group in chain(*groups.values())]
    return sorted(found, key=lambda table: table.number)


def _belongs(table: Table, group: Sequence[Table]) -> bool:
    names = {table.name, *(each.name for each in group)} - {""}
    return len(group) < len(names) <= _MOST_PARTS and are_alike(table, group[0])


def _one(tables: Sequence[Table]) -> Table:
    same: dict[str, list[Column]] = {}
    for column in chain.from_iterable(table.columns for table in tables):
        same.setdefault(column.name.casefold(), []).append(column)
    columns = [_column(each) for each in same.values()]
    parts = []
    for table in tables:
        own = {column.name.casefold(): at for at, column in enumerate(table.columns)}
        places = tuple(own.get(key) for key in same)
        is_typed = tuple(
            at is not None and table.columns[at].type == column.type
            for at, column in zip(places, columns, strict=True)
        )
        parts.append(Part(number=table.number, name=table.name, columns=places, is_typed=is_typed))
    first, label = tables[0], unique([*(column.name for column in columns), "Sheet"])[-1]
    return Table(
        number=first.number,
        name="",
        columns=(Column(name=label, type="text", values=tuple(t.name for t in tables)), *columns),
        rows=sum(table.rows for table in tables),
        totals=sum(table.totals for table in tables),
        first_rows=tuple(
            (
                first.name,
                *(row[at] if at is not None and row[at:] else "" for at in parts[0].columns),
            )
            for row in first.first_rows
        ),
        doubt=next((f"{table.name}: {table.doubt}" for table in tables if table.doubt), ""),
        parts=tuple(parts),
    )


def _column(same: Sequence[Column]) -> Column:
    """One that is empty in some sheet is text there."""
    kind = next((column.type for column in same if column.type != "text"), "text")
    values = tuple(dict.fromkeys(chain.from_iterable(column.values for column in same)))
    return Column(
        name=same[0].name,
        type=kind,
        units=tuple(dict.fromkeys(chain.from_iterable(column.units for column in same))),
        values=values[:LISTED_VALUES],
        has_more_values=bool(values[LISTED_VALUES:]) or any(c.has_more_values for c in same),
        doubt=next(filter(None, (column.doubt for column in same)), ""),
    )
