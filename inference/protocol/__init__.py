"""The OpenAI-compatible protocol between the app and any engine, with our extensions."""

from inference.protocol.hosting import HostedModel, HostedStatus, HostPlan, HostStatus
from inference.protocol.messages import (
    ContentPart,
    Function,
    FunctionCall,
    Message,
    NamedToolChoice,
    Tool,
    ToolCall,
)
from inference.protocol.parsing import Body, MalformedError, parse_request
from inference.protocol.requests import (
    EXTENSIONS,
    ChatRequest,
    CompletionRequest,
    Conversation,
    GenerationRequest,
    JsonSchema,
    ResponseFormat,
    StreamOptions,
    TokenizeRequest,
)
from inference.protocol.responses import (
    PROGRESS_COMMENT,
    ChatChoice,
    ChatCompletion,
    ModelCard,
    PromptTokensDetails,
    Tokenized,
    Usage,
    error_body,
)

__all__ = [
    "EXTENSIONS",
    "PROGRESS_COMMENT",
    "Body",
    "ChatChoice",
    "ChatCompletion",
    "ChatRequest",
    "CompletionRequest",
    "ContentPart",
    "Conversation",
    "Function",
    "FunctionCall",
    "GenerationRequest",
    "HostPlan",
    "HostStatus",
    "HostedModel",
    "HostedStatus",
    "JsonSchema",
    "MalformedError",
    "Message",
    "ModelCard",
    "NamedToolChoice",
    "PromptTokensDetails",
    "ResponseFormat",
    "StreamOptions",
    "TokenizeRequest",
    "Tokenized",
    "Tool",
    "ToolCall",
    "Usage",
    "error_body",
    "parse_request",
]
