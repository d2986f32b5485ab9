"""Grammars are walked at random: whatever they let through has to be valid."""

import json
import random

import jsonschema
import numpy as np
import pytest

from inference.http.errors import ApiError
from inference.protocol import ChatRequest
from inference.server.reply_grammars import ReplyGrammars
from inference.structured.call_syntax import TAUGHT_SYNTAX, CallSyntax
from inference.text.detokenizer import Detokenizer
from tests.support.text_models import (
    BARE_CALLS,
    CLOCK,
    TAGGED_CALLS,
    WEATHER,
    sentencepiece_model,
    small_model,
)

ORDER = {
    "type": "object",
    "properties": {
        "customer_reference_number": {"type": "integer", "minimum": -5, "maximum": 90},
        "delivery_instructions": {"type": ["string", "null"], "maxLength": 12},
        "marker": {"enum": ["<|im_end|>", "</s>", "größer 😀"]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}, "maxItems": 2},
    },
    "required": ["customer_reference_number", "delivery_instructions", "marker", "lines"],
    "additionalProperties": False,
    "$defs": {"line": {"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": r"^\d{2}$"}]}},
}


class Grammars:
    def __init__(self, model, fast_forward=True):
        self.tokenizer, self.syntax = model.tokenizer, model.prompts.reply_format.calls
        self.prompts = model.prompts
        self.size = len(model.tokenizer.pieces) + 40  # models often have spare rows
        self.compiler = ReplyGrammars(
            model.tokenizer, self.size, model.prompts.reply_format, fast_forward=fast_forward
        )

    def grammar(self, schema=None, **fields):
        if schema is not None:
            fields["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
        fields.setdefault("messages", [{"role": "user", "content": ""}])
        request = ChatRequest(**fields)
        return self.compiler.of_chat(request, self.prompts.encode(request).start)

    def walk(self, grammar, choose):
        """The tokens of a reply, and how many of them had to be chosen."""
        constraint, chosen = grammar.constraint.copy(), 0
        tokens = list(constraint.begin())
        while not tokens or tokens[-1] not in self.tokenizer.stop_tokens:
            mask = constraint.allowed()
            assert len(mask) == (self.size + 31) // 32
            token = int(choose(np.flatnonzero(np.unpackbits(mask.view("u1"), bitorder="little"))))
            tokens += [token, *constraint.advance(token)]
            chosen += 1
            assert len(tokens) < 5000
        return tokens, chosen

    def text(self, grammar, tokens):
        detokenizer = Detokenizer(self.tokenizer, self.tokenizer.special - grammar.call_tokens)
        return "".join(map(detokenizer.feed, tokens))

    def accepts(self, grammar, text):
        """Whether the text can be a whole reply, with its markers written as tokens."""
        tokens = self.tokenizer.encode(f"<|turn|><|im_start|>{text}", add_special_tokens=False)
        spelled = self.tokenizer.spell
        start = next(n for n in range(len(tokens) + 1) if spelled(tokens[n:]) == text.encode())
        constraint = grammar.constraint.copy()
        opening, reply = list(constraint.begin()), [*tokens[start:], 2]
        if reply[: len(opening)] != opening or reply == opening:
            return reply == opening
        return constraint.skip(reply[len(opening) : -1]) and bool(constraint.allowed()[0] & 1 << 2)


@pytest.fixture(scope="module", params=["taught", "tagged", "bare"])
def grammars(request, tmp_path_factory):
    if request.param == "taught":
        return Grammars(small_model())
    template = TAGGED_CALLS if request.param == "tagged" else BARE_CALLS
    return Grammars(sentencepiece_model(tmp_path_factory.mktemp("model"), template))


@pytest.fixture(scope="module")
def small():
    return Grammars(small_model())


def parse(grammar, *parts):
    parser, content, calls = grammar.call_parser(), "", []
    for part in parts:
        text, pieces = parser.feed(part)
        content += text
        for piece in pieces:
            if piece.name:
                calls.append([piece.name, ""])
            calls[piece.index][1] += piece.arguments
    return content + parser.flush(), [tuple(call) for call in calls]


def test_whatever_ends_normally_is_valid(grammars):
    grammar = grammars.grammar(ORDER)
    for seed in range(25):
        tokens, _ = grammars.walk(grammar, random.Random(seed).choice)
        jsonschema.validate(json.loads(grammars.text(grammar, tokens)), ORDER)


def test_a_model_that_prefers_white_space_still_finishes(small):
    def choose(allowed):
        blank = [token for token in allowed if small.tokenizer.piece(token).isspace()]
        return blank[0] if blank else allowed[0]

    loosened = ORDER | {"x-guidance": {"whitespace_flexible": True, "whitespace_pattern": r"\s+"}}
    grammar = small.grammar(loosened)
    text = small.text(grammar, small.walk(grammar, choose)[0])
    jsonschema.validate(json.loads(text), ORDER)
    assert "\n" not in text


def test_forced_tokens_and_the_end_need_no_sampling(small):
    schema = {
        "properties": {"is_the_customer_entitled_to_a_refund": {"enum": [1, 2]}},
        "required": ["is_the_customer_entitled_to_a_refund"],
        "additionalProperties": False,
        "type": "object",
    }
    tokens, chosen = small.walk(small.grammar(schema), max)
    assert chosen == 1
    assert small.tokenizer.spell(tokens).endswith(b"}<|im_end|>")

    masking = Grammars(small_model(), fast_forward=False)
    tokens, chosen = masking.walk(masking.grammar(schema), max)
    assert chosen == len(tokens)


@pytest.mark.parametrize(
    ("schema", "keyword"),
    [
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"not": {"type": "string"}, "x-guidance": {"lenient": True}}, "not"),
        ({"if": {"type": "string"}}, "if"),
        ({"type": "string", "format": "shoe-size"}, "format"),
        ({"oneOf": [{"type": "string"}, {"minLength": 1}]}, "oneOf"),
        ({"type": "integer", "minimum": 3, "maximum": 1}, "Unsatisfiable"),
        # llguidance takes these, and then lets invalid output through or does not come back.
        ({"type": "object", "minProperties": 2}, "minProperties"),
        ({"const": 2**53 + 1}, "const"),
        ({"enum": [{"id": [-(10**30)]}]}, "enum"),
        ({"type": "integer", "minimum": 2**63 + 1}, "minimum"),
        ({"type": "number", "exclusiveMinimum": 0, "maximum": 0.5}, "exclusiveMinimum"),
        ({"type": "number", "minimum": -0.5, "exclusiveMaximum": 0}, "exclusiveMaximum"),
        ({"type": "string", "pattern": "^((a{1000}){1000}){1000}$"}, "pattern"),
        ({"type": "string", "pattern": "a?" * 20_000}, "pattern"),
        ({"type": "object", "patternProperties": {r"^(\){200}){200,}$": {}}}, "pattern"),
        ({"type": "string", "pattern": "^a*$", "minLength": 10**9}, "minLength"),
        ({"properties": {f"key{number}": {} for number in range(401)}}, "properties"),
        ({"const": "a" * 300_000}, "longer"),
    ],
)
def test_a_schema_that_cannot_be_enforced_names_its_keyword(small, schema, keyword):
    nested = {"type": "object", "properties": {"a": schema}, "required": ["a"]}
    tool = {"function": {"name": "f", "parameters": nested}}
    for fields, param in [
        ({"schema": schema}, "response_format"),
        ({"tools": [WEATHER, tool]}, "tools[1].function.parameters"),
    ]:
        with pytest.raises(ApiError, match=rf"\b{keyword}\b") as caught:
            small.grammar(**fields)
        assert caught.value.body["error"]["param"] == param
        assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "number", "exclusiveMinimum": 0.25, "maximum": 0.5},
        {"type": "integer", "minimum": 0, "maximum": 2**63 - 1},
        {"type": "string", "pattern": r"^[0-9a-f]{64}(-[0-9a-f]{64}){3}$"},
        {"properties": {"pattern": {}, "minLength": {}, "required": {}}, "minProperties": 0},
        {"type": "object", "properties": {f"key{number}": {} for number in range(400)}},
    ],
)
def test_schemas_near_those_are_enforced(small, schema):
    constraint = small.grammar(schema).constraint
    assert constraint.allowed().any()


def chain(links):
    definitions = {
        f"d{link}": {"additionalProperties": {"$ref": f"#/$defs/d{link + 1}"}}
        for link in range(links)
    }
    return {"$defs": definitions | {f"d{links}": {}}, "$ref": "#/$defs/d0"}


def test_references_cannot_nest_deeply_enough_to_crash_the_engine(small):
    assert small.grammar(chain(240)).constraint.allowed().any()
    with pytest.raises(ApiError, match=r"\$ref"):
        small.grammar(chain(3000))


def test_a_schema_with_an_endless_opening_is_refused_before_it_reaches_the_engine(small):
    endless = {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}
    with pytest.raises(ApiError, match="response_format: the schema cannot be enforced"):
        small.grammar(endless)


def test_a_continued_reply_resumes_its_grammar(small):
    def continuing(begun):
        messages = [{"role": "user", "content": ""}, {"role": "assistant", "content": begun}]
        return small.grammar(ORDER, messages=messages, continue_final_message=True)

    begun = '{"customer_reference_number": 7, "deliv'
    grammar = continuing(begun)
    rest = small.text(grammar, small.walk(grammar, random.Random(0).choice)[0])
    jsonschema.validate(json.loads(begun + rest), ORDER)
    with pytest.raises(ApiError, match="continue_final_message"):
        continuing("Sure!")


def test_the_syntax_of_calls_comes_from_the_template(tmp_path):
    assert small_model().prompts.reply_format.calls == TAUGHT_SYNTAX
    assert sentencepiece_model(tmp_path, TAGGED_CALLS).prompts.reply_format.calls == CallSyntax(
        '<call>{"name": "', '", "arguments": ', '}</call><call>{"name": "', "}</call>"
    )
    assert sentencepiece_model(tmp_path, BARE_CALLS).prompts.reply_format.calls == CallSyntax(
        '{"name": "', '", "parameters": ', None, "}"
    )


def test_required_calls_always_fit_their_tools(grammars):
    grammar = grammars.grammar(tools=[WEATHER, CLOCK], tool_choice="required")
    seen = set()
    for seed in range(25):
        tokens, _ = grammars.walk(grammar, random.Random(seed).choice)
        content, calls = parse(grammar, grammars.text(grammar, tokens))
        assert content == ""
        assert calls
        for name, arguments in calls:
            seen.add(name)
            if name == "get":
                assert arguments == "{}"
            else:
                jsonschema.validate(json.loads(arguments), WEATHER["function"]["parameters"])
    assert seen == {"get", "get_weather"}


def test_each_tool_choice_allows_what_it_says(grammars):
    write, tools = grammars.syntax.write, [WEATHER, CLOCK]
    weather, clock = ("get_weather", '{"city": "Oslo"}'), ("get", "{}")
    replies = {
        "text": "It is <t> cold.\n",
        "weather": write([weather]),
        "clock": write([clock]),
        "both": write([weather, clock]),
        "unknown": write([("rm", "{}")]),
        "wrong": write([("get_weather", '{"city": 1}')]),
    }
    both = {"both"} if grammars.syntax.separator else set()
    for fields, expected in [
        ({}, {"text", "weather", "clock"} | both),
        ({"parallel_tool_calls": False}, {"text", "weather", "clock"}),
        ({"tool_choice": "required"}, {"weather", "clock"} | both),
        ({"tool_choice": {"function": {"name": "get"}}}, {"clock"}),
        ({"tool_choice": "none"}, {"text"}),
    ]:
        grammar = grammars.grammar(tools=tools, **fields)
        assert {
            name for name, text in replies.items() if grammars.accepts(grammar, text)
        } == expected


def test_tools_and_a_schema_allow_either(small):
    grammar = small.grammar({"type": "string"}, tools=[CLOCK])
    call, quoted = small.syntax.write([("get", "{}")]), '"<tool_call>"'
    assert [small.accepts(grammar, text) for text in (call, quoted, "Hi")] == [True, True, False]
    assert parse(grammar, quoted) == (quoted, [])


def test_a_call_cut_at_every_position_is_the_same_call(grammars):
    grammar = grammars.grammar(tools=[WEATHER, CLOCK])
    calls = [("get_weather", json.dumps({"city": '}\\"</tool_call>{é'}, ensure_ascii=False))]
    calls += [("get", "{}")] if grammars.syntax.separator else []
    content = "Let me <look> <" if grammars.syntax.tag else ""
    reply = content + grammars.syntax.write(calls)
    assert parse(grammar, *reply) == (content, calls)
    for cut in range(len(reply)):
        assert parse(grammar, reply[:cut], reply[cut:]) == (content, calls)


def test_text_that_only_starts_like_a_call_is_content(grammars):
    grammar, start = grammars.grammar(tools=[CLOCK]), grammars.syntax.start[:4]
    assert parse(grammar, *start) == (start, [])
    assert parse(grammar, *f"{start}! More.") == (f"{start}! More.", [])
