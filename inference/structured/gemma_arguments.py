"""A call's arguments as Gemma 4 writes them: JSON with bare, sorted keys and marked strings."""

import json
import re
from typing import Any

from inference.structured.lark import Rules, literal
from inference.structured.schemas import Schema
from inference.structured.shapes import (
    Members,
    OnlyJsonError,
    Shapes,
    bounds,
    is_raw_string,
    keywords,
    members,
    raw_string,
)
from inference.text.stops import StopFinder

QUOTE = '<|"|>'
_KEY = r'[^\s:,{}\[\]"<][^:,{}\[\]"<\n]*'


def gemma_grammar(shapes: Shapes, rules: Rules) -> str:
    return _Writer(shapes, rules).write()


class _Writer:
    def __init__(self, shapes: Shapes, rules: Rules) -> None:
        self._shapes, self._rules = shapes, rules
        self._names: dict[int, str] = {}  # by the schema's identity, since it may hold itself
        self._pending: list[Any] = []

    def write(self) -> str:
        size, whole = self._rules.size, self._object(self._shapes.arguments())
        if whole is None:
            raise OnlyJsonError
        try:
            while self._pending:
                self._shapes.check_size(self._rules.size - size)
                ways = map(self._of_one_type, self._shapes.alternatives(self._pending[0]))
                self._rules.define(self._names[id(self._pending[0])], " | ".join(ways))
                self._pending.pop(0)
        finally:
            for schema in self._pending:  # unused now, but other rules have named them
                self._rules.define(self._names[id(schema)], '"null"')
        return whole

    def _value(self, schema: Any) -> str:
        if id(schema) not in self._names:
            self._names[id(schema)] = self._rules.name()
            self._pending.append(schema)
        return self._names[id(schema)]

    def _of_one_type(self, schema: Schema) -> str:
        rules, written = self._rules, None
        if is_raw_string(schema, QUOTE):
            written = self._string(schema)
        elif schema.get("type") == "array":
            written = self._array(schema)
        elif found := members(schema):
            written = self._object(found)
        return written or rules.rule(self._shapes.as_json(schema))

    def _string(self, schema: Schema) -> str:
        quote, text = self._rules.text(QUOTE), raw_string(schema, QUOTE, self._rules)
        return f"{quote} {text} {quote}"

    def _array(self, schema: Schema) -> str | None:
        counts, items = bounds(schema, "minItems", "maxItems"), schema.get("items", True)
        is_plain = keywords(schema) <= {"type", "items", "minItems", "maxItems"}
        if not (is_plain and counts and counts[1] != 0 and (items is True or type(items) is dict)):
            return None
        (least, most), item = counts, self._value(items)
        more = f'("," {item}){{{max(least - 1, 0)},{"" if most is None else most - 1}}}'
        return f'"[" ({item} {"" if most == 1 else more}){"" if least else "?"} "]"'

    def _object(self, found: Members) -> str | None:
        if not all(re.fullmatch(_KEY, key) for key in found.listed):
            return None
        # From the last member to the first: what may follow a comma, or the opening brace.
        rules, rest, is_needed = self._rules, None, False
        if found.others is not False:
            unlisted = "".join(f" & ~{literal(f'{key}:')}" for key in found.listed)
            other = f"{rules.terminal(f'/{_KEY}:/{unlisted}')} {self._value(found.others)}"
            rest = rules.rule(f'{other} ("," {other})*')
        for key in sorted(found.listed, key=str.lower, reverse=True):
            member = f"{literal(f'{key}:')} {self._value(found.listed[key])}"
            if rest:
                member += f' ("," {rest}){"" if is_needed else "?"}'
                member += "" if key in found.required else f" | {rest}"
            rest, is_needed = rules.rule(member), is_needed or key in found.required
        inside = f"{rest}{'' if is_needed else '?'}" if rest else ""
        return f'"{{" {inside} "}}"'


class GemmaReader:
    """It also reads plain JSON, at any depth."""

    def __init__(self) -> None:
        self._unread = ""
        self._open: list[str] = []
        self._expects_key = False
        self._string: StopFinder | None = None
        self._in_json_string = self._escaped = False

    def feed(self, text: str) -> tuple[str, str | None]:
        self._unread += text
        written = ""
        while self._unread and (piece := self._read()) is not None:
            written += piece
            if not self._open:
                return written, self._unread
        return written, None

    def _read(self) -> str | None:
        """None if that takes more text."""
        unread = self._unread
        if string := self._string:
            text, self._unread = json.dumps(string.feed(unread), ensure_ascii=False), ""
            if not string.found:
                return text[1:-1]
            self._string, self._unread = None, string.held.removeprefix(QUOTE)
            return text[1:]
        if not self._in_json_string:
            if unread.startswith(QUOTE):
                self._string, self._unread = StopFinder([QUOTE]), unread.removeprefix(QUOTE)
                return '"'
            if QUOTE.startswith(unread):
                return None
            if self._expects_key and unread[0] not in '"} ':
                key, colon, rest = unread.partition(":")
                if not colon:
                    return None
                self._unread, self._expects_key = rest, False
                return f"{json.dumps(key, ensure_ascii=False)}: "
        self._unread = unread[1:]
        return self._read_character(unread[0])

    def _read_character(self, character: str) -> str:
        if self._escaped:
            self._escaped = False
        elif character == '"':
            self._in_json_string, self._expects_key = not self._in_json_string, False
        elif self._in_json_string:
            self._escaped = character == "\\"
        elif character == " ":
            return ""
        else:
            if character in "{[":
                self._open.append(character)
            elif character in "}]":
                del self._open[-1:]
            self._expects_key = character in "{," and self._open[-1:] == ["{"]
            return f"{character} " if character in ",:" else character
        return character
