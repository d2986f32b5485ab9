import asyncio
import json
from contextlib import aclosing

import pytest

from inference.client import (
    BadRequestError,
    EngineClient,
    EngineError,
    Finished,
    OverloadedError,
    PromptTooLongError,
    StreamBrokenError,
    TextDelta,
    ToolCallDelta,
    UnavailableError,
    Waiting,
)
from inference.client.events import StreamDecoder
from inference.protocol import ChatRequest, CompletionRequest, Message
from tests.support.scripted_engine import (
    Break,
    Call,
    Fail,
    Gate,
    Queued,
    Refusal,
    Reply,
    ScriptedEngine,
    wait_until,
)

HELLO = Message(role="user", content="Hello")


@pytest.fixture(scope="module")
def server():
    with ScriptedEngine(context=50, key="secret") as engine:
        yield engine


@pytest.fixture
def engine(server):
    server.reset()
    return server


def call(engine, action, key="secret", **options):
    async def run():
        async with EngineClient(f"{engine.url}/v1/", key, **options) as client:
            return await action(client)

    return asyncio.run(run())


def stream(engine, *messages, foreign=False, **fields):
    request = ChatRequest(messages=list(messages or [HELLO]), **fields)

    async def collect(client):
        return [event async for event in client.chat_stream(request)]

    return call(engine, collect, foreign=foreign)


def test_a_stream_becomes_typed_events(engine):
    engine.script(Reply(Queued(2), "Hi there", Call("add", {"a": 1}), cached_tokens=1))
    *events, end = stream(engine)
    assert events == [
        Waiting(2, 0, 2),
        TextDelta("Hi "),
        TextDelta("there"),
        ToolCallDelta(0, "call_0", "add", '{"a": 1}'),
    ]
    assert isinstance(end, Finished)
    assert (end.reason, end.usage.completion_tokens, end.usage.cached_tokens) == (
        "tool_calls",
        2,
        1,
    )


def test_a_stream_reads_the_same_wherever_the_network_cuts_it():
    chunk = {"choices": [{"delta": {"content": "a\u2028é\x85"}, "finish_reason": "stop"}]}
    data = f": ping\r\n\r\ndata:{json.dumps(chunk, ensure_ascii=False)}\r\n\r\n".encode()
    for cut in range(len(data)):
        decoder = StreamDecoder()
        assert [*decoder.feed(data[:cut]), *decoder.feed(data[cut:])] == [chunk]


def test_a_stream_that_breaks_off_is_an_error_and_can_be_continued(engine):
    engine.script(Reply("One two ", Break(), "three"))
    with pytest.raises(StreamBrokenError):
        stream(engine)
    said = Message(role="assistant", content="One tw")
    events = stream(engine, HELLO, said, continue_final_message=True)
    assert events[:-1] == [TextDelta("o "), TextDelta("three")]


def test_an_engine_that_dies_mid_reply_is_unavailable():
    async def read_until_death(client):
        async for _ in client.chat_stream(ChatRequest(messages=[HELLO])):
            await asyncio.to_thread(engine.stop)

    with ScriptedEngine(Reply("One ", Gate())) as engine:
        with pytest.raises(StreamBrokenError):
            call(engine, read_until_death)
        with pytest.raises(UnavailableError, match="cannot be reached"):
            stream(engine)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Refusal(503, "why"), UnavailableError),
        (Refusal(400, "why"), BadRequestError),
        (Refusal(400, "why: the request exceeds the available context size"), PromptTooLongError),
        (Refusal(500, "why"), EngineError),
        (Reply("One ", Fail("why")), EngineError),
    ],
)
def test_errors_are_typed_and_keep_the_reason(engine, reply, kind):
    engine.script(reply)
    with pytest.raises(EngineError, match="why") as caught:
        stream(engine)
    assert type(caught.value) is kind


def test_overload_says_when_to_retry(engine):
    engine.script(Refusal(429, retry_after=7))
    with pytest.raises(OverloadedError) as caught:
        stream(engine)
    assert caught.value.retry_after == 7


def test_a_wrong_key_is_not_blamed_on_the_request(engine):
    with pytest.raises(EngineError, match="refused our key") as caught:
        call(engine, lambda client: client.models(), key="wrong")
    assert not isinstance(caught.value, BadRequestError)


def test_closing_a_stream_disconnects(engine):
    async def read_one(client):
        async with aclosing(client.chat_stream(ChatRequest(messages=[HELLO]))) as events:
            await anext(events)
        return await asyncio.to_thread(wait_until, lambda: engine.disconnects)

    engine.script(Reply("One ", Gate(), "two"))
    assert call(engine, read_one) == engine.requests


def test_a_foreign_server_gets_no_extensions(engine):
    stream(engine, foreign=True, temperature=0, top_k=5, cache_salt="someone", priority=1)
    assert engine.requests == [
        {
            "model": "default",
            "messages": [{"role": "user", "content": "Hello"}],
            "temperature": 0,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
    ]


def test_whole_replies_models_and_health(engine):
    engine.script("All at once", "Plain")
    assert call(engine, lambda c: c.chat(ChatRequest(messages=[HELLO]))).text == "All at once"
    plain = call(engine, lambda c: c.relay(CompletionRequest(prompt="Hi")))
    assert plain["choices"][0]["text"] == "Plain"
    assert call(engine, lambda c: c.models())[0].max_model_len == 50
    assert call(engine, lambda c: c.health()).ready
    engine.not_ready = "Loading the model."
    assert call(engine, lambda c: c.health()).reason == "Loading the model."
