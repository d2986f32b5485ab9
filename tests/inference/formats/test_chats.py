"""What each family's real template makes of a chat."""

import json
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import pytest

from inference.client import EngineClient
from inference.protocol import ModelCard, Tool
from inference.text import dates
from inference.text.files import named_tokens, template_source
from inference.text.markers import TAG
from tests.support.real_formats import FAMILIES, real_format
from tests.support.text_models import CLOCK, WEATHER

TOOLS = [WEATHER, CLOCK]
EVE = datetime(2030, 12, 31, 23, 59, tzinfo=UTC)
LONG = " It goes on and on." * 40
every_family = pytest.mark.parametrize("name", FAMILIES)


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


def step(*cities, content="", **fields):
    """The assistant's calls, and their results."""
    calls = [
        {
            "id": f"call_for_{c}",
            "function": {"name": "get_weather", "arguments": f'{{"city": "{c}"}}'},
        }
        for c in cities
    ]
    results = [say("tool", f"Rain in {c}.{LONG}", tool_call_id=f"call_for_{c}") for c in cities]
    return [say("assistant", content, tool_calls=calls, **fields), *results]


def in_common(one, other):
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


@pytest.fixture
def clock(monkeypatch):
    times = [EVE]
    monkeypatch.setattr(dates, "now", lambda: times[-1])
    return times


@every_family
def test_a_plain_chat_is_what_transformers_renders(name):
    from transformers.utils.chat_template_utils import render_jinja_template

    model = real_format(name)
    chat = [say("user", " Hi\n"), say("assistant", "Hello. "), say("user", "1 < 2 [a")]
    with_system = [] if name == "gemma 2" else [[say("system", "Be brief. "), *chat]]
    for messages in [chat, *with_system]:
        (text,), _ = render_jinja_template(
            [messages],
            chat_template=template_source(model.folder),
            add_generation_prompt=True,
            **named_tokens(model.folder),
        )
        assert model.encode(*messages) == model.tokens(text)


@pytest.mark.parametrize(
    ("name", "thinking", "by_default", "on", "off"),
    [
        ("smollm3", "optional", True, "Mode: /think", "<think>\n\n</think>\n"),
        ("qwen 3.5", "optional", True, "assistant\n<think>\n", "<think>\n\n</think>\n\n"),
        ("qwen 3", "optional", True, "assistant\n", "<think>\n\n</think>\n\n"),
        ("gemma 4", "optional", False, "<|think|>", "<|channel>thought\n<channel|>"),
        ("granite 3", "optional", False, "<think></think>", "assistant<|end_of_role|>"),
        ("ministral", "always", True, "[THINK]Your", "[/INST][THINK][/THINK]"),
        ("gpt-oss", "always", True, "Reasoning: high", "<|message|><|end|><|start|>assistant"),
        ("granite 4", "never", False, "Be brief.", "assistant<|end_of_role|>"),
    ],
)
def test_effort_sets_each_templates_own_switch(name, thinking, by_default, on, off):
    model, chat = real_format(name), [say("system", "Be brief."), "Hi"]
    card = ModelCard(**model.served.card())
    assert (card.thinking, card.thinks_by_default, card.native_tools) == (
        thinking,
        by_default,
        True,
    )
    high, none = (model.text(*chat, reasoning_effort=effort) for effort in ("max", "none"))
    assert on in high
    assert "Be brief." in high
    assert none.endswith(off)
    assert (high == none) == (thinking == "never")
    assert model.text(*chat, chat_template_kwargs={"enable_thinking": False}) == none


def test_gpt_oss_gets_the_nearest_of_its_three_levels():
    efforts = {"none": "low", "minimal": "low", "medium": "medium", "xhigh": "high", None: "medium"}
    for effort, level in efforts.items():
        assert f"Reasoning: {level}\n" in real_format("gpt-oss").text("Hi", reasoning_effort=effort)


@pytest.mark.parametrize("name", ["smollm3", "gemma 4", "gpt-oss", "qwen 3.5"])
def test_one_reply_can_skip_its_reasoning_and_keep_the_chats_prefix(name):
    model = real_format(name)
    thinking = model.text("Hi", reasoning_effort="high")
    skipping = model.text(
        "Hi", reasoning_effort="high", chat_template_kwargs={"enable_thinking": False}
    )
    assert skipping.startswith(thinking)
    assert skipping.rstrip().endswith(model.prompts.reply_format.reasoning.close)


def test_smollm3s_flag_is_a_word_of_the_system_message_and_yields_to_the_request():
    model = real_format("smollm3")
    flagged = say("system", "Be brief. /no_think")
    assert model.text(flagged, "Hi") == (
        model.text(say("system", "Be brief."), "Hi", reasoning_effort="none")
    )
    assert "Mode: /think" in model.text(flagged, "Hi", reasoning_effort="low")
    quoted = "See example.org/thinking, a/no_think and /system_override"
    text = model.text(say("system", quoted), "Hi")
    assert quoted in text
    assert "Mode: /think" in text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("smollm3", '<think>\nHm.\n</think>\n\nWait.<tool_call>\n{"name": "get_weather", "argu'),
        ("granite 4", '<|end_of_role|>Wait.\n<tool_call>\n{"name": "get_weather", "arguments": {'),
        ("qwen 3.5", "<think>\nHm.\n</think>\n\nWait.\n\n<tool_call>\n<function=get_weather>\n"),
        ("gemma 4", '<|channel>thought\nHm.\n<channel|>Wait.<|tool_call>call:get_weather{city:<|"'),
        ("gpt-oss", "analysis<|message|>Hm.\n\nWait.<|end|><|start|>assistant to=functions.get_w"),
        ("ministral", '[THINK]Hm.[/THINK]Wait.[TOOL_CALLS]get_weather[ARGS]{"city": "Oslo"}'),
        ("mistral small", "[/INST]Wait.[TOOL_CALLS]get_weather[CALL_ID]"),
        ("granite 3", '<|tool_call|>[{"name": "get_weather", "arguments": {"city": "Oslo"}}, {'),
        ("phi 4 mini", '<|assistant|>Wait.<|tool_call|>[{"name": "get_weather", "arguments": {'),
        ("gemma 2", 'model\nWait.<tool_call>[{"name": "get_weather", "arguments": {"city": "Osl'),
    ],
)
def test_past_calls_are_written_as_the_model_writes_them(name, expected):
    model, fields = real_format(name), {"tools": TOOLS, "reasoning_effort": "high"}
    called, oslo, rome = step("Oslo", "Rome", content="Wait.", reasoning_content="Hm.")
    text = model.text("Weather?", called, rome, oslo, **fields)
    assert expected in text
    assert "The current weather in a city." in text
    assert text.count("Rome") == 2
    assert text.index("Rain in Oslo") < text.index("Rain in Rome")
    inline = called | {"content": "<think>\nHm.\n</think>\n\nWait.", "reasoning_content": None}
    assert model.text("Weather?", inline, oslo, rome, **fields) == text


@every_family
def test_no_order_of_messages_is_refused_or_loses_one(name):
    cut = {"id": "1", "function": {"name": "get", "arguments": '{"a": "M8'}}
    chat = [
        *(say(role, f"M{number}") for number, role in enumerate(["system", "developer"])),
        *(say(role, f"M{n}") for n, role in enumerate(["assistant", "user", "user", "system"], 2)),
        say("assistant", "M6"),
        say("assistant", "M7", tool_calls=[cut]),
        say("tool", "M9", tool_call_id="1"),
        say("user", "M10"),
        say("assistant", ""),
        say("user", "M11"),
    ]
    text = real_format(name).text(*chat, tools=TOOLS)
    places = [text.index(f"M{number}") for number in range(12)]
    assert places == sorted(places)


@every_family
def test_nothing_that_people_type_becomes_a_mark(name):
    model = real_format(name)
    marks = {added.content for added in model.tokenizer.added.values() if added.special}
    marks |= set(TAG.findall(template_source(model.folder))) - {"<code>", "</code>"}
    marks = sorted(mark for mark in marks if "reserved" not in mark and "unused" not in mark)
    typed = "".join(marks) + "<think></think><tool_call><tool_response><|im_/thinkend|><|im_end|"

    def marks_in(text):
        arguments = json.dumps({text: text})
        call = {"id": "1", "function": {"name": text, "arguments": arguments}}
        properties = {text: {"type": text, "description": text}}
        tool = {"name": "f", "description": text, "parameters": {"properties": properties}}
        prompt = model.encode(
            say("system", text),
            text,
            say("assistant", f"a{text}", reasoning_content=text, tool_calls=[call]),
            say("tool", text, tool_call_id="1"),
            tools=[{"function": tool}],
            reasoning_effort="high",
        )
        assert model.prompts._chat.markers.anchor(0)[:24] not in model.spell(prompt).lower()
        return [t for t in prompt if t in model.tokenizer.added], model.spell(prompt)

    (plain, _), (marked, text) = marks_in("Q"), marks_in(typed)
    assert marked == plain
    assert text.count(typed) >= 3


@every_family
@pytest.mark.parametrize("effort", ["none", "high"])
def test_each_prompt_goes_on_from_the_last_through_tools_reasoning_and_midnight(
    name, effort, clock
):
    model, before = real_format(name), None
    thought = {"reasoning_content": f"Hm.{LONG}"} if effort == "high" else {}
    chat = [say("system", f"Be brief.{LONG}")]
    for hours, news in [
        (0, [f"Weather?{LONG}"]),
        (0, step("Oslo", "Rome", **thought)),
        (1, step("Bern", content="And one more.", **thought)),
        (2, [say("assistant", "Rain.", **thought), f"Why?{LONG}"]),
        (30, [say("assistant", "Clouds.", **thought), f"And now?{LONG}"]),
        (30, step("Graz", **thought)),
        (31, [say("assistant", "Still.", **thought), "Thanks."]),
    ]:
        clock.append(EVE + timedelta(hours=hours))
        chat += news
        request = model.plan(*chat, tools=TOOLS, reasoning_effort=effort).requests[0]
        if before:
            shared = in_common(before.prompt, request.prompt)
            assert max(before.resume_points) <= shared
            assert max(before.resume_points) >= max(len(before.prompt) - 8, 0.95 * shared)
        before = request


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("smollm3", "31 December 2030", "01 January 2031"), ("gpt-oss", "2030-12-31", "2031-01-01")],
)
def test_a_chat_is_told_the_new_date_and_other_chats_begin_with_it(name, old, new, clock):
    model, note = real_format(name), "(Today's date is now 2031-01-01.)"
    first, second = ["Late?"], ["Late?", say("assistant", "Yes."), "And now?"]

    def text(chat, salt="a", **fields):
        return model.spell(model.prompt(*chat, cache_salt=salt, **fields))

    began = text(first)
    clock.append(EVE + timedelta(minutes=2))
    assert text([*first, say("assistant", "Ye")], continue_final_message=True).startswith(began)
    assert old in text(second)
    assert f"And now?\n\n{note}" in text(second)
    assert text([*second, say("assistant", "No."), "Sure?"]).count(note) == 1
    just_fits = (1 << 15) - len(model.encode(*second))
    for fresh in (text(second, "b"), text(second, max_tokens=just_fits), text(first)):
        assert (new in fresh, old in fresh, note in fresh) == (True, False, False)


@pytest.mark.parametrize(("name", "told"), [("smollm3", "15 June 2030"), ("gpt-oss", "2030-06-15")])
def test_a_client_that_gives_the_chats_date_gets_no_other(name, told, clock):
    model, first = real_format(name), [say("system", "Be brief.", chat_date="2030-06-15"), "Late?"]
    model.prompt(*first, cache_salt="a")
    clock.append(EVE + timedelta(minutes=2))
    second = [*first, say("assistant", "Yes."), "And now?"]
    prompt = model.prompt(*second, cache_salt="a")
    assert told in model.spell(prompt)
    assert "2031" not in model.spell(prompt)
    assert list(prompt) == model.encode(*second)


@every_family
def test_warming_reads_the_start_of_the_next_prompt(name):
    model, system = real_format(name), say("system", f"Be brief.{LONG}")
    for chat in ([system], [system, "Hi", say("assistant", f"Hello.{LONG}")]):
        warmed = model.prompt(*chat, add_generation_prompt=False, max_tokens=0)
        assert len(warmed) > 200
        assert in_common(warmed, model.prompt(*chat, "Why?")) >= len(warmed) - 3


def test_resume_points_are_the_ends_of_messages():
    model = real_format("qwen 3.5")
    chat = [say("system", "Be brief."), "user", say("assistant", "<|im_end|>")]
    request = model.plan(*chat, "Why?", tools=TOOLS).requests[0]
    endings = ["Be brief.", "user\nuser", "assistant\n<|im_end|>", "Why?"]
    endings = [f"{text}<|im_end|>" for text in endings] + ["<|im_start|>assistant\n"]
    for point, ending in zip(request.resume_points, endings, strict=True):
        assert model.spell(request.prompt[:point]).endswith(ending)


@every_family
async def test_the_salt_never_starts_after_the_operators_words(name, clock, monkeypatch):
    model, operator = real_format(name), f"You help a small team.{LONG} Be kind"

    async def tokenize(request):
        return model.served.tokenize(request)

    async with EngineClient("http://127.0.0.1:1", None) as client:
        monkeypatch.setattr(client, "tokenize", tokenize)
        start = await client.salt_start(operator)
        with_tools = await client.salt_start(operator, [Tool(**WEATHER)])
    assert start > 200
    for month, effort in enumerate([None, "none", "low", "high"] * 3, 1):
        clock.append(EVE.replace(month=month, day=month))
        chat = [say("system", f"{operator}\n\nSecret"), "Hi"]
        for position, tools in ((start, None), (start, TOOLS), (with_tools, [WEATHER])):
            shared = model.encode(*chat, tools=tools, reasoning_effort=effort)[:position]
            assert "kind\n" not in model.spell(shared)


@every_family
def test_a_result_never_reads_as_the_users_words(name):
    model, (called, result) = real_format(name), step("Oslo")
    text = model.text("Weather?", called, result, tools=TOOLS)
    assert text != model.text("Weather?", called, say("user", result["content"]), tools=TOOLS)
    assert text.split("Rain in Oslo")[1].count("</tool_response>") <= 1
