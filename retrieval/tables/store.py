"""A file's stored tables: a ZIP of their catalogue, and of one Parquet file for each."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from pydantic import TypeAdapter

from retrieval.tables.schema import Part, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

CATALOGUE = "tables.json"
TABLES = TypeAdapter(list[Table])

_MEMORY = "512MB"


def member(number: int) -> str:
    return f"{number}.parquet"


def catalogue(path: Path) -> list[Table]:
    with zipfile.ZipFile(path) as archive:
        return TABLES.validate_json(archive.read(CATALOGUE))


@contextmanager
def opened(path: Path, table: Table) -> Iterator["DuckDBPyConnection"]:
    """A connection that can reach nothing but the view `t`, whose columns are:

    - `row`, rising: its row in the sheet if that is known, or else its place in the table from 1;
    - `is_total`;
    - `t0`, `t1` and so on: each cell as it is shown, or NULL;
    - `v0` and so on, for a column of numbers or dates: a DECIMAL or a TIMESTAMP, or NULL;
    - `u0` and so on, for a column of numbers: the currency or unit, or ''.
    """
    with _opened(path, table) as (connection, _):
        yield connection


def write_csv(path: Path, table: Table, target: Path) -> None:
    """With plain numbers and ISO dates, for programs."""
    with _opened(path, table) as (connection, folder):
        values = []
        for at, column in enumerate(table.columns):
            value = f"t{at}" if column.type == "text" else f"v{at}"
            if column.type == "date":
                timed = f"SELECT 1 FROM t WHERE {value} <> {value}::DATE LIMIT 1"  # noqa: S608
                value += "" if connection.execute(timed).fetchone() else "::DATE"
            values.append(value)
        extra = [
            (f"nullif(u{at}, '')", f"{column.name} unit")
            for at, column in enumerate(table.columns)
            if len(column.units) > 1 or "%" in column.units
        ]
        # Apart, so that a program which adds a column counts nothing twice.
        for at, column in enumerate(table.columns):
            if table.totals and column.type == "number":
                values[at] = f"CASE WHEN NOT is_total THEN v{at} END"
                extra.append((f"CASE WHEN is_total THEN v{at} END", f"{column.name} in total rows"))
        extra += [("is_total", "is_total")] * bool(table.totals)
        values += [value for value, _ in extra]
        names = unique([column.name for column in table.columns] + [name for _, name in extra])
        selected = ", ".join(
            f"{value} AS {_quoted(name)}" for value, name in zip(values, names, strict=True)
        )
        written = folder / "table.csv"
        connection.execute(f"COPY (SELECT {selected} FROM t) TO {literal(written)} (HEADER)")  # noqa: S608
        shutil.copyfile(written, target)


def unique(names: list[str]) -> list[str]:
    """Numbers the repeats. Case does not tell names apart, in SQL or for a model."""
    taken: dict[str, int] = {}
    result = []
    for name in names:
        free, key = name, name.casefold()
        while free.casefold() in taken:
            taken[key] += 1
            free = f"{name} ({taken[key]})"
        taken[free.casefold()] = 1
        result.append(free)
    return result


def connect(folder: Path) -> "DuckDBPyConnection":
    """It can reach only the files in that folder."""
    import duckdb

    connection = duckdb.connect(
        config={
            "threads": 1,
            "memory_limit": _MEMORY,
            "temp_directory": str(folder / "spill"),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    connection.execute(
        f"SET allowed_directories = [{literal(folder)}]; SET enable_progress_bar = false;"
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


def literal(text: Path | str) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _opened(path: Path, table: Table) -> Iterator[tuple["DuckDBPyConnection", Path]]:
    with (
        tempfile.TemporaryDirectory(prefix="hearth-table-") as scratch,
        # By this the app tells the folder from one that a killed process left.
        FileLock(Path(scratch, ".hearth.lock"), thread_local=False),
        closing(connect(Path(scratch))) as connection,
    ):
        with zipfile.ZipFile(path) as archive:

            def rows(number: int) -> str:
                return f"FROM read_parquet({literal(archive.extract(member(number), scratch))})"

            parts = [f"SELECT {_aligned(table, part)} {rows(part.number)}" for part in table.parts]
            view = " UNION ALL ".join(parts) or rows(table.number)
        connection.execute(f"CREATE VIEW t AS {view}")
        yield connection, Path(scratch)


def _aligned(table: Table, part: Part) -> str:
    """A part's columns under the numbers that they have in the joined table."""
    fields = ["row", "is_total", f"{literal(part.name)} AS t0"]
    for at, column in enumerate(table.columns[1:]):
        own, is_typed = part.columns[at], part.is_typed[at]
        fields.append(f"{'NULL::VARCHAR' if own is None else f't{own}'} AS t{at + 1}")
        if column.type != "text":
            fields.append(f"{f'v{own}' if is_typed else 'NULL'} AS v{at + 1}")
        if column.type == "number":
            fields.append(f"{f'u{own}' if is_typed else literal('')} AS u{at + 1}")
    return ", ".join(fields)
