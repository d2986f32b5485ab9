"""Writes the grammars of JSON replies and tool calls, in llguidance's dialect of Lark."""

import json
from collections.abc import Mapping

from inference.structured.call_syntax import CallSyntax
from inference.structured.schemas import Schema
from inference.text.markers import any_of
from inference.text.tokenizer import Tokenizer

MAX_CALLS = 16
"""In one reply. A small model that may always add a call can go on until the context ends."""

# One way to space JSON leaves a model no white space to get lost in, and makes everything from
# one value to the next forced. It also replaces a schema's own options, which could loosen it.
_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_COMBINERS = {"$ref", "allOf", "anyOf", "oneOf", "patternProperties", "minProperties"}
_ANY_TEXT = "/(?s:.*)/"


def json_grammar(schema: Schema) -> str:
    return f"start: {_json(schema)}"


def arguments_schema(parameters: Schema | None) -> Schema:
    """A tool's parameters, closed to keys that it does not list unless it says otherwise."""
    schema = {"type": "object", **(parameters or {"properties": {}})}
    listed, required = schema.get("properties"), schema.get("required", [])
    if (
        isinstance(listed, dict)
        and isinstance(required, list)
        and all(isinstance(key, str) and key in listed for key in required)
        and not _COMBINERS & schema.keys()
    ):
        schema.setdefault("additionalProperties", False)
    return schema


class CallGrammars:
    """The grammars of replies that may, must or must not hold calls in one syntax."""

    def __init__(self, syntax: CallSyntax, tokenizer: Tokenizer) -> None:
        self._syntax = syntax
        self._added = {added.content: token for token, added in tokenizer.added.items()}
        self._markers = any_of(self._added)
        written = syntax.write([("", ""), ("", "")])
        self.marker_tokens = frozenset(self._added[m] for m in self._markers.findall(written))

    def required(self, tools: Mapping[str, Schema], *, parallel: bool) -> str:
        return f"start: {self._text(self._syntax.start)} calls\n{self._calls(tools, parallel)}"

    def or_json(self, tools: Mapping[str, Schema], schema: Schema, *, parallel: bool) -> str:
        start = f"start: {_json(schema)} | {self._text(self._syntax.start)} calls"
        return f"{start}\n{self._calls(tools, parallel)}"

    def or_text(self, tools: Mapping[str, Schema], *, parallel: bool) -> str:
        tag, start = self._syntax.tag, self._syntax.start
        if tag is None:
            rules = [f"start: TEXT? | {self._text(start)} calls", self._text_without_calls()]
        else:
            # A tag that has a token of its own can still be spelled out, and means the same.
            as_token = f" | TEXT? {self._text(tag)}" if tag in self._added else ""
            rules = [
                f"start: TEXT? | tagged {self._text(start.removeprefix(tag))} calls",
                f"tagged: spelled{as_token}",
                f"spelled[lazy]: {_ANY_TEXT} {json.dumps(tag)}",
                self._text_without_calls(),
            ]
        return "\n".join([*rules, self._calls(tools, parallel)])

    def forbidden(self) -> str:
        return f"start: TEXT?\n{self._text_without_calls()}"

    def _text_without_calls(self) -> str:
        tag = self._syntax.tag
        opening = f"{_ANY_TEXT} {json.dumps(tag)}" if tag else json.dumps(self._syntax.start)
        return f"TEXT: /(?s:.+)/ & ~({opening} {_ANY_TEXT})"

    def _calls(self, tools: Mapping[str, Schema], parallel: bool) -> str:
        syntax, more = self._syntax, ""
        if parallel and syntax.separator is not None:
            more = f"({self._text(syntax.separator)} call){{0,{MAX_CALLS - 1}}}"
        rules = [
            f"calls: call {more} {self._text(syntax.end)}",
            "call: " + " | ".join(f"call_{index}" for index in range(len(tools))),
        ]
        for index, (name, schema) in enumerate(tools.items()):
            rules.append(f"call_{index}: {self._text(name + syntax.middle)} {_json(schema)}")
        return "\n".join(rules)

    def _text(self, text: str) -> str:
        """Fixed text, with its markers as the tokens that the model knows them by."""
        parts, position = [], 0
        for marker in self._markers.finditer(text):
            if self._added[marker[0]] in self.marker_tokens:
                parts += [
                    _literal(text[position : marker.start()]),
                    f"<[{self._added[marker[0]]}]>",
                ]
                position = marker.end()
        return " ".join([*parts, _literal(text[position:])])


def _literal(text: str) -> str:
    return json.dumps(text) if text else ""


def _json(schema: Schema) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _OPTIONS})}"
