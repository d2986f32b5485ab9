"""A call's arguments as Qwen3.5 writes them: `<parameter=KEY>`, the value, and `</parameter>`.

A string has no quotes, so only the schema tells 7 from "7".
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from inference.structured.json_arguments import JsonReader
from inference.structured.lark import Rules, literal
from inference.structured.schemas import Schema
from inference.structured.shapes import (
    OnlyJsonError,
    Shapes,
    is_raw_string,
    plain_type,
    raw_string,
)
from inference.text.stops import StopFinder

_OPEN = re.compile(r"<parameter=([^>\n]+)>\n")
_CLOSE = "\n</parameter>"
_PYTHON = {"True": "true", "False": "false", "None": "null"}  # the template prints these
_SPELLINGS = {"boolean": ["true", "false", "True", "False"], "null": ["null", "None"]}
_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def write_xml(key: str, value: str) -> str:
    return f"<parameter={key}>\n{value}{_CLOSE}\n"


@dataclass(frozen=True)
class _Value:
    strings: list[Schema]  # those that it may be, unquoted. With none, it is JSON
    types: set[str]  # the other types, of which it may be any value

    @classmethod
    def of(cls, shapes: Shapes, schema: Any) -> "_Value":
        alternatives = shapes.alternatives(schema)
        strings = [each for each in alternatives if is_raw_string(each, _CLOSE)]
        types = {plain_type(each) for each in alternatives if each not in strings}
        is_any_text = any(map(plain_type, strings))
        is_clear = None not in types and (is_any_text or types <= {"null"})
        return cls(strings if is_clear else [], {each for each in types if each})

    def to_json(self, text: str) -> str:
        written = _PYTHON.get(text, text)
        if not self.strings:
            return written
        try:
            kind = _TYPES.get(type(value := from_json(written, allow_inf_nan=False)))
        except ValueError:
            return _quoted(text)
        kinds = {"null"} if value is None else {kind, "number" if kind == "integer" else kind}
        return written if kinds & self.types else _quoted(text)


def xml_grammar(shapes: Shapes, rules: Rules) -> str:
    members, size, close = shapes.arguments(), rules.size, literal(f"{_CLOSE}\n")

    def value(schema: Any) -> str:
        form = _Value.of(shapes, schema)
        # A string and its end are one terminal, or the string would take in part of the end.
        ways = [rules.terminal(f"{raw_string(s, _CLOSE, rules)} {close}") for s in form.strings]
        ways = ways or [f"{rules.rule(shapes.as_json(schema))} {close}"]
        words = [word for kind in sorted(form.types) for word in _SPELLINGS.get(kind, ())]
        ways += [literal(f"{w}{_CLOSE}\n") for w in words if form.strings or w in _PYTHON]
        shapes.check_size(rules.size - size)
        return rules.rule(" | ".join(ways))

    openings = {key: f"<parameter={key}>\n" for key in members.listed}
    if not all(map(_OPEN.fullmatch, openings.values())):
        raise OnlyJsonError
    parts = [
        f"({literal(openings[key])} {value(schema)}){'' if key in members.required else '?'}"
        for key, schema in members.listed.items()
    ]
    if members.others is not False:
        unlisted = "".join(f" & ~{literal(opening)}" for opening in openings.values())
        opening = rules.terminal(rf"/<parameter=[^>\n]+>\n/{unlisted}")
        parts.append(f"({opening} {value(members.others)})*")
    return " ".join(parts)


class XmlReader:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._shapes = schema, Shapes(schema)
        self._unread = ""
        self._count = 0
        self._value: _Value | None = None
        self._end, self._text = StopFinder([_CLOSE]), ""
        self._json: JsonReader | None = None

    def feed(self, text: str) -> tuple[str, str | None]:
        if self._json:
            return self._json.feed(text)
        self._unread += text
        written = ""
        while self._unread:
            if self._value:
                written += self._read_value(self._value)
                continue
            self._unread = self._unread.lstrip("\n")
            if opening := _OPEN.match(self._unread):
                written += self._open(opening[1])
                self._unread = self._unread[opening.end() :]
            elif self._unread.startswith("</"):
                return written + ("}" if self._count else "{}"), self._unread
            elif self._unread.startswith("{") and not self._count:
                self._json = JsonReader()
                return self._json.feed(self._unread)
            else:
                break
        return written, None

    def _open(self, key: str) -> str:
        others = self._schema.get("additionalProperties", True)
        value = _Value.of(self._shapes, self._schema.get("properties", {}).get(key, others))
        self._value, self._end, self._text = value, StopFinder([_CLOSE]), ""
        self._count += 1
        quote = '"' if _streams(value) else ""
        return f"{'{' if self._count == 1 else ', '}{_quoted(key)}: {quote}"

    def _read_value(self, value: _Value) -> str:
        text, self._unread = self._end.feed(self._unread), ""
        if self._end.found:
            self._value, self._unread = None, self._end.held.removeprefix(_CLOSE)
        if _streams(value):
            return _quoted(text)[1 : None if self._end.found else -1]
        self._text += text
        return value.to_json(self._text) if self._end.found else ""


def _streams(value: _Value) -> bool:
    """What can only be a string is passed on as it comes."""
    return bool(value.strings) and not value.types


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
