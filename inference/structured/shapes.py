"""Reads a tool's schema for the notations that are not JSON.

They can say only the usual things: types, choices, lengths, lists and objects. A value with any
other rule is written as JSON in their midst, so llguidance still enforces all of the schema.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from inference.structured.lark import Rules, json_value, without
from inference.structured.schemas import Schema

ANYTHING: Schema = {}

_BY_TYPE = {
    "string": {"minLength", "maxLength", "pattern", "format"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
    "array": {"items", "minItems", "maxItems", "prefixItems", "additionalItems", "uniqueItems"}
    | {"contains", "minContains", "maxContains", "unevaluatedItems"},
    "object": {"properties", "required", "additionalProperties", "patternProperties"}
    | {"minProperties", "maxProperties", "propertyNames", "unevaluatedProperties"}
    | {"dependencies", "dependentRequired", "dependentSchemas"},
}
_OF_ANY_TYPE = {"enum", "const", "$ref", "$dynamicRef", "$recursiveRef"}
_OF_ANY_TYPE |= {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
_KEYWORDS = {"type"}.union(_OF_ANY_TYPE, *_BY_TYPE.values())
_TYPES = ["string", "number", "boolean", "null", "array", "object"]
_DEFINITIONS = ("$defs", "definitions")
_DEFINED = re.compile(r"#/(\$defs|definitions)/([^/~%]+)")
_REFERENCE = re.compile(r'"\$ref": "([^"]*)"')
_MOST_ALTERNATIVES = 256
_LONGEST_RAW_MINIMUM = 500  # llguidance runs out of fuel on far longer ones, but not in JSON


class OnlyJsonError(Exception):
    """The arguments cannot be taken apart, and are written as one JSON object."""


@dataclass(frozen=True)
class Members:
    listed: dict[str, Any]
    required: frozenset[str]
    others: Any  # the schema of keys that are not listed, or False


class Shapes:
    def __init__(self, root: Schema) -> None:
        self.root = root
        self._text = json.dumps(root)

    def arguments(self) -> Members:
        """The members of the whole object."""
        if not all(map(_DEFINED.fullmatch, _REFERENCE.findall(self._text))):
            raise OnlyJsonError
        if (found := members(self.root)) is None:
            raise OnlyJsonError
        return found

    def check_size(self, written: int) -> None:
        """Each value that is JSON repeats the definitions, which could square a schema's size."""
        if written > 16 * len(self._text) + 20_000:
            raise OnlyJsonError

    def as_json(self, schema: Any) -> str:
        schema = schema if isinstance(schema, dict) else {"allOf": [schema]}
        if "$ref" in json.dumps(schema):
            schema = {**schema, **{key: self.root[key] for key in _DEFINITIONS if key in self.root}}
        return json_value(schema)

    def alternatives(self, schema: Any) -> list[Schema]:
        """Schemas that together allow the same values, each of one type where that is possible."""
        found: list[Schema] = []
        pending = [schema]
        for _ in range(_MOST_ALTERNATIVES):
            if not pending:
                return found
            each = pending.pop()
            if (parts := self._parts(each)) is not None:
                pending += reversed(parts)
            else:
                found.append(each if isinstance(each, dict) else {"allOf": [each]})
        return [{"allOf": [schema]}]

    def _parts(self, schema: Any) -> list[Any] | None:
        if schema is True:
            return [ANYTHING]
        if not isinstance(schema, dict):
            return None
        used, types = keywords(schema), schema.get("type", _TYPES)
        if used == {"$ref"}:
            return self._target(schema["$ref"])
        if used == {"anyOf"} and isinstance(schema["anyOf"], list):
            return schema["anyOf"] or None
        if used - {"type"} == {"const"} and isinstance(schema["const"], str):
            return [{"type": types, "enum": [schema["const"]]}]
        if not (isinstance(types, list) and types and all(isinstance(t, str) for t in types)):
            return None
        if used - {"type"} == {"enum"}:
            return _choices(schema["enum"], types)
        return None if used & _OF_ANY_TYPE else [_narrowed(schema, each) for each in types]

    def _target(self, reference: Any) -> list[Any] | None:
        match = _DEFINED.fullmatch(reference) if isinstance(reference, str) else None
        if match and isinstance(defined := self.root.get(match[1]), dict) and match[2] in defined:
            return [defined[match[2]]]
        return None


def keywords(schema: Schema) -> set[str]:
    """Those that restrict a value."""
    return _KEYWORDS & schema.keys()


def plain_type(schema: Schema) -> str | None:
    """The type, if the schema asks for nothing else."""
    is_plain = keywords(schema) == {"type"} and isinstance(schema["type"], str)
    return schema["type"] if is_plain else None


def members(schema: Schema) -> Members | None:
    """An object that lists its keys gets no others, unless it asks for them."""
    listed, required = schema.get("properties", {}), schema.get("required", [])
    if not (
        schema.get("type") == "object"
        and keywords(schema) <= {"type", "properties", "required", "additionalProperties"}
        and isinstance(listed, dict)
        and isinstance(required, list)
        and all(isinstance(key, str) and key in listed for key in required)
        and False not in listed.values()
    ):
        return None
    return Members(listed, frozenset(required), schema.get("additionalProperties", not listed))


def bounds(schema: Schema, least: str, most: str) -> tuple[int, int | None] | None:
    """None if they are not counts."""
    low, high = schema.get(least, 0), schema.get(most)
    are_counts = all(type(n) is int and 0 <= n < 2**31 for n in (low, 0 if high is None else high))
    return (low, high) if are_counts and (high is None or low <= high) else None


def is_raw_string(schema: Schema, end: str) -> bool:
    """Whether it is a string that can be written without escapes, up to `end`."""
    if schema.get("type") != "string":
        return False
    if keywords(schema) == {"type", "enum"}:
        choices = schema["enum"]
        is_list = isinstance(choices, list) and bool(choices)
        return is_list and all(isinstance(each, str) and end not in each for each in choices)
    if not keywords(schema) <= {"type", "minLength", "maxLength"}:
        return False
    lengths = bounds(schema, "minLength", "maxLength")
    return lengths is not None and lengths[0] <= _LONGEST_RAW_MINIMUM


def raw_string(schema: Schema, end: str, rules: Rules) -> str:
    """The terminal for such a string, without its end. It may match nothing."""
    if "enum" in schema:
        return rules.terminal(" | ".join(map(json.dumps, schema["enum"])))
    low, high = schema.get("minLength", 0), schema.get("maxLength")
    return rules.terminal(f"/(?s:.{{{low},{'' if high is None else high}}})/ & {without(end)}")


def _choices(values: Any, types: list[str]) -> list[Any] | None:
    if not isinstance(values, list) or not all(v is None or isinstance(v, str) for v in values):
        return None
    strings = [value for value in values if value is not None and "string" in types]
    parts: list[Any] = [{"type": "string", "enum": strings}] if strings else []
    return parts + [{"type": "null"}] * (None in values and "null" in types) or None


def _narrowed(schema: Schema, kind: str) -> Schema:
    own = _BY_TYPE.get("number" if kind == "integer" else kind, set())
    return {"type": kind, **{key: value for key, value in schema.items() if key in own}}
