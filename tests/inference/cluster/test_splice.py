"""Streams as the engine's own formats write them, cut anywhere and chunked in any way."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from inference.cluster.splice import DivergedError, Splice
from inference.server.choices import Delta
from inference.server.formats import ChatWriter
from inference.structured.call_parser import CallPiece

THOUGHT, TEXT, ARGUMENTS = "Hm, so.", "Two\n\nlines 🙂\u2028data: {", '{"a": 12}'


def stream(size, thought=THOUGHT, text=TEXT):
    def pieces(whole):
        return [whole[at : at + size] for at in range(0, len(whole), size)]

    deltas = [Delta(reasoning=piece) for piece in pieces(thought)]
    deltas += [Delta(text=piece) for piece in pieces(text)]
    deltas += [
        Delta(calls=[CallPiece(index=0, name=None if at else "add", arguments=piece)])
        for at, piece in enumerate(pieces(ARGUMENTS))
    ]
    deltas += [Delta(finish_reason="tool_calls")]
    writer = ChatWriter("model", None, scored=False, counted=True)
    events = [writer.chunk(index, delta) for delta in deltas for index in (0, 1)]
    ending = writer.usage_chunk({"total_tokens": 9}) + "data: [DONE]\n\n"
    return (": progress {}\n\n" + "".join(events) + ending).encode()


@given(st.integers(1, 5), st.integers(1, 5), st.floats(0, 1), st.integers(20, 700))
@example(1, 1, 1.0, 20)  # cut between the usage and the end
def test_the_client_gets_one_whole_reply(first_size, second_size, share, read_size):
    splice, first, second = Splice(), stream(first_size), stream(second_size)
    sent = splice.feed(first[: int(share * (len(first) - 1))])
    assert not splice.has_ended
    splice.start_again()
    for at in range(0, len(second), read_size):
        sent += splice.feed(second[at : at + read_size])
    assert splice.has_ended

    *events, done = [line[6:] for line in sent.split(b"\n") if line.startswith(b"data: ")]
    chunks = [json.loads(event) for event in events]
    assert done == b"[DONE]"
    assert len({chunk["id"] for chunk in chunks}) == 1
    assert [chunk["usage"] for chunk in chunks if chunk["usage"]] == [{"total_tokens": 9}]
    for index in (0, 1):
        choices = [c for chunk in chunks for c in chunk["choices"] if c["index"] == index]
        deltas = [choice["delta"] for choice in choices]
        calls = [call for delta in deltas for call in delta.get("tool_calls", ())]
        assert "".join(delta.get("role", "") for delta in deltas) == "assistant"
        assert "".join(delta.get("reasoning_content", "") for delta in deltas) == THOUGHT
        assert "".join(delta.get("content") or "" for delta in deltas) == TEXT
        assert "".join(call["function"]["arguments"] for call in calls) == ARGUMENTS
        assert [call["function"]["name"] for call in calls if "id" in call] == ["add"]
        assert [c["finish_reason"] for c in choices if c["finish_reason"]] == ["tool_calls"]


@pytest.mark.parametrize(
    "change", [{"text": "Too"}, {"text": "T"}, {"thought": "Hm"}, {"thought": THOUGHT + " Or"}]
)
def test_a_second_run_that_writes_something_else_is_not_joined_on(change):
    splice, first = Splice(), stream(2)
    splice.feed(first[: first.index(b'"in"')])
    splice.start_again()
    with pytest.raises(DivergedError):
        splice.feed(stream(3, **change))
