"""What the model is shown of tables, and the schema that its query must fit."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from chatapp.knowledge import sources
from chatapp.knowledge.models import Source
from chatapp.turns.retrieval.tables.candidates import Candidate
from inference.protocol import JsonSchema, ResponseFormat
from retrieval.reading.blocks import join_cells
from retrieval.tables import language
from retrieval.tables.schema import Column, Table
from retrieval.terms import terms

NO_TABLE = "none"

_MOST_COLUMNS = 40
_FIRST_ROWS = 3
_ALL_VALUES, _SOME_VALUES = 12, 3
_LONGEST_CELL = 40

INSTRUCTION = """\
You turn a user's last message into a query of their table. Do not answer it. Write JSON.
Spell columns and values as the table does. Filter only on what the user asks for.
If no query can answer the message, write {"table": "none"}.

Examples, for a table "trips" with Day (date), Driver, City, Van, Km, Litres, Fare:
What did we earn in all?
{"table": "trips", "select": ["SUM(Fare)"], "where": []}
Wie viele Fahrten gab es im März 2022 in Rom?
{"table": "trips", "select": ["COUNT(*)"], "where": ["Day = '2022-03'", "City = 'Rome'"]}
Who is our best driver by fares?
{"table": "trips", "select": ["Driver", "SUM(Fare)"], "where": [], \
"order_by": "SUM(Fare) DESC", "limit": 1}
And only in 2021?
{"table": "trips", "select": ["Driver", "SUM(Fare)"], "where": ["Day = '2021'"], \
"order_by": "SUM(Fare) DESC", "limit": 1}
Who drove the 3 shortest trips?
{"table": "trips", "select": ["Driver", "Km"], "where": [], "order_by": "Km ASC", "limit": 3}
Thanks! Can you translate the file?
{"table": "none"}
Average distance by van for trips over 50 km
{"table": "trips", "select": ["Van", "AVG(Km)"], "where": ["Km > 50"]}
哪个城市的行程最多？
{"table": "trips", "select": ["City", "COUNT(*)"], "where": [], \
"order_by": "COUNT(*) DESC", "limit": 1}
How many different vans has Ito driven?
{"table": "trips", "select": ["COUNT(DISTINCT Van)"], "where": ["Driver = 'Ito'"]}
What was the fare of Ito's trip on 5 May 2022?
{"table": "trips", "select": ["Fare"], "where": ["Driver = 'Ito'", "Day = '2022-05-05'"]}
Summarise this. What is the notice period?
{"table": "none"}
Fuel per month
{"table": "trips", "select": ["MONTH(Day)", "SUM(Litres)"], "where": []}"""


def named(candidates: Sequence[Candidate]) -> dict[str, Candidate]:
    found: dict[str, Candidate] = {}
    for each in candidates:
        name = title(each)
        found[f"{name} ({len(found) + 1})" if name in (*found, NO_TABLE) else name] = each
    return found


def title(candidate: Candidate) -> str:
    file, table = sources.label(candidate.file.name), sources.label(candidate.table.name)
    return f"{file}: {table}" if table else file


def shown_columns(table: Table, asked: str) -> list[int]:
    """Of a very wide table, the first and those that the message names."""
    words = set(terms(asked))
    unnamed = [words.isdisjoint(terms(column.name)) for column in table.columns]
    ranked = sorted(range(len(unnamed)), key=lambda index: index > 1 and unnamed[index])
    return sorted(ranked[:_MOST_COLUMNS])


def described(name: str, table: Table, shown: Sequence[int]) -> str:
    names = language.names(table)
    lines = [f"{table.rows} rows. Columns:"]
    lines += [f"- {names[index]}: {_kind(table.columns[index])}" for index in shown]
    lines += ["First rows:", join_cells(names[index] for index in shown)]
    for row in table.first_rows[:_FIRST_ROWS]:
        lines.append(join_cells(row[index][:_LONGEST_CELL] for index in shown if index < len(row)))
    return sources.quoted(Source(title=name, text="\n".join(lines)))


def mentioned(table: Table, cells: Sequence[tuple[int, str]]) -> list[str]:
    names = language.names(table)
    return [f"{names[index]} = '{text}'" for index, text in cells]


def as_answer(name: str, filled: Mapping[str, Any]) -> str:
    return json.dumps({**filled, "table": name}, ensure_ascii=False)


def response_format(tables: Mapping[str, tuple[Table, Sequence[int]]]) -> ResponseFormat:
    def shape(name: str, fields: Mapping[str, Any], *required: str) -> dict[str, Any]:
        properties = {"table": {"const": name}, **fields}
        closed = {"required": ["table", *required], "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    shapes = [
        shape(name, language.fields(table, shown), "select", "where")
        for name, (table, shown) in tables.items()
    ]
    either = {"type": "object", "anyOf": [*shapes, shape(NO_TABLE, {})]}
    return ResponseFormat(type="json_schema", json_schema=JsonSchema(name="query", schema_=either))


def _kind(column: Column) -> str:
    if column.type != "text":
        units = ", ".join(filter(None, column.units[:_ALL_VALUES]))
        return f"{column.type} ({units})" if units else column.type
    is_whole = len(column.values) <= _ALL_VALUES and not column.has_more_values
    values = column.values if is_whole else column.values[:_SOME_VALUES]
    listed = ", ".join(f"'{value[:_LONGEST_CELL]}'" for value in values)
    return f"one of {listed}" if is_whole and values else "text"
