"""The responses, as the reference describes them. Nothing is built from these at run time."""

from typing import Any, Literal

from pydantic import BaseModel, Field, RootModel

from inference.protocol import Message, Usage

_Reason = Literal["stop", "length", "tool_calls", "content_filter"]


class Model(BaseModel):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    max_model_len: int = Field(description="The context length, within your plan's.")
    reads_images: bool = Field(description="If not, it is given a description of each image.")


class ModelList(BaseModel):
    object: Literal["list"]
    data: list[Model] = Field(description="The default comes first.")


class _Choice(BaseModel):
    index: int
    logprobs: dict[str, Any] | None
    finish_reason: _Reason


class ChatChoice(_Choice):
    message: Message


class CompletionChoice(_Choice):
    text: str


class _Generated(BaseModel):
    id: str
    created: int
    model: str = Field(description="The model that answered, which may be a fallback.")
    usage: Usage


class ChatCompletion(_Generated):
    object: Literal["chat.completion"]
    choices: list[ChatChoice]


class Completion(_Generated):
    object: Literal["text_completion"]
    choices: list[CompletionChoice]


class Embedding(BaseModel):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str = Field(description="Of length one. In base64, it is float32.")


class EmbeddingUsage(BaseModel):
    prompt_tokens: int
    total_tokens: int


class EmbeddingList(BaseModel):
    object: Literal["list"]
    model: str
    data: list[Embedding]
    usage: EmbeddingUsage


class ModerationResult(BaseModel):
    flagged: bool
    categories: dict[str, bool]
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[Literal["text"]]]


class Moderation(BaseModel):
    id: str
    model: str
    results: list[ModerationResult]


class ErrorDetails(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class Transcription(BaseModel):
    text: str


class Sound(RootModel[bytes]):
    """In the `response_format` that was asked for."""


class Error(BaseModel):
    error: ErrorDetails
