"""A stream's chunks, and the whole response that they add up to.

The engine is always asked for a stream, so that both kinds of response are moderated, timed and
cancelled by the same code.
"""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

Json = dict[str, Any]

TEXT_FIELDS = ("reasoning_content", "reasoning", "content", "refusal")
"""Of a chat's delta. Servers differ in which of the first two they use."""

FILTERED = "content_filter"


class Envelope:
    """What all chunks of one response share."""

    def __init__(self, model: str, *, is_chat: bool, counted: bool) -> None:
        self._counted = counted
        self._tail = {"usage": None} if counted and is_chat else {}
        self._head = {
            "id": ("chatcmpl-" if is_chat else "cmpl-") + secrets.token_hex(12),
            "object": "chat.completion.chunk" if is_chat else "text_completion",
            "created": int(time.time()),
            "model": model,
        }

    def around(self, choice: Json) -> Json:
        return self._head | {"choices": [choice]} | self._tail

    def closing(self, usage: Json) -> list[Json]:
        return [self._head | {"choices": [], "usage": usage}] if self._counted else []


def whole(chunks: Sequence[Json]) -> Json:
    """The last chunk must be the one with the usage."""
    by_index = defaultdict[int, list[Json]](list)
    for chunk in chunks:
        for choice in chunk["choices"]:
            by_index[choice["index"]].append(choice)
    choices = [_whole_choice(by_index[index]) for index in sorted(by_index)]
    return chunks[-1] | {"object": chunks[-1]["object"].removesuffix(".chunk"), "choices": choices}


def joined_logprobs(parts: Iterable[Json | None]) -> Json | None:
    joined: Json = {}
    for part in filter(None, parts):
        for name, values in part.items():
            if values is None:
                joined.setdefault(name, None)
            elif joined.get(name) is None:
                joined[name] = list(values)
            else:
                joined[name] += values
    return joined or None


def _whole_choice(parts: list[Json]) -> Json:
    last = parts[-1]
    if last["finish_reason"] == FILTERED:
        parts = [last]  # nothing has been sent yet, so all of it can be withdrawn
    body: Json
    if "delta" in last:
        body = {"message": _message([part["delta"] for part in parts])}
    else:
        body = {"text": "".join(part["text"] for part in parts)}
    logprobs = joined_logprobs(part["logprobs"] for part in parts)
    return {
        "index": last["index"],
        **body,
        "logprobs": logprobs,
        "finish_reason": last["finish_reason"],
    }


def _message(deltas: list[Json]) -> Json:
    calls: dict[int, Json] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls", ())):
        call = calls.setdefault(
            piece["index"],
            {"id": "", "type": "function", "function": {"name": "", "arguments": ""}},
        )
        call["id"] = piece.get("id") or call["id"]
        for name, text in piece["function"].items():
            call["function"][name] += text
    message: Json = {"role": "assistant", "content": None if calls else "", "refusal": None}
    for name in TEXT_FIELDS:
        if text := "".join(delta.get(name, "") for delta in deltas):
            message[name] = text
    return message | ({"tool_calls": list(calls.values())} if calls else {})
