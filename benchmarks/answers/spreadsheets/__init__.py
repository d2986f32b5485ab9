"""Questions on public spreadsheets. pandas and SQLite, not Hearth, work out the right answers."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.answers import grading
from benchmarks.answers.cases import Case, Reply

TASK = "spreadsheets"

_DATES = ("date", "Order Date")
_NEAR = Decimal("0.0005")  # as a share: 5,076.02 may be given as 5,076, but not as 5,100


def cases(data: Path) -> Iterator[Case]:
    """Every other file is attached, and the rest are in a knowledge base."""
    for part in ("tuning", "held-out"):
        lines = Path(__file__).with_name(f"{part}.tsv").read_text("utf-8").splitlines()[1:]
        rows = [line.split("\t") for line in lines]
        shelved = list(dict.fromkeys(row[0] for row in rows))[1::2]
        for source, kind, language, messages, sql in rows:
            path, (*earlier, message) = data / source, messages.split(" >> ")
            files = {path.name: path.read_bytes()}
            attached, shelf = ({}, files) if source in shelved else (files, {})
            is_right = partial(_gives, answers(path, sql))
            named = f"{TASK}: {kind}", messages, language, message
            yield Case(*named, is_right, attached, shelf, part=part, earlier=earlier)


def answers(path: Path, sql: str) -> list[Any]:
    with closing(sqlite3.connect(":memory:")) as database:
        _frame(path).to_sql("t", database, index=False)
        return [value for (value,) in database.execute(sql)]


@cache
def _frame(path: Path) -> pd.DataFrame:
    if path.suffix == ".xlsx":
        return pd.concat(pd.read_excel(path, sheet_name=None)).astype({"Time": str})
    frame = pd.read_csv(path, sep="\t", decimal=",") if path.suffix == ".tsv" else pd.read_csv(path)
    dates = [name for name in _DATES if name in frame]
    return frame.assign(**{name: pd.to_datetime(frame[name], format="mixed") for name in dates})


def _gives(expected: Sequence[Any], reply: Reply) -> bool:
    return all(
        grading.says(reply.text, [value]) if isinstance(value, str) else _has(reply.text, value)
        for value in expected
    )


def _has(text: str, value: float) -> bool:
    """A whole number exactly; any other to the places that the reply gives, if that is near."""
    wanted = abs(Decimal(f"{value:.12g}"))
    if wanted == wanted.to_integral_value():
        return wanted in grading.numbers(text)
    return any(
        abs(number - wanted) <= Decimal("0.5").scaleb(places := int(number.as_tuple().exponent))
        and (places < 0 or abs(number - wanted) <= wanted * _NEAR)
        for number in grading.numbers(text)
    )
