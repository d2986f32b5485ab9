"""Writes the grammar of a whole reply: its reasoning, and then text, JSON or tool calls."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from inference.structured import harmony
from inference.structured.call_syntax import HARMONY_CALLS, CallSyntax
from inference.structured.gemma_arguments import QUOTE, gemma_grammar
from inference.structured.lark import ANY_TEXT, Rules, json_value, literal
from inference.structured.schemas import Schema
from inference.structured.shapes import OnlyJsonError, Shapes
from inference.structured.xml_arguments import xml_grammar
from inference.text.markers import TAG
from inference.text.reasoning import HARMONY_CHANNELS, ReasoningSyntax, ReplyStart
from inference.text.tokenizer import Tokenizer

MAX_CALLS = 16
"""In one reply. A small model that may always add a call can go on until the context ends."""

_COMBINERS = {"$ref", "allOf", "anyOf", "oneOf", "patternProperties", "minProperties"}
_NOTATIONS = {"xml": xml_grammar, "gemma": gemma_grammar}


def json_grammar(schema: Schema) -> str:
    return f"start: {json_value(schema)}"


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


def marks_of(calls: CallSyntax, reasoning: ReasoningSyntax | None) -> set[str]:
    """The tags that give a model's reply its structure."""
    written = [calls.write([("", ""), ("", "")]), calls.id_mark]
    written += [QUOTE] if calls.notation == "gemma" else []
    written += [reasoning.open, reasoning.close, reasoning.answer_open] if reasoning else []
    return set(TAG.findall(" ".join(written)))


@dataclass(frozen=True)
class Answers:
    """What may follow the reasoning."""

    text: bool = False
    schema: Schema | None = None
    tools: Mapping[str, Schema] = field(default_factory=dict)
    parallel: bool = False


class GrammarWriter:
    def __init__(
        self, calls: CallSyntax, reasoning: ReasoningSyntax | None, tokenizer: Tokenizer
    ) -> None:
        """`reasoning` is None for a model that never thinks."""
        self._syntax, self._reasoning = calls, reasoning
        marks = marks_of(calls, reasoning)
        self._marks = {a.content: t for t, a in tokenizer.added.items() if a.content in marks}
        self.marker_tokens = frozenset(self._marks.values())

    def write(self, start: ReplyStart, answers: Answers) -> str:
        rules = Rules(self._marks)
        if self._reasoning is HARMONY_CHANNELS:
            return rules.finish(self._channels(start, answers, rules))
        ways = [rules.rule(json_value(answers.schema))] if answers.schema is not None else []
        ways += [f"{self._text(rules)}?"] if answers.text else []
        if answers.tools:
            tag, opening = self._syntax.tag, rules.text(self._syntax.start)
            if answers.text and tag:
                rest = rules.text(self._syntax.start.removeprefix(tag))
                opening = f"{rules.text_through(tag)} {rest}"
            ways.append(f"{opening} {self._calls(answers, rules)}")
        return rules.finish(f"{self._thought(start, answers, rules)} ({' | '.join(ways)})")

    def _thought(self, start: ReplyStart, answers: Answers, rules: Rules) -> str:
        syntax = self._reasoning
        if syntax is None or start.place == "after":
            return ""
        gap = "" if answers.text else r"/[ \n]{1,2}/?"
        if start.place == "inside":
            return f"{rules.text_through(syntax.close)} {gap}"
        # Where text is free, so is the model to think, unless its marks are only more of that text.
        has_token = syntax.open.startswith(tuple(self._marks))
        if has_token if answers.text else start.wants_reasoning:
            return f"({rules.text(syntax.open)} {rules.text_through(syntax.close)} {gap})?"
        return ""

    def _text(self, rules: Rules) -> str:
        """Text that holds no call."""
        if tag := self._syntax.tag:
            return rules.text_without(tag)
        space = r"/\s*/" if self._reasoning else ""  # which is dropped after reasoning
        return rules.terminal(f"/(?s:.+)/ & ~({space} {literal(self._syntax.start)} {ANY_TEXT})")

    def _calls(self, answers: Answers, rules: Rules) -> str:
        syntax, more = self._syntax, ""
        own_id = f"({rules.text(syntax.id_mark)} /[a-zA-Z0-9]{{9}}/)?" if syntax.id_mark else ""
        ways = []
        for name, schema in answers.tools.items():
            if own_id:
                head = f"{literal(name)} {own_id} {rules.text(syntax.middle)}"
            else:
                head = rules.text(name + syntax.middle)
            ways.append(f"{head} {self._arguments(schema, rules)}")
        call = rules.rule(" | ".join(ways))
        if answers.parallel and syntax.separator is not None:
            more = f"({rules.text(syntax.separator)} {call}){{0,{MAX_CALLS - 1}}}"
        return f"{call} {more} {rules.text(syntax.end)}"

    def _arguments(self, schema: Schema, rules: Rules) -> str:
        if write := _NOTATIONS.get(self._syntax.notation):
            with suppress(OnlyJsonError):
                return write(Shapes(schema), rules)
        return rules.rule(json_value(schema))

    def _channels(self, start: ReplyStart, answers: Answers, rules: Rules) -> str:
        """Harmony: reasoning, the answer, and a word before a call are each a message."""
        syntax, message = HARMONY_CHANNELS, rules.text("<|message|>")
        text, close = f"{self._text(rules)}?", rules.text(syntax.close)
        call = ""
        if answers.tools and self._syntax is HARMONY_CALLS:
            call = harmony.harmony_call(answers.tools, rules)
        final = text if answers.text else ""
        if answers.schema is not None:
            final = rules.rule(json_value(answers.schema))
        if start.answer:
            called = f"{text if answers.text else ''} {close} {call}"
            return " | ".join(filter(None, [final, call and called]))

        kind = "" if answers.text else f"({rules.text(' <|constrain|>json')})?"
        ways = [f"{rules.text('<|channel|>final')} {kind} {message} {final}"] if final else []
        if call:
            preamble = f"({rules.text('<|channel|>commentary')} {message} {text} {close})?"
            ways.append(f"{preamble if answers.text else ''} {call}")
        thought = f"/(?s:.+)/? {close}"
        before = {"before": f"({rules.text(syntax.open)} {thought})?", "inside": thought}
        return f"{before.get(start.place, '')} ({' | '.join(ways)})"
