"""Cases from the Berkeley Function Calling Leaderboard."""

import json
import random
from pathlib import Path
from typing import Any

from chatapp.tools.measure import Case
from inference.protocol import Function

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def sample(folder: Path, name: str, size: int) -> list[Case]:
    """A larger sample begins with the smaller one."""
    answers = {row["id"]: row["ground_truth"][0] for row in _rows(folder / "simple-answers.jsonl")}
    rows = _rows(folder / f"{name}.jsonl")
    random.Random(0).shuffle(rows)
    cases = []
    for row in rows[:size]:
        (function,) = row["function"]
        accepted = answers[row["id"]][function["name"]] if row["id"] in answers else None
        described = Function(**function | {"parameters": _schema(function["parameters"])})
        cases.append(Case(row["id"], row["question"][0][-1]["content"], described, accepted))
    return cases


def _schema(described: dict[str, Any]) -> dict[str, Any]:
    """The data names its types as Python does."""
    schema = {key: value for key, value in described.items() if key != "optional"}
    schema["type"] = _TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        schema["properties"] = {key: _schema(one) for key, one in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _schema(schema["items"])
    return schema


def _rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]
