"""What the model is shown of tables, and the schema that its query must fit."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from chatapp.knowledge import sources
from chatapp.knowledge.models import Source
from chatapp.turns.retrieval.tables.candidates import Candidate
from inference.protocol import JsonSchema, ResponseFormat
from retrieval.reading.blocks import join_cells
from retrieval.tables.querying import language, mentions
from retrieval.tables.schema import Column, Table
from retrieval.terms import terms

NO_TABLE = "none"
ANSWER = "answer"  # Whatever else a message wants is the work of a tool.

_MOST_COLUMNS = 40
_FIRST_ROWS = 3
_ALL_VALUES, _SOME_VALUES = 12, 3
_LONGEST_CELL = 40
_LONGEST_NAME = 45
# Without a goal, a small model lists rows instead of adding them one time in four.
_OPENING = {
    "language": {"type": "string", "maxLength": 40},
    "wants": {"enum": [ANSWER, "chart", "file"]},
    "goal": {"type": "string", "maxLength": 200},
}

_RULES = """\
You turn a user's last message into an SQL query of their table, as JSON. Do not answer it.
Name the message's language, and whether it wants an answer, a chart or a file.
Say in "goal" what is to be worked out, \
in English and clear without the chat.
A total is SUM, a mean is AVG, and a number of rows is COUNT(*).
Spell values as the table does. Filter only on what the user asks for.
If no query can answer the message, write {"table": "none"}.

Examples, for a table "trips" of one row a trip, with Day, Driver, City, Van, Km, Riders, Fare, \
Tip share (such as 0.12):"""
_EXAMPLES = Path(__file__).with_name("examples.txt").read_text("utf-8").splitlines()


def _example(message: str, tongue: str = "", goal: str = "", clauses: str = "") -> str:
    filled = {"table": "trips", "language": tongue, "wants": ANSWER, "goal": goal}
    answer = filled | json.loads(clauses) if clauses else {"table": NO_TABLE}
    return f"{message}\n{json.dumps(answer, ensure_ascii=False)}"


INSTRUCTION = "\n".join([_RULES, *(_example(*each.split(" | ")) for each in _EXAMPLES)])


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


def mentioned(path: Path, table: Table, message: str) -> list[str]:
    """As conditions. Words within cells are sought only if the message names no whole cell."""
    names = language.names(table)
    if whole := mentions.find(path, table, message):
        return [f"{names[index]} = '{text}'" for index, text in whole]
    return [f"{names[i]} LIKE '%{word}%'" for i, word in mentions.find_within(path, table, message)]


def as_answer(name: str, filled: Mapping[str, Any]) -> str:
    return json.dumps({**filled, "table": name}, ensure_ascii=False)


def response_format(tables: Mapping[str, tuple[Table, Sequence[int]]]) -> ResponseFormat:
    def shape(name: str, fields: Mapping[str, Any], *required: str) -> dict[str, Any]:
        properties = {"table": {"const": name}, **fields}
        closed = {"required": ["table", *required], "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    shapes = [
        shape(name, _OPENING | language.fields(table, shown), *_OPENING, "select", "where")
        for name, (table, shown) in tables.items()
    ]
    either = {"type": "object", "anyOf": [*shapes, shape(NO_TABLE, {})]}
    return ResponseFormat(type="json_schema", json_schema=JsonSchema(name="query", schema_=either))


def _kind(column: Column) -> str:
    if column.type != "text":
        units = ", ".join(filter(None, column.units[:_ALL_VALUES]))
        return f"{column.type} ({units})" if units else column.type
    if len(column.values) == 1:  # A model that is told the value filters by it.
        return "text"
    is_whole = len(column.values) <= _ALL_VALUES and not column.has_more_values
    values = column.values if is_whole else column.values[:_SOME_VALUES]
    listed = ", ".join(f"'{value[:_LONGEST_CELL]}'" for value in values)
    return f"one of {listed}" if is_whole and values else "text"
