import asyncio
import itertools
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
    RateLimitedError,
    RejectedError,
    StalledError,
    StreamBrokenError,
    TextDelta,
    ToolCallDelta,
    UnavailableError,
    Waiting,
    http,
)
from inference.client.events import StreamDecoder
from inference.protocol import ChatRequest, CompletionRequest, Message, Prediction, Usage
from tests.support.scripted_engine import (
    Break,
    Call,
    End,
    Fail,
    Gate,
    Queued,
    Raw,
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


def stream(engine, *messages, external=False, **fields):
    request = ChatRequest(messages=list(messages or [HELLO]), **fields)

    async def collect(client):
        return [event async for event in client.chat_stream(request)]

    return call(engine, collect, external=external)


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


def test_an_external_server_gets_no_extensions(engine):
    stream(engine, external=True, temperature=0, top_k=5, cache_salt="someone", priority=1)
    assert engine.requests == [
        {
            "model": "default",
            "messages": [{"role": "user", "content": "Hello"}],
            "temperature": 0,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
    ]


@pytest.mark.parametrize("external", [True, False])
def test_an_external_server_gets_only_a_prediction_that_is_relayed(engine, external):
    request = ChatRequest(messages=[HELLO], prediction=Prediction.of("Hi"))
    stream(engine, external=external, prediction=request.prediction)
    call(engine, lambda c: c.chat(request), external=external)
    call(engine, lambda c: c.relay(request), external=external)
    assert ["prediction" in each for each in engine.requests] == [not external, not external, True]


@pytest.mark.parametrize(("external", "sent"), [(True, None), (False, "Hm.")])
def test_past_reasoning_goes_only_to_our_own_engine(engine, external, sent):
    past = Message(role="assistant", content="Hi", reasoning_content="Hm.")
    call(engine, lambda c: c.chat(ChatRequest(messages=[HELLO, past, HELLO])), external=external)
    assert engine.requests[0]["messages"][1].get("reasoning_content") == sent


def test_whole_replies_models_and_health(engine):
    engine.script("All at once", "Plain")
    assert call(engine, lambda c: c.chat(ChatRequest(messages=[HELLO]))).text == "All at once"
    plain = call(engine, lambda c: c.relay(CompletionRequest(prompt="Hi")))
    assert plain["choices"][0]["text"] == "Plain"
    assert call(engine, lambda c: c.models())[0].max_model_len == 50
    assert call(engine, lambda c: c.health()).ready
    engine.not_ready = "Loading the model."
    assert call(engine, lambda c: c.health()).reason == "Loading the model."


def chunk_of(text=None, reason=None, **more):
    chunk = {"choices": [{"delta": {"content": text}, "finish_reason": reason}]} | more
    return f"data: {json.dumps(chunk)}\n\n".encode()


def whole(engine):
    return call(engine, lambda client: client.chat(ChatRequest(messages=[HELLO])))


@pytest.mark.parametrize("reason", ["abort", "error", "insufficient_system_resource", None, 7])
def test_only_a_known_ending_makes_a_reply_whole(engine, reason):
    choice = {"message": {"role": "assistant", "content": "Half"}, "finish_reason": reason}
    engine.script(Reply("Half", End(reason)), Raw(json.dumps({"choices": [choice]}).encode()))
    with pytest.raises(StreamBrokenError):
        stream(engine)
    with pytest.raises(EngineError):
        whole(engine)


def test_other_servers_names_for_an_ending_are_understood(engine):
    engine.script(*(Reply("a", End(name)) for name in ("eos_token", "MAX_TOKENS", "safety")))
    assert [stream(engine)[-1].reason for _ in range(2)] == ["stop", "length"]
    with pytest.raises(BadRequestError, match="withheld"):
        whole(engine)


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (Refusal(429, "No credit.", "insufficient_quota"), RejectedError, "no quota.*No credit"),
        (Refusal(402), RejectedError, "no quota"),
        (Refusal(403), RejectedError, "refused our key"),
        (Refusal(404), RejectedError, "does not have the model"),
        (Refusal(400, code="model_not_found"), RejectedError, "does not have the model"),
        (Refusal(404, "No endpoint supports tool use."), BadRequestError, "tool use"),
        (Raw(status=308), RejectedError, "redirects"),
        (Refusal(429, "Slow down."), RateLimitedError, "Slow down"),
        (Refusal(429, "Full.", "queue_full"), OverloadedError, "Full"),
        (Raw(b"<h1>Oops</h1>", 408), UnavailableError, "^The model's .* 408 Request Timeout.$"),
        (Raw(b"<h1>Oops</h1>", 413), PromptTooLongError, "too large"),
        (Raw(b"<h1>Oops</h1>", 502), UnavailableError, "502 Bad Gateway.$"),
        (Raw(b"<html>\n<h1>Sign in</h1>"), EngineError, "not that of an OpenAI"),
        (Raw(b'{"error":\n "Bad secret\\u0000"}'), EngineError, r"^Bad \[key\] $"),
        (Raw(chunk_of(error={"type": "insufficient_quota"})), RejectedError, "no quota"),
        (Raw(chunk_of(error={"type": "invalid_request_error"})), BadRequestError, "an error"),
        (Raw(chunk_of(["a"])), EngineError, "not that of an OpenAI"),
        (Raw(b'data: {"choices": "a"}\n'), EngineError, "not that of an OpenAI"),
    ],
)
def test_each_answer_of_a_server_is_sorted_and_put_into_words(engine, answer, kind, words):
    engine.script(answer)
    with pytest.raises(EngineError, match=words) as caught:
        stream(engine)
    assert type(caught.value) is kind


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("2.5", 3), ("Fri, 01 Jan 2100 00:00:00 GMT", 86_400), ("-4", 1), ("nan", 1), ("soon", 1)],
)
def test_retry_after_is_read_in_any_form(engine, header, seconds):
    engine.script(Raw(status=429, headers={"retry-after": header}))
    with pytest.raises(RateLimitedError) as caught:
        stream(engine)
    assert caught.value.retry_after == seconds


@pytest.mark.parametrize(
    "answer",
    [
        Raw(status=None),
        Raw(forever=b""),
        Raw(status=500, forever=b" "),
        Raw(chunk_of("Begun"), forever=b": keep-alive\n\n"),
        Raw(forever=chunk_of("")),
    ],
)
def test_a_server_with_no_news_is_given_up(engine, answer, monkeypatch):
    monkeypatch.setattr(http, "READ_TIMEOUT_SECONDS", 0.05)
    engine.default, default = answer, engine.default
    try:
        for ask in (stream, whole):
            with pytest.raises(StalledError, match="sent nothing"):
                ask(engine)
    finally:
        engine.default = default


@pytest.mark.parametrize("work", ["computed_tokens", "encoded_tiles"])
def test_an_engine_that_works_for_others_is_waited_for(engine, monkeypatch, work):
    def stats():
        if (done := next(counter)) == 6:
            gate.open()
        return {"computed_tokens": 0, work: done}

    monkeypatch.setattr(http, "READ_TIMEOUT_SECONDS", 0.05)
    engine.stats, counter = stats, itertools.count()
    engine.script(Reply(gate := Gate(), "Now"))
    assert stream(engine)[0] == TextDelta("Now")


def test_requests_that_wait_together_share_one_look_at_the_engine(engine):
    counter = itertools.count(1)
    engine.stats = lambda: {"computed_tokens": next(counter)}

    async def look(client):
        return [await asyncio.gather(*(client._work_done() for _ in range(50))) for _ in range(2)]

    assert call(engine, look) == [[1] * 50, [2] * 50]


def test_a_whole_reply_stands_if_the_connection_then_hangs(engine, monkeypatch):
    monkeypatch.setattr(http, "_AFTER_THE_END_SECONDS", 0.05)
    engine.script(Raw(chunk_of("All", "stop"), forever=b""))
    assert stream(engine) == [TextDelta("All"), Finished("stop", None)]


def test_counts_are_taken_as_far_as_they_are_given():
    usage = Usage.read({"prompt_tokens": 5, "completion_tokens": None, "total_tokens": -1})
    assert usage.model_dump(exclude_unset=True) == {"prompt_tokens": 5}
    assert Usage.read({"prompt_tokens": None, "prompt_tokens_details": 3}) is None
