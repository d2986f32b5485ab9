"""Pieces of a grammar in llguidance's dialect of Lark."""

import json
from collections.abc import Mapping

from inference.structured.schemas import Schema
from inference.text.markers import any_of

ANY_TEXT = "/(?s:.*)/"

# One way to space JSON leaves a model no white space to get lost in, and makes everything from
# one value to the next forced. It also replaces a schema's own options, which could loosen it.
_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def literal(text: str) -> str:
    return json.dumps(text) if text else ""


def json_value(schema: Schema) -> str:
    return f"%json {json.dumps({**schema, 'x-guidance': _OPTIONS})}"


def without(text: str) -> str:
    """To follow `&`: what does not hold the text."""
    return f"~({ANY_TEXT} {literal(text)} {ANY_TEXT})"


class Rules:
    """A grammar as it is being written."""

    def __init__(self, marks: Mapping[str, int]) -> None:
        """`marks` are the tokens that fixed text may name."""
        self._marks = marks
        self._any_mark = any_of(marks)
        self._lines: list[str] = []
        self._names: dict[str, str] = {}
        self._count = 0
        self.size = 0

    def name(self) -> str:
        """For a rule that is used before it is defined."""
        self._count += 1
        return f"rule_{self._count}"

    def define(self, name: str, body: str) -> str:
        self._lines.append(f"{name}: {body}")
        self.size += len(body)
        return name

    def rule(self, body: str) -> str:
        if body not in self._names:
            self._names[body] = self.define(self.name(), body)
        return self._names[body]

    def terminal(self, body: str) -> str:
        if (key := f"terminal {body}") not in self._names:
            self._names[key] = self.define(self.name().upper(), body)
        return self._names[key]

    def text(self, text: str) -> str:
        """Fixed text, with its marks as the tokens that the model knows them by."""
        parts, position = [], 0
        for mark in self._any_mark.finditer(text):
            parts += [literal(text[position : mark.start()]), f"<[{self._marks[mark[0]]}]>"]
            position = mark.end()
        return " ".join([*parts, literal(text[position:])])

    def text_without(self, text: str) -> str:
        return self.terminal(f"/(?s:.+)/ & {without(text)}")

    def text_through(self, mark: str) -> str:
        """Any text, and then the mark. One that has a token can still be spelled out."""
        spelled = self.name()
        self.define(f"{spelled}[lazy]", f"{ANY_TEXT} {literal(mark)}")
        if mark not in self._marks:
            return spelled
        return self.rule(f"{spelled} | {self.text_without(mark)}? {self.text(mark)}")

    def finish(self, start: str) -> str:
        return "\n".join([f"start: {start}", *self._lines])
