"""Replies as each family writes them pass its grammar, and reach the client in OpenAI's form."""

import json
import random

import jsonschema
import numpy as np
import pytest

from inference.http.errors import ApiError
from inference.protocol import ChatRequest
from inference.server.model import ServedModel
from tests.support.real_formats import FAMILIES, Reply, real_format
from tests.support.text_models import CLOCK, WEATHER

TOOLS = [WEATHER, CLOCK]
OSLO, GET = ("get_weather", {"city": "Oslo"}), ("get", {})
NUMBER = {"type": "json_schema", "json_schema": {"schema": {"type": "integer"}}}

_HERMES = (
    '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>\n'
    '<tool_call>\n{"name": "get", "arguments": {}}\n</tool_call>'
)
_LIST = '[{"name": "get_weather", "arguments": {"city": "Oslo"}}, {"name": "get", "arguments": {}}]'
CALLS = {
    "smollm3": _HERMES,
    "granite 4": _HERMES,
    "qwen 3": _HERMES,
    "qwen 3.5": "<tool_call>\n<function=get_weather>\n<parameter=city>\nOslo\n</parameter>\n"
    "</function>\n</tool_call>\n<tool_call>\n<function=get>\n</function>\n</tool_call>",
    "gemma 4": '<|tool_call>call:get_weather{city:<|"|>Oslo<|"|>}<tool_call|>'
    "<|tool_call>call:get{}<tool_call|>",
    "gpt-oss": "<|channel|>commentary to=functions.get_weather <|constrain|>json<|message|>"
    '{"city": "Oslo"}',
    "ministral": '[TOOL_CALLS]get_weather[ARGS]{"city": "Oslo"}[TOOL_CALLS]get[ARGS]{}',
    "mistral small": '[TOOL_CALLS]get_weather[CALL_ID]a1B2c3D4e[ARGS]{"city": "Oslo"}'
    "[TOOL_CALLS]get[ARGS]{}",
    "granite 3": f"<|tool_call|>{_LIST}",
    "phi 4 mini": f"<|tool_call|>{_LIST}<|/tool_call|>",
    "gemma 2": f"<tool_call>{_LIST}</tool_call>",
}
THOUGHTS = {
    "smollm3": "<think>\nIs 1 < 2?\n</think>\n",
    "qwen 3": "<think>\nIs 1 < 2?\n</think>\n\n",
    "qwen 3.5": "Is 1 < 2?\n</think>\n\n",  # its prompt has opened the block
    "gemma 4": "<|channel>thought\nIs 1 < 2?<channel|>",
    "gpt-oss": "<|channel|>analysis<|message|>Is 1 < 2?<|end|><|start|>assistant",
    "ministral": "[THINK]Is 1 < 2?[/THINK]",
    "granite 3": "<think>Is 1 < 2?</think>",
}
# A prompt that asks for reasoning has opened the block, except in Harmony.
LED = {
    name: text if name == "gpt-oss" else text[text.index("Is") :] for name, text in THOUGHTS.items()
}


def answer(name, text):
    return f"<|channel|>final<|message|>{text}" if name == "gpt-oss" else text


def said(name, text, *messages, **fields):
    """The reply, or None if the grammar would have prevented it."""
    model = real_format(name)
    plan = model.plan(*messages or ["Hi"], **fields)
    return model.read(plan, model.tokens(text)) if model.allows(plan, text) else None


@pytest.mark.parametrize(
    ("name", "effort"), [(name, "none") for name in CALLS] + [(name, "high") for name in THOUGHTS]
)
def test_each_choice_of_tools_and_format_holds_with_and_without_reasoning(name, effort):
    thought, reasoning = (LED[name], "Is 1 < 2?") if effort == "high" else ("", "")
    calls = [OSLO] if name == "gpt-oss" else [OSLO, GET]
    replies = {
        "text": (answer(name, "It is <t> cold."), Reply(reasoning, "It is <t> cold.")),
        "json": (answer(name, "42"), Reply(reasoning, "42")),
        "calls": (CALLS[name], Reply(reasoning, "", calls)),
        "unknown": (CALLS[name].replace("get_weather", "rm"), None),
        "wrong": (CALLS[name].replace("city", "town"), None),
    }
    for fields, allowed in [
        ({"tools": TOOLS}, {"text", "json", "calls"}),
        ({"tools": TOOLS, "tool_choice": "required"}, {"calls"}),
        ({"tools": TOOLS, "tool_choice": "none"}, {"text", "json"}),
        ({"tools": TOOLS, "tool_choice": {"function": {"name": "get"}}}, set()),
        ({"tools": TOOLS, "response_format": NUMBER}, {"json", "calls"}),
        ({"response_format": NUMBER}, {"json"}),
    ]:
        for kind, (text, expected) in replies.items():
            reply = said(name, thought + text, reasoning_effort=effort, **fields)
            assert reply == (expected if kind in allowed else None), (fields, kind)
    text, expected = replies["text"]
    assert said(name, thought + text, reasoning_effort=effort) == expected


@pytest.mark.parametrize("name", sorted(THOUGHTS.keys() - {"gpt-oss"}))
def test_a_reply_that_is_asked_to_think_begins_inside_its_reasoning(name):
    model, chat = real_format(name), ["Hi", {"role": "assistant", "content": "Hello."}, "Why?"]
    opening = THOUGHTS[name].removesuffix(LED[name]) or "<think>\n"
    assert model.spell(model.prompt(*chat, reasoning_effort="low")).endswith(opening)
    assert said(name, "Hm", *chat, reasoning_effort="low") == Reply(reasoning="Hm")


@pytest.mark.parametrize("name", THOUGHTS)
def test_without_effort_a_schema_leaves_no_room_for_reasoning(name):
    text = THOUGHTS[name] + answer(name, "42")
    assert said(name, text, response_format=NUMBER, reasoning_effort="none") is None


@pytest.mark.parametrize("name", THOUGHTS)
def test_json_or_a_required_call_has_reasoning_only_if_the_request_asks(name):
    for fields, text in [
        ({"response_format": NUMBER}, answer(name, "42")),
        ({"tools": TOOLS, "tool_choice": "required"}, CALLS[name]),
    ]:
        assert said(name, THOUGHTS[name] + text, **fields) is None
        assert said(name, text, **fields).reasoning == ""
    model = real_format(name)
    free, forced = (model.prompt("Hi", tools=TOOLS, tool_choice=c) for c in ("auto", "required"))
    assert model.spell(forced).startswith(model.spell(free))


@pytest.mark.parametrize("name", CALLS)
def test_a_call_may_follow_a_few_words(name):
    words = "One moment."
    if name == "gpt-oss":
        words = f"<|channel|>commentary<|message|>{words}<|end|><|start|>assistant"
    reply = said(name, words + CALLS[name], tools=TOOLS, reasoning_effort="none")
    assert (reply.content, reply.calls[0]) == ("One moment.", OSLO)


@pytest.mark.parametrize(
    ("name", "stop"),
    [
        ("gemma 4", "<turn|>"),
        ("gemma 4", "<|tool_response>"),
        ("gpt-oss", "<|call|>"),
        ("qwen 3.5", "<|im_end|>"),
        ("gemma 2", "<end_of_turn>"),
        ("phi 3", "<|end|>"),
    ],
)
def test_the_end_of_a_turn_stops_a_reply_though_the_config_does_not_name_it(name, stop):
    model = real_format(name)
    assert model.token(stop) not in model.tokenizer.stop_tokens
    assert model.token(stop) in model.plan("Hi").requests[0].stop_tokens


def test_harmony_is_read_by_its_tokens_in_either_order_of_a_header():
    call = ' to=functions.get_weather<|channel|>commentary json<|message|>{"city": "Oslo"}'
    assert said("gpt-oss", call, tools=TOOLS) == Reply(calls=[OSLO])
    python = "<|channel|>analysis to=python<|message|>1 + 1<|end|><|start|>assistant"
    reply = said("gpt-oss", THOUGHTS["gpt-oss"] + python + answer("gpt-oss", "2"))
    assert reply == Reply("Is 1 < 2?\n\n1 + 1", "2")

    model = real_format("gpt-oss")
    tokens = model.tokens(answer("gpt-oss", "")) + model.tokenizer.encode_fragment("a<|end|>b")
    assert model.read(model.plan("Hi"), tokens) == Reply(content="a<|end|>b")


def test_granite_3s_answer_comes_without_its_tags():
    text = LED["granite 3"] + "<response>Yes.</response>"
    assert said("granite 3", text, reasoning_effort="high") == Reply("Is 1 < 2?", "Yes.")


@pytest.mark.parametrize("name", THOUGHTS)
def test_a_reply_is_continued_from_the_tags_that_clients_store(name):
    model, thought = real_format(name), LED[name]
    start = model.spell(model.prompt("Hi", reasoning_effort="high"))
    fields = {"continue_final_message": True, "reasoning_effort": "high", "response_format": NUMBER}

    half = {"role": "assistant", "content": "<think>\nIs 1"}
    written, _, rest = thought.partition(" < 2?")
    assert model.spell(model.prompt("Hi", half, **fields)) == start + written
    reply = said(name, f" < 2?{rest}{answer(name, '42')}", "Hi", half, **fields)
    assert reply == Reply(" < 2?", "42")

    for begun in ("<think>\nIs 1 < 2?\n</think>\n\n4", "4"):
        message = {"role": "assistant", "content": begun}
        assert said(name, "2", "Hi", message, **fields) == Reply(content="2")
        assert said(name, "x", "Hi", message, **fields) is None


def tool(schema):
    return {"tools": [{"function": {"name": "f", "parameters": schema}}], "tool_choice": "required"}


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"type": "string"}, "7", "7"),
        ({"type": "string"}, ' a "b"\n\\ </parameter> ', ' a "b"\n\\ </parameter> '),
        ({"type": "string"}, "", ""),
        ({"type": "integer"}, "7", 7),
        ({"type": "boolean"}, "True", True),
        ({"type": "array"}, '[1, "a"]', [1, "a"]),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "None", None),
        ({"type": ["string", "null"]}, "7", "7"),
        ({"type": ["string", "number"]}, "7", 7),
        ({"enum": ["7", "a"]}, "7", "7"),
        ({}, '{"a": 1}', {"a": 1}),
        ({}, "NaN", "NaN"),
        ({"type": "string", "format": "date"}, '"2030-01-02"', "2030-01-02"),
    ],
)
def test_an_xml_argument_takes_its_type_from_the_schema(schema, written, value):
    text = f"<tool_call>\n<function=f>\n<parameter=a>\n{written}\n</parameter>\n</function>\n"
    fields = tool({"properties": {"a": schema}})
    reply = said("qwen 3.5", f"{text}</tool_call>", reasoning_effort="none", **fields)
    assert json.dumps(reply.calls) == json.dumps([("f", {"a": value})])


NODE = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 1, "maxLength": 3},
        "children": {"type": "array", "items": {"$ref": "#/$defs/node"}, "maxItems": 1},
    },
    "required": ["name"],
    "additionalProperties": False,
}
SCHEMAS = [
    {
        "properties": {
            "zone": {"enum": ["a", 'b"', "größer 😀", '<|"|>', "\n</parameter>", None]},
            "Count": {"type": "integer", "minimum": -5, "maximum": 90},
            "note": {"type": ["string", "null"], "maxLength": 4},
            "code": {"type": "string", "pattern": r"^[0-9]{2}$"},
            "flag": {"type": "boolean"},
            "kind": {"const": "x"},
            "pair": {"type": "array", "items": {"enum": ["", "7"]}, "minItems": 2, "maxItems": 3},
            "tree": {"$ref": "#/$defs/node"},
        },
        "required": ["note", "flag"],
        "$defs": {"node": NODE},
    },
    {"properties": {"a": {"const": "x"}}, "additionalProperties": {"type": "boolean"}},
    {"properties": {"a:b>": {"type": "boolean"}}, "required": ["a:b>"]},
    {
        "anyOf": [
            {"properties": {"a": {"const": 1}}, "required": ["a"], "additionalProperties": False}
        ]
    },
]


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize("name", ["qwen 3.5", "gemma 4"])
def test_whatever_a_native_grammar_lets_through_fits_the_schema(name, schema):
    model, seen = real_format(name), set()
    endings = [model.token(piece) for piece in (":", ">", "Ċ", "}", "</") if model.token(piece)]
    for seed in range(12 if schema is SCHEMAS[0] else 3):
        plan = model.plan("Hi", reasoning_effort="none", parallel_tool_calls=False, **tool(schema))
        constraint, tokens, chance = plan.requests[0].constraint, [], random.Random(seed)
        while not tokens or tokens[-1] not in model.stop_tokens:
            bits = np.unpackbits(constraint.allowed().view("u1"), bitorder="little")
            ending = [token for token in endings if bits[token] and chance.random() < 0.4]
            tokens.append(int(chance.choice(ending or np.flatnonzero(bits))))
            constraint.advance(tokens[-1])
            assert len(tokens) < 3000
        ((_, arguments),) = model.read(plan, tokens).calls
        jsonschema.validate(arguments, schema)
        seen |= arguments.keys()
    assert len(seen) >= min(len(schema.get("properties", "a")), 6)


@pytest.mark.parametrize("name", ["qwen 3.5", "gemma 4"])
def test_a_call_that_the_template_writes_is_read_back_as_it_was(name):
    arguments = {
        "zone": None,
        "Count": -3,
        "note": '{"\n',
        "flag": False,
        "pair": ["", "7"],
        "tree": {"name": "é", "children": [{"name": ",:"}]},
    }
    schema = json.loads(json.dumps(SCHEMAS[0]))
    schema["properties"]["zone"] = {"enum": ["a", None]}
    if name == "gemma 4":  # its template has no word for null
        arguments["zone"] = "a"
    model, fields = real_format(name), tool(schema) | {"reasoning_effort": "none"}
    call = {"id": "1", "function": {"name": "f", "arguments": json.dumps(arguments)}}
    step = {"role": "assistant", "tool_calls": [call]}
    text = model.text("Hi", step, add_generation_prompt=False, **fields)
    syntax = model.prompts.reply_format.calls
    text = text[text.rindex(syntax.start) : text.rindex(syntax.end) + len(syntax.end)]
    assert said(name, text, **fields).calls == [("f", arguments)]


@pytest.mark.parametrize("name", ["qwen 3.5", "gemma 4"])
def test_a_native_call_refuses_what_json_would(name):
    schema = {"properties": {"a": {"type": "array", "uniqueItems": True}}}
    with pytest.raises(ApiError, match=r"tools\[0\].function.parameters: .*uniqueItems"):
        real_format(name).plan("Hi", **tool(schema))


def test_a_schema_that_requires_itself_is_refused():
    endless = {"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}, "required": ["a"]}
    model, fields = real_format("gemma 4"), tool(endless | {"$defs": {"a": endless}})
    served = ServedModel("m", model.tokenizer, model.prompts, model.served.engine)
    with pytest.raises(ApiError, match=r"tools\[0\].function.parameters: .*cannot be enforced"):
        served.plan_chat(ChatRequest(messages=[{"role": "user", "content": "Hi"}], **fields))


@pytest.mark.parametrize("name", FAMILIES)
def test_any_text_survives_each_vocabulary(name):
    model, text = real_format(name), "a  größer\n\n\t😀 𠀋 ﷽ 12345 <b> "
    plan = model.plan("Hi", {"role": "assistant", "content": "So"}, continue_final_message=True)
    assert model.read(plan, model.tokenizer.encode_fragment(text)).content == text
