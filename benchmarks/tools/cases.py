"""Cases from the Berkeley Function Calling Leaderboard, and whether a call is the right one."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inference.protocol import Function

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
_OPTIONAL = ""  # among a parameter's accepted values


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    function: Function
    accepted: dict[str, list[Any]] | None  # values by parameter; None if no call is right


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


def is_right(arguments: str, accepted: dict[str, list[Any]]) -> bool:
    try:
        return _matches(json.loads(arguments), accepted)
    except ValueError:  # cut off at the limit
        return False


def _matches(value: Any, accepted: Any) -> bool:
    if isinstance(accepted, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= accepted.keys()
            and all(
                any(_matches(value[key], one) for one in options)
                if key in value
                else _OPTIONAL in options
                for key, options in accepted.items()
            )
        )
    if isinstance(accepted, list):
        same_length = isinstance(value, list) and len(value) == len(accepted)
        return same_length and all(map(_matches, value, accepted))
    if isinstance(accepted, str) and isinstance(value, str):
        return _bare(value) == _bare(accepted)
    return bool(value == accepted)


def _bare(text: str) -> str:
    return re.sub(r"[ ,./_*^-]", "", text).lower()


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
