"""From a request's bytes to its validated fields, or to an error that names one."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

Body = TypeVar("Body", bound=BaseModel)
_Path = tuple[str | int, ...]

MAX_CONTAINERS = 50_000  # parsing holds the GIL, and so every stream, for microseconds with each
_SURROGATE = re.compile("[\ud800-\udfff]")


class MalformedError(ValueError):
    def __init__(self, field: str | None, problem: str, status: int = 400) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field
        self.status = status


def check_containers(body: bytes) -> None:
    if _containers(body) > MAX_CONTAINERS and _containers(_outside_strings(body)) > MAX_CONTAINERS:
        problem = f"The request has more than {MAX_CONTAINERS} objects and arrays."
        raise MalformedError(None, problem, 413)


def parse_request(kind: type[Body], body: bytes) -> Body:
    check_containers(body)
    try:
        return kind.model_validate_json(body, strict=True)
    except ValidationError as error:
        raise _explain(error.errors(include_url=False, include_input=False), body) from error


def _explain(faults: list[ErrorDetails], body: bytes) -> MalformedError:
    try:
        data = json.loads(body)
        if faults[0]["type"] == "json_invalid" and (path := next(_surrogates(data, ()), None)):
            return MalformedError(_name(path), "holds half of a surrogate pair, which is not text.")
    except (ValueError, RecursionError):
        data = None
    # A union fails once for each of its members. The one that got furthest was the one meant.
    located = [(_locate(fault, data), fault) for fault in faults]
    path, fault = max(located, key=lambda pair: _progress(*pair))
    if not path:
        return MalformedError(None, f"The body must be a JSON object. {fault['msg']}.")
    return MalformedError(_name(path), f"{fault['msg']}.")


def _progress(path: _Path, fault: ErrorDetails) -> tuple[int, bool]:
    """A list that is too long has got through all of the items that it may have."""
    return len(path) + (fault["type"] == "too_long"), "_type" not in fault["type"]


def _locate(fault: ErrorDetails, data: Any) -> _Path:
    """A fault's place in the body, without the names that pydantic gives to a union's members."""
    path: list[str | int] = []
    for step in fault["loc"]:
        if step in data if isinstance(data, dict) else isinstance(step, int):
            path.append(step)
            data = data[step]
    return (*path, fault["loc"][-1]) if fault["type"] == "missing" else tuple(path)


def _surrogates(data: Any, path: _Path) -> Iterator[_Path]:
    if isinstance(data, str) and _SURROGATE.search(data):
        yield path
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _surrogates(item, (*path, index))
    elif isinstance(data, dict):
        for key, item in data.items():
            yield from _surrogates(key, path)
            yield from _surrogates(item, (*path, key))


def _name(path: _Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in path)
    return "".join(steps).removeprefix(".")


def _containers(text: bytes) -> int:
    return text.count(b"{") + text.count(b"[")


def _outside_strings(body: bytes) -> bytes:
    unescaped = body.replace(rb"\\", b"").replace(rb"\"", b"")
    return b"".join(unescaped.split(b'"')[::2])
