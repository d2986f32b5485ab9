"""Response bodies, as far as the app reads them. Other fields are kept as they came."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator

from inference.protocol.messages import Message
from inference.protocol.requests import SamplingDefaults

Thinking = Literal["never", "optional", "always"]
"""Whether a model reasons before it answers. "always" means that it was taught no other way."""

PROGRESS_COMMENT = b": progress "
"""Starts a stream's progress line. It is an SSE comment, which other clients pass over."""

_MOST_TOKENS = 10**9


class _Response(BaseModel):
    model_config = ConfigDict(extra="allow")


class PromptTokensDetails(_Response):
    cached_tokens: int | None = None


class Usage(_Response):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0
    prompt_tokens_details: PromptTokensDetails | None = None

    @classmethod
    def read(cls, given: Any) -> Self | None:
        """What is null, or no count, is left out of `model_fields_set`. None if nothing is left."""
        if not isinstance(given, dict):
            return None
        kept = {k: v for k, v in given.items() if k not in cls.model_fields or _is_count(v)}
        details = given.get("prompt_tokens_details")
        if isinstance(details, dict) and _is_count(details.get("cached_tokens") or 0):
            kept["prompt_tokens_details"] = details
        else:
            kept.pop("prompt_tokens_details", None)
        has_counts = kept.get("prompt_tokens") or kept.get("completion_tokens")
        return cls.model_validate(kept) if has_counts else None

    @property
    def cached_tokens(self) -> int:
        details = self.prompt_tokens_details
        return min(details.cached_tokens or 0, self.prompt_tokens) if details else 0


def _is_count(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value <= _MOST_TOKENS and value == int(value)


class Alternative(_Response):
    token: str
    logprob: float


class TokenLogprobs(_Response):
    top_logprobs: list[Alternative] = []


class Logprobs(_Response):
    content: list[TokenLogprobs] | None = None


class ChatChoice(_Response):
    index: int = 0
    message: Message
    logprobs: Logprobs | None = None
    finish_reason: str | None = None


class ChatCompletion(_Response):
    id: str = ""
    model: str = ""
    choices: list[ChatChoice]
    usage: Usage | None = None

    @field_validator("usage", mode="before")
    @classmethod
    def _as_far_as_given(cls, given: Any) -> Usage | None:
        return Usage.read(given)

    @property
    def text(self) -> str:
        """The first choice's text."""
        return self.choices[0].message.text


class Traits(BaseModel):
    """What our engine tells of a model, and other servers do not."""

    thinking: Thinking | None = None
    thinks_by_default: bool = False
    native_tools: bool = False
    default_sampling: SamplingDefaults = SamplingDefaults()
    tokens_per_second: float | None = None  # expected, for one reply
    prompt_tokens_per_minute: int | None = None  # measured: the longest prompt read in a minute
    notice: str | None = None  # for an admin: why it is slow, or is not the model that was wanted
    replaces: list[str] = []  # the defaults before it, whose names now mean this one


class ModelCard(_Response, Traits):
    id: str
    max_model_len: int | None = None  # not every server tells
    reads_images: bool = False
    quick_model: str | None = None  # a small one to offer beside it

    @property
    def traits(self) -> Traits:
        return Traits.model_validate(self.model_dump())


class Tokenized(_Response):
    tokens: list[int]
    count: int
    max_model_len: int


def error_body(
    status: int, message: str, param: str | None = None, code: str | None = None
) -> dict[str, Any]:
    """An error in OpenAI's shape."""
    if status >= 500:
        kind = "server_error"
    else:
        kind = "rate_limit_error" if status == 429 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}
