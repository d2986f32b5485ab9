"""Request bodies. None means the server's default, and unknown fields are ignored."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from inference.protocol.messages import Items, Message, Name, NamedToolChoice, Tool

EXTENSIONS = frozenset(
    {
        "add_generation_prompt",
        "cache_salt",
        "cache_salt_from",
        "cache_spill",
        "chat_template_kwargs",
        "continue_final_message",
        "ignore_eos",
        "min_p",
        "priority",
        "repetition_penalty",
        "top_k",
    }
)
"""The fields that OpenAI's specification lacks."""

MAX_PREDICTION = 1 << 18  # characters

Count = Annotated[int, Field(ge=0, lt=2**31)]
Bias = Annotated[float, Field(ge=-100, le=100)]
StopString = Annotated[str, Field(max_length=1024)]
Share = Annotated[float, Field(ge=0, le=1)]
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
_PROMPTS = Field(max_length=128)


class StreamOptions(BaseModel):
    include_usage: bool | None = None
    include_progress: bool | None = None


class JsonSchema(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    name: Name = "reply"
    description: str | None = None
    schema_: dict[str, Any] | None = Field(None, alias="schema")
    strict: bool | None = None


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class PredictedPart(BaseModel):
    type: Literal["text"]
    text: Annotated[str, Field(max_length=MAX_PREDICTION)]


class Prediction(BaseModel):
    """Text that the reply is expected to repeat much of. It changes only how fast that comes."""

    type: Literal["content"]
    content: (
        Annotated[str, Field(max_length=MAX_PREDICTION)]
        | Annotated[Items[PredictedPart], Field(min_length=1, max_length=1024)]
    )

    @classmethod
    def of(cls, text: str) -> Self | None:
        """As much of a text as a request may carry."""
        return cls(type="content", content=text[:MAX_PREDICTION]) if text else None

    @property
    def text(self) -> str:
        content = self.content
        return content if isinstance(content, str) else "".join(part.text for part in content)

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if len(self.text) > MAX_PREDICTION:
            raise ValueError(f"its parts have more than {MAX_PREDICTION} characters in all")
        return self


class SamplingDefaults(BaseModel):
    """The settings that a model's makers can recommend."""

    model_config = ConfigDict(allow_inf_nan=False)

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Share | None = None
    top_k: Annotated[int, Field(ge=-1, lt=2**31)] | None = None
    min_p: Share | None = None
    repetition_penalty: Annotated[float, Field(ge=0.01, le=100)] | None = None


class GenerationRequest(SamplingDefaults):
    """What chat and plain completions have in common."""

    model: Name = "default"
    max_tokens: Count | None = None
    n: Annotated[int, Field(ge=1, le=128)] | None = None
    stop: StopString | Annotated[Items[StopString], Field(max_length=32)] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    response_format: ResponseFormat | None = None

    presence_penalty: Annotated[float, Field(ge=-2, le=2)] | None = None
    frequency_penalty: Annotated[float, Field(ge=-2, le=2)] | None = None
    logit_bias: Annotated[dict[int, Bias], Field(fail_fast=True, max_length=4096)] | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    ignore_eos: bool | None = None

    priority: Annotated[int, Field(gt=-(2**31), lt=2**31)] | None = None
    cache_salt: Annotated[str, Field(max_length=1024)] | None = None
    cache_salt_from: Count | None = None
    cache_spill: bool | None = None


class TemplateOptions(BaseModel):
    enable_thinking: bool | None = None


NO_THINKING = TemplateOptions(enable_thinking=False)
"""For a request with few tokens to spend, which a model's reasoning would use up."""


class Conversation(BaseModel):
    """Everything that decides a chat's prompt."""

    messages: Annotated[Items[Message], Field(min_length=1)]
    tools: Annotated[Items[Tool], Field(max_length=128)] | None = None
    add_generation_prompt: bool | None = None
    reasoning_effort: ReasoningEffort | None = None
    chat_template_kwargs: TemplateOptions | None = None
    continue_final_message: bool | None = None


class ChatRequest(GenerationRequest, Conversation):
    max_completion_tokens: Count | None = None
    logprobs: bool | None = None
    top_logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    tool_choice: Literal["none", "auto", "required"] | NamedToolChoice | None = None
    parallel_tool_calls: bool | None = None
    prediction: Prediction | None = None
    # Read only to be refused: tools replaced it.
    functions: Annotated[list[Any], Field(max_length=128)] | None = None

    @property
    def wants_only_data(self) -> bool:
        """JSON or a required call. Such a reply has reasoning only if the request asks for it."""
        is_json = self.response_format is not None and self.response_format.type != "text"
        return is_json or self.tool_choice not in (None, "auto", "none")


class CompletionRequest(GenerationRequest):
    prompt: (
        str | Annotated[Items[str], _PROMPTS] | Items[int] | Annotated[Items[Items[int]], _PROMPTS]
    )
    echo: bool | None = None
    logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    best_of: Count | None = None
    suffix: str | None = None


class TokenizeRequest(BaseModel):
    """Either `prompt` or `messages`."""

    model: Name = "default"
    prompt: str | None = None
    add_special_tokens: bool | None = None
    messages: Annotated[Items[Message], Field(min_length=1)] | None = None
    tools: Annotated[Items[Tool], Field(max_length=128)] | None = None
    add_generation_prompt: bool | None = None
    reasoning_effort: ReasoningEffort | None = None
    chat_template_kwargs: TemplateOptions | None = None
    continue_final_message: bool | None = None
