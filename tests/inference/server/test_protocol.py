"""The real server and tokenizer, in front of a core that emits the tokens a test needs."""

import asyncio
import json
import math
import re
from types import SimpleNamespace

import httpx
import openai
import pydantic
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from inference.client import EngineClient, TextDelta
from inference.http.bodies import MAX_BODY_BYTES
from inference.http.listener import bind, serving
from inference.pace import Pace
from inference.protocol import ChatRequest, CompletionRequest, Tool
from inference.protocol.parsing import MAX_CONTAINERS
from inference.request import Logprob, Output, Progress, Sampling
from inference.server.model import ServedModel
from inference.server.routes import Routes
from inference.structured.call_syntax import TAUGHT_SYNTAX
from inference.text.files import default_sampling
from tests.support.engines import official_client
from tests.support.text_models import CLOCK, WEATHER, small_model

HI = [{"role": "user", "content": "Hi"}]
KEY = "secret"
LONG_SCHEMA = {"type": "json_schema", "json_schema": {"schema": {"enum": list(range(3000))}}}


class ScriptedCore:
    context_length, kv_tokens, vocab_size = 512, 1024, 49152
    no_images = None
    pace = Pace(parity=10_000, seconds_per_unit=0.01)

    def say(self, *parts, error=""):
        """Each part is tokenized alone, and the end-of-turn token follows."""
        tokenizer = small_model().tokenizer
        self.tokens = [token for part in parts for token in tokenizer.encode(part)] + [2]
        self.error, self.cancelled, self.requests = error, [], []

    def submit(self, requests, listener):
        self.requests = requests
        for index, request in enumerate(requests):
            listener(Progress(index, 1, 0))
            tokens = self.tokens[: request.max_tokens]
            for token in tokens:
                scores = (Logprob(token, -0.5, ((token, -0.5), (5, -math.inf))),)
                wanted = request.sampling.logprobs is not None
                listener(Output(index, (token,), 0, logprobs=scores if wanted else ()))
            reason = "error" if self.error else "stop" if 2 in tokens else "length"
            listener(Output(index, (), 0, reason, error=self.error))
        return self.cancelled.append


@pytest.fixture(scope="module")
def server():
    routes, listener, core = Routes(KEY), bind("127.0.0.1", 0), ScriptedCore()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    routes.model = ServedModel("a/b", small_model().tokenizer, small_model().prompts, core)
    with (
        serving(routes.application(), listener),
        official_client(url, KEY) as client,
        httpx.Client(base_url=url, headers={"authorization": f"Bearer {KEY}"}, timeout=60) as http,
    ):
        core.say("Hello")
        yield SimpleNamespace(url=url, core=core, routes=routes, client=client, http=http)


def reply(server, **fields):
    """The whole reply, after checking that the streamed one is the same."""
    chat = server.client.chat.completions
    whole = chat.create(model="default", messages=HI, **fields).choices[0]
    chunks = list(chat.create(model="default", messages=HI, stream=True, **fields))
    choices = [chunk.choices[0] for chunk in chunks]
    assert choices[0].delta.role == "assistant"
    assert "".join(c.delta.content or "" for c in choices) == (whole.message.content or "")
    assert [c.finish_reason for c in choices if c.finish_reason] == [whole.finish_reason]
    if whole.logprobs:
        assert [entry for c in choices for entry in c.logprobs.content] == whole.logprobs.content
    return whole


def test_a_reply_cut_inside_a_character_is_the_same_streamed_and_whole(server):
    server.core.say("a🦩")
    texts = [reply(server, max_tokens=n).message.content for n in range(len(server.core.tokens))]
    assert texts == ["", "a", *["a"] * (len(texts) - 3), "a🦩"]
    assert len(texts) > 3


@pytest.mark.parametrize(
    ("parts", "stop", "text"),
    [
        (("ABC", "DEF", "GH", "IJ"), "DEFGH", "ABC"),
        (("Hello", " world"), ["", "never", "wor"], "Hello "),
        (("ABC", "DEF"), "DEFGH", "ABCDEF"),
    ],
)
def test_no_part_of_a_stop_string_is_sent(server, parts, stop, text):
    server.core.say(*parts)
    choice = reply(server, stop=stop, logprobs=True)
    assert (choice.message.content, choice.finish_reason) == (text, "stop")
    scored = "".join(entry.token for entry in choice.logprobs.content)
    assert scored == ("Hello world" if text == "Hello " else text)


def test_a_stop_string_ends_the_engines_work_on_that_choice(server):
    server.core.say("One", " two", " three")
    body = {"prompt": "x", "stop": "two", "n": 2}
    usage = server.http.post("/v1/completions", json=body).json()["usage"]
    assert server.core.cancelled == [0, 1]
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (1, 4)


def test_logprobs_are_finite_and_keep_the_bytes_of_split_characters(server):
    server.core.say("🦩")
    entries = reply(server, logprobs=True, top_logprobs=2).logprobs.content
    assert bytes(byte for entry in entries for byte in entry.bytes).decode() == "🦩"
    assert [top.logprob for top in entries[0].top_logprobs] == [-0.5, -9999]


def test_tool_calls_are_the_same_streamed_and_whole(server):
    calls = [("get_weather", '{"city": "Köln"}'), ("get", "{}")]
    server.core.say("Looking.\n", TAUGHT_SYNTAX.write(calls))
    fields = {"tools": [WEATHER, CLOCK], "stop": ["Köln", ".\nNo"]}
    chunks = server.client.chat.completions.create(
        model="default", messages=HI, stream=True, **fields
    )
    state = ChatCompletionStreamState()
    for chunk in chunks:
        state.handle_chunk(chunk)
    for choice in (reply(server, **fields), state.get_final_completion().choices[0]):
        made = choice.message.tool_calls
        assert (choice.message.content, choice.finish_reason) == ("Looking.\n", "tool_calls")
        assert [(call.function.name, call.function.arguments) for call in made] == calls
        assert len({call.id for call in made}) == 2
    assert reply(server, max_tokens=25, **fields).finish_reason == "length"


def test_a_stop_string_cannot_cut_json(server):
    server.core.say('{"a": 1, "b": 2}')
    choice = reply(server, response_format={"type": "json_object"}, stop=",")
    assert choice.message.content == '{"a": 1, "b": 2}'


def test_usage_and_progress_are_streamed_only_when_asked_for(server):
    def lines(**options):
        body = {"messages": HI, "stream": True, "stream_options": options}
        *events, done, _ = server.http.post("/v1/chat/completions", json=body).text.split("\n\n")
        assert done == "data: [DONE]"
        return events

    server.core.say("Hello")
    assert not any("usage" in line or line.startswith(":") for line in lines(include_usage=False))
    *chunks, last = (json.loads(line[5:]) for line in lines(include_usage=True))
    assert [chunk["usage"] for chunk in chunks] == [None] * 3
    assert (last["choices"], last["usage"]["completion_tokens"]) == ([], 2)
    assert lines(include_progress=True)[0].startswith(': progress {"index":0,"queue_position":1,')


def test_a_failure_of_the_engine_is_an_error_not_a_short_reply(server):
    server.core.say("Hello", error="Out of memory.")
    for stream in (False, True):
        with pytest.raises(openai.APIError, match="Out of memory"):
            list(server.client.chat.completions.create(model="default", messages=HI, stream=stream))


def test_every_field_reaches_the_engine(server):
    server.core.say("Hello")
    sampling = {"temperature": 0.5, "top_k": 7, "top_p": 0.9, "min_p": 0.1, "seed": 3}
    sampling |= {"presence_penalty": 1, "frequency_penalty": -1, "repetition_penalty": 1.1}
    passed = {"priority": -2, "cache_salt": "s", "cache_salt_from": 4, "cache_spill": False}
    others = {"logit_bias": {"9": -100}, "ignore_eos": True, "max_completion_tokens": 9, "n": 2}
    body = {"messages": HI, "max_tokens": 3, "user": "ignored"} | sampling | passed | others
    assert server.http.post("/v1/chat/completions", json=body).is_success
    request = server.core.requests[1]
    assert request.sampling == Sampling(**sampling, logit_bias={9: -100})
    assert {name: getattr(request, name) for name in passed} == passed
    assert (request.max_tokens, request.choice, request.stop_tokens) == (9, 1, frozenset())


@pytest.mark.parametrize(
    ("config", "fields", "expected"),
    [
        ({"temperature": 0.6, "top_k": 20, "min_p": 0.1}, {}, Sampling(0.6, 20, min_p=0.1)),
        ({"top_k": 20, "top_p": 0.9}, {"top_k": 0, "top_p": 1}, Sampling()),
        ({"temperature": 0.6, "top_p": 0.9}, {"temperature": 0}, Sampling(0, top_p=0.9)),
        ({"do_sample": False, "temperature": 0.6}, {}, Sampling(0)),
        ({"do_sample": False}, {"temperature": 0.5}, Sampling(0.5)),
        ({"repetition_penalty": 1.1, "top_p": 7}, {}, Sampling(repetition_penalty=1.1)),
    ],
)
def test_generation_config_sets_what_a_request_leaves_out(
    server, tmp_path, monkeypatch, config, fields, expected
):
    (tmp_path / "generation_config.json").write_text(json.dumps(config))
    text, sampling = small_model(), default_sampling(tmp_path)
    model = ServedModel("a/b", text.tokenizer, text.prompts, server.core, sampling=sampling)
    monkeypatch.setattr(server.routes, "model", model)
    for route, body in [("chat/completions", {"messages": HI}), ("completions", {"prompt": "x"})]:
        assert server.http.post(f"/v1/{route}", json=body | fields).is_success
        assert server.core.requests[0].sampling == expected
    card = server.http.get("/v1/models/default").json()
    assert card["default_sampling"] == sampling.model_dump(exclude_none=True)


def test_the_card_tells_the_best_minute_of_reading(server, monkeypatch):
    monkeypatch.setattr(server.core, "pace", pace := Pace(parity=10_000, seconds_per_unit=0.01))

    def told():
        return server.http.get("/v1/models/default").json()["prompt_tokens_per_minute"]

    assert told() == 4832  # not 6,000, as each token attends to those before it
    pace.correct(expected=1, measured=3)
    assert told() == 4832
    pace.correct(expected=1, measured=0.001)
    assert told() > 10_000


def test_nulls_mean_the_defaults_and_a_reply_may_fill_the_context(server):
    body = {"messages": HI} | dict.fromkeys(["temperature", "n", "stop", "tools", "max_tokens"])
    marked = b"\xef\xbb\xbf" + json.dumps(body).encode()
    assert server.http.post("/v1/chat/completions", content=marked).is_success
    (request,) = server.core.requests
    assert (request.sampling, len(request.prompt) + request.max_tokens) == (Sampling(), 512)


def predicted(content):
    return {"prediction": {"type": "content", "content": content}}


def user(content):
    return {"messages": [{"role": "user", "content": content}]}


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"content": "x"}]}, "messages[0].role"),
        ({"messages": [{"role": "wizard", "content": "x"}]}, "messages[0].role"),
        (user(None), "messages[0].content"),
        (user(5), "messages[0].content"),
        (user("half \ud83d"), "messages[0].content"),
        (user([{"type": "text", "text": 5}]), "messages[0].content[0].text"),
        (user([{"type": "image_url", "image_url": {}}]), "messages[0].content[0].type"),
        ({"temperature": "1"}, "temperature"),
        ({"temperature": math.nan}, "temperature"),
        ({"top_p": 1.5}, "top_p"),
        ({"n": 0}, "n"),
        ({"max_tokens": -1}, "max_tokens"),
        ({"seed": 2**70}, "seed"),
        ({"stop": ["a", 1]}, "stop[1]"),
        ({"logit_bias": {"49152": 1}}, "logit_bias"),
        ({"logit_bias": {"-1": 1}}, "logit_bias"),
        ({"logit_bias": {"x": 1}}, "logit_bias.x"),
        ({"logit_bias": dict.fromkeys(range(4097), 1)}, "logit_bias"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"prediction": {"content": "a"}}, "prediction.type"),
        (predicted([]), "prediction.content"),
        (predicted([{"type": "image_url"}]), "prediction.content[0].type"),
        (predicted("a" * 300_000), "prediction.content"),
        (predicted([{"type": "text", "text": "a" * 200_000}] * 2), "prediction"),
        ({"cache_salt": "\udc00"}, "cache_salt"),
        ({"continue_final_message": True}, "continue_final_message"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
        ({"response_format": LONG_SCHEMA, "n": 64}, "n"),
        ({"response_format": LONG_SCHEMA, "n": 8, "prompt": ["a"] * 8}, "n"),
        ({"tools": [CLOCK, CLOCK]}, "tools[1].function.name"),
        ({"tools": [{"function": {"name": 'a"b'}}]}, "tools[0].function.name"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tool_choice": {"function": {"name": "f"}}}, "tool_choice.function.name"),
        ({"prompt": ""}, "prompt"),
        ({"prompt": []}, "prompt"),
        ({"prompt": [[1], []]}, "prompt"),
        ({"prompt": [1, 49152]}, "prompt"),
        ({"prompt": ["a"] * 65, "n": 2}, "prompt"),
        ({"prompt": "a", "suffix": "b"}, "suffix"),
    ],
)
def test_a_bad_request_names_its_field(server, fields, param):
    server.core.say("Hello")
    path = "/v1/completions" if "prompt" in fields else "/v1/chat/completions"
    response = server.http.post(path, content=json.dumps({"messages": HI} | fields))
    error = response.json()["error"]
    assert (response.status_code, error["param"]) == (400, param)
    assert error["message"].startswith(f"{param}: ")
    assert not server.core.requests


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"null", b'{"a": "\xff"}', b"[" * 5000], ids=len
)
def test_a_body_that_is_no_json_object_is_refused(server, body):
    response = server.http.post("/v1/chat/completions", content=body)
    assert response.status_code == 400
    assert "JSON object" in response.json()["error"]["message"]


@pytest.mark.parametrize("fields", [user("a " * 600), {"max_tokens": 500}])
def test_an_overlong_prompt_is_told_the_context_length(server, fields):
    error = server.http.post("/v1/chat/completions", json={"messages": HI} | fields).json()["error"]
    assert error["code"] == "context_length_exceeded"
    assert "context length is 512 tokens" in error["message"]


def test_text_far_beyond_the_context_is_not_tokenized_whole(server):
    huge = "1 " * 200_000
    tool = {"function": {"name": "f", "description": huge}}
    for body in ({"prompt": huge}, user(huge), {"messages": HI, "tools": [tool]}):
        error = server.http.post("/tokenize", json=body).json()["error"]
        assert error["message"].endswith("is 512 tokens, but the prompt has far more.")
    assert server.http.post("/tokenize", json={"prompt": huge[:70_000]}).json()["count"] == 70_000


def test_a_body_is_bounded_even_without_a_declared_length(server):
    pieces = (b" " * 2**20 for _ in range(MAX_BODY_BYTES // 2**20 + 1))
    assert server.http.post("/v1/completions", content=pieces).status_code == 413


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (CompletionRequest, {"prompt": [1.5] * 999}),
        (CompletionRequest, {"prompt": [[1.5] * 999], "stop": [1] * 30}),
        (ChatRequest, {"messages": [1] * 999, "tools": [1] * 99}),
        (
            ChatRequest,
            {"messages": [{"role": "user", "content": [1] * 99, "tool_calls": [1] * 99}]},
        ),
        (ChatRequest, {"messages": HI, "logit_bias": dict.fromkeys(range(999), "x")}),
    ],
)
def test_a_list_is_checked_only_up_to_its_first_fault(kind, body):
    with pytest.raises(pydantic.ValidationError) as caught:
        kind.model_validate_json(json.dumps(body), strict=True)
    assert caught.value.error_count() < 10


def test_a_body_is_bounded_in_objects_and_not_in_the_braces_of_its_text(server):
    many = server.http.post("/tokenize", json=user([{"text": "\\"}] * MAX_CONTAINERS))
    assert many.status_code == 413
    assert server.http.post("/tokenize", json=user('\\"' + "{" * MAX_CONTAINERS)).is_success


def test_models_go_by_their_name_or_default(server):
    (card,) = server.client.models.list()
    assert (card.id, card.max_model_len) == ("a/b", 512)
    assert server.client.models.retrieve("a/b") == card
    with pytest.raises(openai.NotFoundError, match=re.escape("serves a/b")):
        server.client.chat.completions.create(model="other", messages=HI)
    assert "GET /v1/nothing" in server.http.get("/v1/nothing").json()["error"]["message"]


def test_only_health_answers_without_the_key(server):
    for key in ("", "Bearer wrong", f"Basic {KEY}"):
        statuses = [
            server.http.request(method, path, headers={"authorization": key}).status_code
            for method, path in [
                ("GET", "/health"),
                ("GET", "/v1/models"),
                ("GET", "/v1/models/default"),
                ("GET", "/stats"),
                ("POST", "/tokenize"),
                ("POST", "/v1/completions"),
                ("POST", "/v1/chat/completions"),
            ]
        ]
        assert statuses == [200] + [401] * 6


def test_routes_say_what_they_wait_for(server, monkeypatch):
    monkeypatch.setattr(server.routes, "model", None)
    server.routes.wait_for("Downloading a/b: 40%.")
    for response in (server.http.get("/health"), server.http.post("/v1/completions")):
        assert response.status_code == 503
        assert response.json()["error"]["message"] == "Downloading a/b: 40%."


def test_tokenize_gives_the_very_prompt(server):
    body = {"messages": HI, "tools": [WEATHER]}
    server.http.post("/v1/chat/completions", json=body)
    prompt = server.core.requests[0].prompt
    expected = {"tokens": prompt, "count": len(prompt), "max_model_len": 512}
    assert server.http.post("/tokenize", json=body).json() == expected
    assert server.http.post("/tokenize", json={"prompt": " a" * 600}).json()["count"] == 600
    assert server.http.post("/tokenize", json={}).status_code == 400


@pytest.mark.parametrize("tools", [[], [WEATHER]])
def test_the_salt_starts_just_before_the_first_token_that_a_user_wrote(server, tools):
    async def ask():
        async with EngineClient(server.url, KEY) as client:
            return await client.salt_start(operator, [Tool(**tool) for tool in tools])

    operator = "You are the assistant of a small team"
    system = {"role": "system", "content": f"{operator}mate's secret"}
    shared = small_model().encode(system, "Hi", tools=tools)[: asyncio.run(ask())]
    assert small_model().tokenizer.spell(shared).endswith(b"the assistant of a small")


def test_reasoning_is_a_field_of_its_own_which_stop_strings_do_not_cut(server):
    server.core.say("<think>\nTwo and two.\n</think>\n\nFour. Or five")
    message = reply(server, stop=".").message
    assert (message.reasoning_content, message.content) == ("Two and two.", "Four")
    usage = server.client.chat.completions.create(model="default", messages=HI).usage
    thought = small_model().tokenizer.encode("<think>\nTwo and two.")
    assert usage.completion_tokens_details.reasoning_tokens == len(thought)


@pytest.mark.parametrize("begun", ["", "<think>\nTwo", "<think>\nTwo and two."])
async def test_the_apps_client_gives_reasoning_back_between_its_tags(server, begun):
    whole = "<think>\nTwo and two.\n</think>\n\nFour."
    server.core.say(whole.removeprefix(begun))
    messages = [*HI, {"role": "assistant", "content": begun}] if begun else HI
    request = ChatRequest(messages=messages, continue_final_message=bool(begun))
    async with EngineClient(server.url, KEY) as client:
        events = [event async for event in client.chat_stream(request)]
    assert begun + "".join(each.text for each in events if isinstance(each, TextDelta)) == whole
