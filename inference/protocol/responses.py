"""Response bodies, as far as the app reads them. Other fields are kept as they came."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from inference.protocol.messages import Message

PROGRESS_COMMENT = b": progress "
"""Starts a stream's progress line. It is an SSE comment, which other clients pass over."""


class _Response(BaseModel):
    model_config = ConfigDict(extra="allow")


class PromptTokensDetails(_Response):
    cached_tokens: int | None = None


class Usage(_Response):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0
    prompt_tokens_details: PromptTokensDetails | None = None

    @property
    def cached_tokens(self) -> int:
        details = self.prompt_tokens_details
        return (details.cached_tokens or 0) if details else 0


class ChatChoice(_Response):
    index: int = 0
    message: Message
    finish_reason: str | None = None


class ChatCompletion(_Response):
    id: str = ""
    model: str = ""
    choices: list[ChatChoice]
    usage: Usage | None = None

    @property
    def text(self) -> str:
        """The first choice's text."""
        return self.choices[0].message.text


class ModelCard(_Response):
    id: str
    max_model_len: int | None = None  # not every server tells
    reads_images: bool = False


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
