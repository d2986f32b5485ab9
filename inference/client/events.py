"""A streamed reply, from server-sent events to typed ones."""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

from inference.client.errors import EngineError, StreamBrokenError, error_details
from inference.protocol import PROGRESS_COMMENT, REASONING_CLOSE, REASONING_OPEN, Usage


@dataclass(frozen=True, slots=True)
class Waiting:
    """Why there are no words yet."""

    queue_position: int  # 1 is next; 0 once the prompt is being read
    prompt_tokens_read: int
    prompt_tokens: int
    images_read: float | None = None  # from 0 to 1, while images are being encoded


@dataclass(frozen=True, slots=True)
class TextDelta:
    text: str


@dataclass(frozen=True, slots=True)
class ToolCallDelta:
    """A call's first delta has its id and name. Join the `arguments` of one `index`."""

    index: int
    id: str | None
    name: str | None
    arguments: str


@dataclass(frozen=True, slots=True)
class Finished:
    """Always the last event."""

    reason: str  # "stop", "length", "tool_calls" or "content_filter"
    usage: Usage | None


ChatEvent = Waiting | TextDelta | ToolCallDelta | Finished
Chunk = dict[str, Any]


class StreamDecoder:
    """Cuts a response's bytes into chunks, and knows whether the stream came to its end."""

    def __init__(self) -> None:
        self._partial_line = b""
        self._started: set[int] = set()
        self._finished: set[int] = set()

    def feed(self, data: bytes) -> Iterator[Chunk | Waiting]:
        # Split as bytes: str.splitlines would also cut at a U+2028 inside a reply.
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        for line in lines:
            if line.startswith(PROGRESS_COMMENT):
                progress = json.loads(line.removeprefix(PROGRESS_COMMENT))
                yield Waiting(
                    progress["queue_position"],
                    progress["prompt_tokens_read"],
                    progress["prompt_tokens"],
                    progress.get("images_read"),
                )
            elif line.startswith(b"data:") and line[5:].strip() not in (b"[DONE]", b""):
                yield self._chunk(line[5:])

    def check_complete(self) -> None:
        if not self._finished or self._started != self._finished:
            raise StreamBrokenError("The engine's stream ended before the reply did.")

    def _chunk(self, payload: bytes) -> Chunk:
        try:
            chunk = json.loads(payload)
        except ValueError as error:
            raise EngineError("The engine's stream is not valid JSON.") from error
        if not isinstance(chunk, dict) or chunk.get("error"):
            raise EngineError(str(error_details(chunk).get("message", "The engine failed.")))
        for choice in chunk.get("choices") or ():
            self._started.add(choice.get("index", 0))
            if choice.get("finish_reason"):
                self._finished.add(choice.get("index", 0))
        return chunk


async def chat_events(
    chunks: AsyncIterator[Chunk | Waiting], begun: str = ""
) -> AsyncIterator[ChatEvent]:
    """The events of a chat stream with one choice, which continues the text of `begun`.

    Reasoning comes as text between its tags, which is how the app stores and shows it.
    """
    reason, usage = "stop", None
    thinking = begun.lstrip().startswith(REASONING_OPEN) and REASONING_CLOSE not in begun
    async for chunk in chunks:
        if isinstance(chunk, Waiting):
            yield chunk
            continue
        if chunk.get("usage"):
            usage = Usage.model_validate(chunk["usage"])
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            text, thinking = _text_of(delta, thinking, choice.get("finish_reason"))
            if text:
                yield TextDelta(text)
            for call in delta.get("tool_calls") or ():
                function = call.get("function") or {}
                arguments = function.get("arguments") or ""
                yield ToolCallDelta(
                    call.get("index", 0), call.get("id"), function.get("name"), arguments
                )
            reason = choice.get("finish_reason") or reason
    yield Finished(reason, usage)


def _text_of(delta: Chunk, thinking: bool, finish_reason: str | None) -> tuple[str, bool]:
    """Also says whether a block of reasoning is open after it. One that is cut short stays so."""
    text = delta.get("reasoning_content") or delta.get("reasoning") or ""
    if text and not thinking:
        text, thinking = f"{REASONING_OPEN}\n{text}", True
    answer = delta.get("content") or delta.get("refusal") or ""
    if thinking and (answer or delta.get("tool_calls") or finish_reason not in (None, "length")):
        text, thinking = f"{text}\n{REASONING_CLOSE}\n\n", False
    return text + answer, thinking
