"""The whole engine with the 135M model, through the official client."""

import json
import math
import socket
from contextlib import ExitStack, contextmanager

import httpx
import jsonschema
import openai
import pydantic
import pytest

from tests.support.scripted_engine import wait_until
from tests.support.text_models import CLOCK, WEATHER, small_model

pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")  # /v1/completions

ENDLESS = {"prompt": "Once", "max_tokens": 2000, "ignore_eos": True, "temperature": 2}


def ask(client, question, **fields):
    messages = [{"role": "user", "content": question}] if isinstance(question, str) else question
    fields = {"model": "default", "temperature": 0, "max_tokens": 20} | fields
    return client.chat.completions.create(messages=messages, **fields)


def test_a_streamed_answer_equals_the_whole_one_and_comes_from_the_cache(real_client):
    whole = ask(real_client, "What is the capital of France?")
    assert "Paris" in whole.choices[0].message.content
    assert whole.choices[0].finish_reason == "stop"
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = ask(real_client, "What is the capital of France?", **options)
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text == whole.choices[0].message.content
    assert last.usage.total_tokens == whole.usage.total_tokens
    assert last.usage.prompt_tokens_details.cached_tokens > 0


def test_seeded_choices_differ_from_each_other_and_repeat(real_client):
    def texts():
        choices = ask(real_client, "Tell a story.", n=3, seed=-7, temperature=1.5).choices
        return [choice.message.content for choice in choices]

    first = texts()
    assert len(set(first)) == 3
    assert texts() == first


def test_a_continued_reply_is_the_rest_of_the_same_reply(real_client):
    question = {"role": "user", "content": "Describe the sea."}
    whole, begun = (
        ask(real_client, [question], max_tokens=n).choices[0].message.content for n in (16, 6)
    )
    messages = [question, {"role": "assistant", "content": begun}]
    rest = ask(real_client, messages, max_tokens=10, extra_body={"continue_final_message": True})
    assert begun + rest.choices[0].message.content == whole


def test_a_prediction_is_counted_and_leaves_the_reply_as_it_is(real_client):
    def reply(content=None):
        predicted = {"prediction": {"type": "content", "content": content}} if content else {}
        completion = ask(real_client, "Describe the sea.", logprobs=True, **predicted)
        return completion.choices[0], completion.usage.completion_tokens_details

    plain, details = reply()
    assert details is None
    text = plain.message.content
    parts = [{"type": "text", "text": part} for part in (text[:7], text[7:])]
    for content in (text, parts):
        choice, details = reply(content)
        assert choice == plain
        assert (details.accepted_prediction_tokens, details.rejected_prediction_tokens) == (20, 0)
    choice, details = reply(f"<|im_end|>Ahoy! {text}")
    assert choice == plain
    assert details.accepted_prediction_tokens > 15 > details.rejected_prediction_tokens > 0


def test_no_tokens_warms_the_cache_for_one_salt_only(real_client):
    def cached(salt, max_tokens):
        fields = {"max_tokens": max_tokens, "extra_body": {"cache_salt": salt}}
        completion = ask(real_client, "Warm " * 50, **fields)
        assert completion.usage.completion_tokens == max_tokens
        return completion.usage.prompt_tokens_details.cached_tokens

    assert cached("ann", 0) == 0
    assert cached("ann", 1) >= 48
    assert cached("bob", 1) == 0


def test_logprobs_are_finite_when_it_is_nearly_greedy(real_client):
    completion = ask(real_client, "Hi", temperature=0.01, seed=1, logprobs=True, top_logprobs=20)
    entries = completion.choices[0].logprobs.content
    assert "".join(entry.token for entry in entries) == completion.choices[0].message.content
    for entry in entries:
        assert len(entry.top_logprobs) == 20
        assert all(-100 < top.logprob <= 0 for top in [entry, *entry.top_logprobs])


def test_completions_take_every_form_of_prompt(real_client):
    def texts(prompt, **fields):
        fields |= {"model": "default", "temperature": 0, "max_tokens": 4, "logprobs": 2}
        whole = real_client.completions.create(prompt=prompt, **fields)
        return [choice.text for choice in whole.choices]

    prompts = ["One, two, three,", "The sky is"]
    tokens = [small_model().tokenizer.encode(prompt) for prompt in prompts]
    expected = texts(prompts)
    assert expected[0].startswith(" four")
    assert texts(tokens) == texts(prompts[0]) + texts(tokens[1]) == expected
    assert texts(prompts, n=2) == [text for text in expected for _ in range(2)]


def test_an_echoed_prompt_is_scored_as_it_was_when_generated(real_engine):
    def complete(**fields):
        body = {"echo": True, "logprobs": 0, "temperature": 0} | fields
        response = httpx.post(f"{real_engine.url}/v1/completions", json=body, timeout=120)
        return response.json()["choices"][0]

    written = complete(prompt="One, two, three,", max_tokens=30)
    read = complete(prompt=written["text"], max_tokens=0)
    assert read["text"] == written["text"] == "".join(read["logprobs"]["tokens"])
    assert read["logprobs"]["text_offset"] == written["logprobs"]["text_offset"]
    first, *scores = read["logprobs"]["token_logprobs"]
    assert first is None
    assert scores == pytest.approx(written["logprobs"]["token_logprobs"][1:], abs=1e-4)
    assert 1 < math.exp(-sum(scores) / len(scores)) < 20

    body = {"prompt": written["text"], "echo": True, "logprobs": 0, "max_tokens": 0, "stream": True}
    lines = httpx.post(f"{real_engine.url}/v1/completions", json=body, timeout=120).iter_lines()
    assert json.loads(next(lines).removeprefix("data: "))["choices"] == [read]


def test_what_fits_the_context_but_not_the_pool_is_refused(real_client):
    with pytest.raises(openai.BadRequestError, match=r"is 8000 tokens, .* holds 7168"):
        ask(real_client, "word " * 7500)
    assert ask(real_client, "Hi").choices[0].message.content


@contextmanager
def waiting_client(engine, body):
    """A connection that has sent its request and reads nothing."""
    data = json.dumps(body).encode()
    head = (
        f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", engine.port)) as connection:
        connection.sendall(head.encode() + data)
        yield


def wait_for(engine, **expected):
    def matching():
        stats = engine.stats()
        return stats if expected.items() <= stats.items() else None

    return wait_until(matching, f"the engine to have {expected}")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prompt", ["Once", "word " * 3000], ids=["decoding", "reading"])
def test_a_client_that_leaves_frees_its_blocks(real_engine, stream, prompt):
    body = ENDLESS | {"prompt": prompt, "stream": stream, "max_tokens": 4000}
    with waiting_client(real_engine, body | {"cache_salt": str(stream)}):
        before = wait_for(real_engine, running=1)
    after = wait_for(real_engine, running=0, blocks_in_use=0)
    # The core's tests count steps exactly. Here it is enough that the reply did not run its course.
    assert after["steps"] - before["steps"] < 1000


def test_a_full_queue_says_when_to_retry_and_empties_as_clients_leave(real_engine, real_client):
    with ExitStack() as running:
        running.enter_context(waiting_client(real_engine, ENDLESS | {"n": 3}))
        wait_for(real_engine, running=3)
        with ExitStack() as queued:
            for stream in (False, True, True):
                queued.enter_context(waiting_client(real_engine, ENDLESS | {"stream": stream}))
            wait_for(real_engine, queued=3)
            with pytest.raises(openai.RateLimitError) as caught:
                ask(real_client, "Hi", stream=True)
            assert int(caught.value.response.headers["retry-after"]) >= 1
        wait_for(real_engine, running=3, queued=0)
    wait_for(real_engine, running=0, blocks_in_use=0)


def test_more_choices_than_could_ever_fit_are_not_told_to_retry(real_client):
    with pytest.raises(openai.BadRequestError, match="n: this engine takes at most 6"):
        ask(real_client, "Hi", n=7)


def test_a_page_in_a_browser_cannot_use_an_engine_without_a_key(real_engine):
    headers = {"origin": "http://localhost:3000"}
    response = httpx.post(f"{real_engine.url}/v1/completions", json=ENDLESS, headers=headers)
    assert response.status_code == 403


class City(pydantic.BaseModel):
    name_of_the_city: str = pydantic.Field(max_length=20)
    is_the_capital_of_its_country: bool


def test_a_model_that_prefers_newlines_writes_valid_json(real_client):
    newlines = {str(small_model().tokenizer.encode(text)[0]): 100 for text in ("\n", "\n\n")}
    completion = real_client.chat.completions.parse(
        model="default",
        messages=[{"role": "user", "content": "Describe Paris, the capital of France, in JSON."}],
        response_format=City,
        logit_bias=newlines,
        logprobs=True,
        temperature=0,
        max_tokens=100,
    )
    (choice,) = completion.choices
    assert "Paris" in choice.message.parsed.name_of_the_city
    assert "".join(entry.token for entry in choice.logprobs.content) == choice.message.content


def test_a_schema_that_fails_midway_is_the_requests_fault(real_client):
    properties = {"first": {"type": "boolean"}, "again": {"$ref": "#/$defs/endless"}}
    endless = {"type": "array", "items": {"const": 1}, "minItems": 10**6}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    schema["$defs"] = {"endless": endless}
    response_format = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    with pytest.raises(openai.BadRequestError, match="response_format: the schema cannot be"):
        ask(real_client, "Hi", response_format=response_format)


def test_forced_tokens_take_no_steps_of_their_own(real_engine, real_client):
    value = {"a_key_that_is_long_and_that_the_model_never_has_to_choose": [1, 2, 3]}
    response_format = {
        "type": "json_schema",
        "json_schema": {"name": "x", "schema": {"const": value}},
    }
    before = real_engine.stats()["steps"]
    completion = ask(real_client, "Hi", response_format=response_format, max_tokens=100)
    assert json.loads(completion.choices[0].message.content) == value
    assert real_engine.stats()["steps"] - before < completion.usage.completion_tokens / 3
    cut = ask(real_client, "Hi", response_format=response_format, max_tokens=5)
    assert (cut.choices[0].finish_reason, cut.usage.completion_tokens) == ("length", 5)


@pytest.mark.parametrize(
    "choice", ["required", {"type": "function", "function": {"name": "get_weather"}}], ids=str
)
def test_a_tool_is_called_and_its_result_is_used(real_client, choice):
    messages = [{"role": "user", "content": "What is the weather in Oslo?"}]
    tools = [WEATHER] if choice == "required" else [CLOCK, WEATHER]
    fields = {"tools": tools, "tool_choice": choice}
    (first,) = ask(real_client, messages, max_tokens=80, **fields).choices
    (call,) = first.message.tool_calls
    assert (first.finish_reason, call.function.name) == ("tool_calls", "get_weather")
    jsonschema.validate(json.loads(call.function.arguments), WEATHER["function"]["parameters"])

    result = {"role": "tool", "tool_call_id": call.id, "content": "Oslo: snow, -13 degrees."}
    messages += [first.message, result]
    (second,) = ask(real_client, messages, max_tokens=40, tools=tools, tool_choice="none").choices
    assert not second.message.tool_calls
    assert "Oslo" in second.message.content
