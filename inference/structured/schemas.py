"""Finds what llguidance would accept in a schema and then get wrong, hang on or crash on.

It is native code in our process, so a stack that it overflows takes every stream with it. A `$ref`
can point at any object in a schema, so every object is checked as if it were one.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

Schema = Mapping[str, Any]

MAX_CHARACTERS = 256 << 10
MAX_DEPTH = 1000  # llguidance overflows a stack of 8 MiB at about twice this
MAX_OPTIONAL_PROPERTIES = 400  # each is four items in a row of its parser, which holds 2,000
MAX_PATTERN = 8192
MAX_FORCED = 16384  # characters. It writes out all that are forced, in one call without a limit
_EXACT_INTEGERS = 2**53  # it keeps numbers as doubles

_PATTERN_PART = re.compile(
    r"\{\s*(?P<least>\d+)[\s\d,]*\}|\\[pPuUx]\{\w*\}|\\.|\[(?:\\.|[^\\\]])*\]|.", re.DOTALL
)


def faults(schema: Schema) -> Iterator[str]:
    """Why the schema cannot be enforced. Each reason names a keyword, if one is to blame."""
    if len(json.dumps(schema, ensure_ascii=False)) > MAX_CHARACTERS:
        yield f"it is longer than {MAX_CHARACTERS} characters"
    # A walk through the schema enters each target once, so it goes no deeper than their sum.
    reference_depths: dict[str, int] = {}
    for node, depth in _objects(schema, 1):
        if isinstance(target := node.get("$ref"), str):
            reference_depths[target] = max(depth, reference_depths.get(target, 0))
        yield from _object_faults(node)
        yield from _string_faults(node)
        yield from _number_faults(node)
    if sum(reference_depths.values()) > MAX_DEPTH:
        yield f"its {len(reference_depths)} targets of $ref could nest too deeply"


def _objects(value: Any, depth: int) -> Iterator[tuple[Schema, int]]:
    if isinstance(value, Mapping):
        yield value, depth
        for child in value.values():
            yield from _objects(child, depth + 1)
    elif isinstance(value, list):
        for child in value:
            yield from _objects(child, depth)


def _object_faults(node: Schema) -> Iterator[str]:
    required = set(_strings(node.get("required")))
    if _number(node, "minProperties") > len(required) + 1:
        yield "minProperties above one more than are required could be met by repeating a key"
    if len(set(_strings(node.get("properties"))) - required) > MAX_OPTIONAL_PROPERTIES:
        yield f"more than {MAX_OPTIONAL_PROPERTIES} properties of one object are optional"


def _string_faults(node: Schema) -> Iterator[str]:
    if _number(node, "minLength") > MAX_FORCED:
        yield f"minLength is above {MAX_FORCED}"
    for pattern in _strings([node.get("pattern"), *_strings(node.get("patternProperties"))]):
        if len(pattern) > MAX_PATTERN:
            yield f"a pattern is longer than {MAX_PATTERN} characters"
        elif _written_out(pattern) > MAX_FORCED:
            yield f"a pattern repeats to more than {MAX_FORCED} characters"


def _number_faults(node: Schema) -> Iterator[str]:
    for keyword in ("const", "enum"):
        if _holds_inexact_integer(node.get(keyword)):
            yield f"{keyword} holds an integer beyond 2^53"
    for sign, start, end in ((1, "Minimum", "Maximum"), (-1, "Maximum", "Minimum")):
        exclusive = sign * _number(node, f"exclusive{start}")
        if exclusive > _EXACT_INTEGERS or sign * _number(node, start.lower()) > _EXACT_INTEGERS:
            yield f"the {start.lower()} is beyond 2^53"
        # Its expression for a range within one integer part lets that whole number through.
        ends = (sign * _number(node, keyword) for keyword in (end.lower(), f"exclusive{end}"))
        if exclusive >= 0 and exclusive % 1 == 0 and any(each < exclusive + 1 for each in ends):
            yield f"a whole exclusive{start} needs a range of 1 or more. Use {start.lower()}"


def _written_out(pattern: str) -> float:
    """The length of a pattern with every repetition written out as often as it must be."""
    lengths, last = [0.0], 0.0  # of each open group, and of what a repetition would apply to
    for part in _PATTERN_PART.finditer(pattern):
        if part["least"]:
            repeated = last * max(1.0, float(part["least"]))
            if repeated > MAX_FORCED:
                return repeated
            lengths[-1] += repeated - last
            last = repeated
        elif part[0] == "(":
            lengths.append(0)
        elif part[0] not in "?*+":
            last = lengths.pop() if part[0] == ")" and len(lengths) > 1 else 1
            lengths[-1] += last
    return sum(lengths)


def _holds_inexact_integer(value: Any) -> bool:
    if isinstance(value, Mapping | list):
        children = value.values() if isinstance(value, Mapping) else value
        return any(map(_holds_inexact_integer, children))
    return isinstance(value, int) and abs(value) > _EXACT_INTEGERS


def _number(node: Schema, keyword: str) -> float:
    """NaN, which no comparison holds for, if there is none."""
    value = node.get(keyword)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else math.nan


def _strings(value: Any) -> list[str]:
    """A list's strings, or an object's keys."""
    items = value if isinstance(value, Mapping | list) else ()
    return [item for item in items if isinstance(item, str)]
