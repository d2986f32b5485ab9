"""A streamed reply, from server-sent events to typed ones."""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

from inference.client.errors import StreamBrokenError, error_in, incompatible, is_error
from inference.protocol import PROGRESS_COMMENT, REASONING_CLOSE, REASONING_OPEN, Usage

_TEXT_FIELDS = ("content", "refusal", "reasoning_content", "reasoning")
_STRAY_BYTES = 8192
# The specification's four, and what other servers call the same.
_ENDINGS = {
    "stop": ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"),
    "length": ("length", "max_tokens", "model_length", "model_context_window_exceeded"),
    "tool_calls": ("tool_calls", "tool_call", "function_call", "tool_use"),
    "content_filter": ("content_filter", "safety", "recitation", "refusal", "sensitive"),
}
_REASONS = {name: reason for reason, names in _ENDINGS.items() for name in names}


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


def ending(finish_reason: object) -> str:
    """In the specification's words. Any that is not known to mean a whole reply is an error."""
    if reason := _REASONS.get(str(finish_reason).lower()):
        return reason
    is_word = isinstance(finish_reason, str) and finish_reason[:40].isidentifier()
    why = f" ({str(finish_reason)[:40]})" if is_word else ""
    raise StreamBrokenError(f"The model's server broke off the reply{why}.")


def has_news(chunk: Chunk) -> bool:
    """Servers also send empty chunks, to open a stream and to keep it alive."""
    return any(
        any(choice.get(name) for name in ("finish_reason", "text", "logprobs"))
        or any((choice.get("delta") or {}).get(name) for name in (*_TEXT_FIELDS, "tool_calls"))
        for choice in chunk.get("choices") or ()
    )


class StreamDecoder:
    """Cuts a response's bytes into chunks, and knows whether the stream came to its end."""

    def __init__(self, choices: int = 1, key: str | None = None) -> None:
        self._choices, self._key = choices, key
        self._partial_line = b""
        self._stray = b""  # what is no event: perhaps an error, under status 200
        self._started: set[int] = set()
        self._finished: set[int] = set()
        self._is_done = False

    @property
    def has_ended(self) -> bool:
        """Whether at most the usage is still to come."""
        return self._is_done or len(self._finished) == self._choices

    def feed(self, data: bytes) -> Iterator[Chunk | Waiting]:
        # Split as bytes: str.splitlines would also cut at a U+2028 inside a reply.
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        for line in lines:
            if line.startswith(PROGRESS_COMMENT + b"{"):
                progress = json.loads(line.removeprefix(PROGRESS_COMMENT))
                yield Waiting(
                    progress["queue_position"],
                    progress["prompt_tokens_read"],
                    progress["prompt_tokens"],
                    progress.get("images_read"),
                )
            elif line.startswith(b"data:"):
                if (payload := line[5:].strip()) == b"[DONE]":
                    self._is_done = True
                elif payload:
                    yield from self._chunks(payload)
            elif not line.startswith((b":", b"event:")) and len(self._stray) < _STRAY_BYTES:
                self._stray += line.strip()

    def check_complete(self) -> None:
        stray = self._stray + self._partial_line.strip()
        if stray and not self._started and not stray.startswith((b"data:", b":")):
            self._parse(stray)
            raise incompatible()
        if not self._finished or self._started != self._finished:
            raise StreamBrokenError("The model's server ended its stream before the reply's end.")

    def _chunks(self, payload: bytes) -> Iterator[Chunk]:
        chunk = self._parse(payload)
        choices = chunk.get("choices") or []
        if not isinstance(choices, list) or not all(map(self._is_choice, choices)):
            raise incompatible()
        for choice in choices:
            self._started.add(index := choice.get("index") or 0)
            if reason := choice.get("finish_reason"):
                try:
                    choice["finish_reason"] = ending(reason)
                except StreamBrokenError:
                    yield chunk | {"choices": [choice | {"finish_reason": None}]}  # its last words
                    raise
                self._finished.add(index)
        yield chunk

    def _parse(self, payload: bytes) -> Chunk:
        try:
            chunk = json.loads(payload)
        except ValueError as error:
            raise incompatible() from error
        if not isinstance(chunk, dict):
            raise incompatible()
        if is_error(chunk):
            raise error_in(chunk, self._key)
        return chunk

    def _is_choice(self, choice: Any) -> bool:
        if not (isinstance(choice, dict) and isinstance(delta := choice.get("delta") or {}, dict)):
            return False
        texts = (choice.get("text"), *map(delta.get, _TEXT_FIELDS))
        is_asked_for = (choice.get("index") or 0) in range(self._choices)
        return is_asked_for and all(isinstance(text or "", str) for text in texts)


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
        usage = Usage.read(chunk.get("usage")) or usage
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            text, thinking = _text_of(delta, thinking, choice.get("finish_reason"))
            if text:
                yield TextDelta(text)
            for call in delta.get("tool_calls") or ():
                function = call.get("function") or {}
                arguments = function.get("arguments") or ""
                yield ToolCallDelta(
                    call.get("index") or 0, call.get("id"), function.get("name"), arguments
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
