"""Responses in OpenAI's shapes. A stream's usual chunk is put together from strings, for speed."""

import json
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from inference.server.choices import Delta, ScoredToken
from inference.structured.call_parser import CallPiece
from inference.text.tokenizer import Tokenizer

Json = dict[str, Any]

# ASCII, because many clients split a stream at Unicode line breaks too.
to_json = json.JSONEncoder(separators=(",", ":")).encode
_IMPOSSIBLE = -9999.0  # the specification's stand-in for the logarithm of zero


class ResponseWriter(ABC):
    id_prefix: str
    whole_object: str
    chunk_object: str

    def __init__(self, model: str, tokenizer: Tokenizer, *, scored: bool, counted: bool) -> None:
        """`scored` replies have logprobs, and `counted` streams end with their usage."""
        self._tokenizer = tokenizer
        self.scored = scored
        self.counted = counted
        self._head = {
            "id": self.id_prefix + secrets.token_hex(12),
            "created": int(time.time()),
            "model": model,
        }
        head = self._head | {"object": self.chunk_object}
        self._chunk_start = f'data: {to_json(head)[:-1]},"choices":['
        self._chunk_end = "]}\n\n"

    def chunk(self, index: int, delta: Delta) -> str:
        logprobs = to_json(self._logprobs(delta.scores)) if self.scored else "null"
        reason = f'"{delta.finish_reason}"' if delta.finish_reason else "null"
        return (
            f'{self._chunk_start}{{"index":{index},{self._chunk_field(index, delta)},'
            f'"logprobs":{logprobs},"finish_reason":{reason}}}{self._chunk_end}'
        )

    def usage_chunk(self, usage: Json) -> str:
        return f'{self._chunk_start}],"usage":{to_json(usage)}}}\n\n'

    def whole(self, choices: Sequence[Sequence[Delta]], usage: Json) -> str:
        written = []
        for index, deltas in enumerate(choices):
            text = "".join(delta.text for delta in deltas)
            reasoning = "".join(delta.reasoning for delta in deltas)
            calls = [piece for delta in deltas for piece in delta.calls]
            scores = [score for delta in deltas for score in delta.scores]
            choice = {
                "index": index,
                **self._whole_field(Delta(text, reasoning, calls)),
                "logprobs": self._logprobs(scores) if self.scored else None,
                "finish_reason": deltas[-1].finish_reason,
            }
            written.append(to_json(choice))  # one at a time, as the encoder keeps the GIL
        head = to_json(self._head | {"object": self.whole_object})[:-1]
        return f'{head},"choices":[{",".join(written)}],"usage":{to_json(usage)}}}'

    def _label(self, token: int) -> str:
        """A token as text, with the bytes of a split character escaped."""
        return self._tokenizer.piece(token).decode(errors="backslashreplace")

    @abstractmethod
    def _chunk_field(self, index: int, delta: Delta) -> str: ...

    @abstractmethod
    def _whole_field(self, whole: Delta) -> Json: ...

    @abstractmethod
    def _logprobs(self, scores: Sequence[ScoredToken]) -> Json: ...


class ChatWriter(ResponseWriter):
    id_prefix = "chatcmpl-"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"

    def __init__(self, model: str, tokenizer: Tokenizer, *, scored: bool, counted: bool) -> None:
        super().__init__(model, tokenizer, scored=scored, counted=counted)
        self._introduced: set[int] = set()
        if counted:
            self._chunk_end = '],"usage":null}\n\n'

    def chunk(self, index: int, delta: Delta) -> str:
        if index in self._introduced:
            return super().chunk(index, delta)
        # The role goes alone: the official client counts a first chunk's logprobs twice.
        introduction = super().chunk(index, Delta())
        self._introduced.add(index)
        return introduction + super().chunk(index, delta)

    def _chunk_field(self, index: int, delta: Delta) -> str:
        if index not in self._introduced:
            return '"delta":{"role":"assistant","content":""}'
        if not delta.calls and not delta.reasoning:
            return f'"delta":{{"content":{to_json(delta.text)}}}' if delta.text else '"delta":{}'
        fields: Json = {"content": delta.text or None}
        if delta.reasoning:
            fields["reasoning_content"] = delta.reasoning
        if calls := _join(delta.calls):
            fields["tool_calls"] = [{"index": number, **call} for number, call in calls.items()]
        return f'"delta":{to_json(fields)}'

    def _whole_field(self, whole: Delta) -> Json:
        message: Json = {"role": "assistant", "content": whole.text, "refusal": None}
        if whole.reasoning:
            message["reasoning_content"] = whole.reasoning
        if calls := _join(whole.calls):
            message |= {"content": whole.text or None, "tool_calls": list(calls.values())}
        return {"message": message}

    def _logprobs(self, scores: Sequence[ScoredToken]) -> Json:
        content = [
            self._entry(score.token, score.logprob.logprob)
            | {"top_logprobs": [self._entry(*pair) for pair in score.logprob.alternatives]}
            for score in scores
            if score.logprob
        ]
        return {"content": content, "refusal": None}

    def _entry(self, token: int, logprob: float) -> Json:
        piece = list(self._tokenizer.piece(token))
        return {"token": self._label(token), "logprob": _finite(logprob), "bytes": piece}


class CompletionWriter(ResponseWriter):
    id_prefix = "cmpl-"
    whole_object = chunk_object = "text_completion"

    def _chunk_field(self, index: int, delta: Delta) -> str:
        return f'"text":{to_json(delta.text)}'

    def _whole_field(self, whole: Delta) -> Json:
        return {"text": whole.text}

    def _logprobs(self, scores: Sequence[ScoredToken]) -> Json:
        return {
            "tokens": [self._label(score.token) for score in scores],
            "token_logprobs": [_finite(s.logprob.logprob) if s.logprob else None for s in scores],
            "top_logprobs": [self._top(score) for score in scores],
            "text_offset": [score.offset for score in scores],
        }

    def _top(self, score: ScoredToken) -> dict[str, float] | None:
        if score.logprob is None:
            return None
        pairs = (*score.logprob.alternatives, (score.token, score.logprob.logprob))
        return {self._label(token): _finite(logprob) for token, logprob in pairs}


def _join(pieces: Sequence[CallPiece]) -> dict[int, Json]:
    """One entry for each call that the pieces belong to. A call gets its id with its name."""
    calls: dict[int, Json] = {}
    for piece in pieces:
        if piece.name is not None:
            calls[piece.index] = {
                "id": f"call_{secrets.token_hex(12)}",
                "type": "function",
                "function": {"name": piece.name, "arguments": ""},
            }
        call = calls.setdefault(piece.index, {"function": {"arguments": ""}})
        call["function"]["arguments"] += piece.arguments
    return calls


def _finite(logprob: float) -> float:
    return max(_IMPOSSIBLE, logprob)
