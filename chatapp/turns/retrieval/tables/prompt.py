"""What the model is shown of tables, and the schema that its query must fit."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from chatapp.knowledge import sources
from chatapp.knowledge.models import Source
from chatapp.turns.retrieval.tables.candidates import Candidate
from inference.protocol import JsonSchema, ResponseFormat
from retrieval.reading.blocks import join_cells
from retrieval.tables.querying import language
from retrieval.tables.schema import Column, Table
from retrieval.terms import terms

NO_TABLE = "none"

_MOST_COLUMNS = 40
_FIRST_ROWS = 3
_ALL_VALUES, _SOME_VALUES = 12, 3
_LONGEST_CELL = 40
_LONGEST_NAME = 45
# Without it, a small model lists the rows instead of adding them one time in four.
_GOAL = {"goal": {"type": "string", "maxLength": 200}}

_RULES = """\
You turn a user's last message into an SQL query of their table, as JSON. Do not answer it.
First say in "goal" what is to be worked out, in English and clear without the chat.
A total is SUM, a mean is AVG, and a number of rows is COUNT(*).
Spell values as the table does. Filter only on what the user asks for.
If no query can answer the message, write {"table": "none"}.

Examples, for a table "trips" of one row a trip, with Day, Driver, City, Van, Km, Riders, Fare, \
Tip share (such as 0.12):"""
_EXAMPLES: list[tuple[str, str, list[str], list[str], str, int]] = [
    (
        "What were the fares in 2021?",
        "the total of Fare in 2021",
        ["SUM(Fare)"],
        ["YEAR(Day) = 2021"],
        "",
        0,
    ),
    (
        "Wie viele Fahrten gab es im März 2022 in Rom?",
        "the number of rows in March 2022 in Rome",
        ["COUNT(*)"],
        ["Day = '2022-03'", "City = 'Rome'"],
        "",
        0,
    ),
    (
        "Who is our best driver?",
        "the Driver with the highest total of Fare",
        ["Driver", "SUM(Fare)"],
        [],
        "SUM(Fare) DESC",
        1,
    ),
    (
        "It is Ito. How many people did she carry?",
        "the total of Riders for Ito",
        ["SUM(Riders)"],
        ["Driver = 'Ito'"],
        "",
        0,
    ),
    (
        "And only in Oslo?",
        "the total of Riders for Ito in Oslo",
        ["SUM(Riders)"],
        ["Driver = 'Ito'", "City = 'Oslo'"],
        "",
        0,
    ),
    (
        "Who drove the 3 shortest trips?",
        "the 3 rows with the lowest Km",
        ["Driver", "Km"],
        [],
        "Km ASC",
        3,
    ),
    ("Thanks! Can you translate the file?", "", [], [], "", 0),
    (
        "¿Cuál es la distancia media de las Ford?",
        "the mean of Km where Van has Ford in it",
        ["AVG(Km)"],
        ["Van LIKE '%Ford%'"],
        "",
        0,
    ),
    (
        "How many trips got a tip of over 15%?",
        "the number of rows with Tip share over 0.15",
        ["COUNT(*)"],
        ["Tip share > 0.15"],
        "",
        0,
    ),
    (
        "哪个城市的行程最多？",
        "the City with the most rows",
        ["City", "COUNT(*)"],
        [],
        "COUNT(*) DESC",
        1,
    ),
    (
        "How many different vans are there?",
        "the number of distinct Van",
        ["COUNT(DISTINCT Van)"],
        [],
        "",
        0,
    ),
    (
        "What did Ito's trip on 5 May 2022 cost?",
        "the Fare in the row of Ito on 2022-05-05",
        ["Fare"],
        ["Driver = 'Ito'", "Day = '2022-05-05'"],
        "",
        0,
    ),
    ("What is this about? Who wrote it?", "", [], [], "", 0),
    ("Distance per month", "the total of Km for each month", ["MONTH(Day)", "SUM(Km)"], [], "", 0),
]


def _example(
    message: str, goal: str, select: list[str], where: list[str], order: str, limit: int
) -> str:
    filled: dict[str, Any] = {"table": "trips", "goal": goal, "select": select, "where": where}
    filled |= {"order_by": order, "limit": limit} if order else {}
    return f"{message}\n{json.dumps(filled if goal else {'table': NO_TABLE}, ensure_ascii=False)}"


INSTRUCTION = "\n".join([_RULES, *(_example(*each) for each in _EXAMPLES)])


def named(candidates: Sequence[Candidate]) -> dict[str, Candidate]:
    found: dict[str, Candidate] = {}
    for each in candidates:
        name = title(each)
        found[f"{name} ({len(found) + 1})" if name in (*found, NO_TABLE) else name] = each
    return found


def title(candidate: Candidate) -> str:
    file, table = candidate.file.name[-_LONGEST_NAME:], candidate.table.name[:_LONGEST_NAME]
    return sources.label(f"{file}: {table}" if table else file)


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
        shape(name, _GOAL | language.fields(table, shown), "goal", "select", "where")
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
