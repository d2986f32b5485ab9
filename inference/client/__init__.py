"""The one way to reach an engine: our own, or any other OpenAI-compatible server."""

from inference.client.errors import (
    BadRequestError,
    EngineError,
    NotReadyError,
    OverloadedError,
    PromptTooLongError,
    RateLimitedError,
    RejectedError,
    StalledError,
    StreamBrokenError,
    UnavailableError,
)
from inference.client.events import ChatEvent, Finished, TextDelta, ToolCallDelta, Waiting
from inference.client.host import HostClient
from inference.client.http import READ_TIMEOUT_SECONDS, EngineClient

__all__ = [
    "READ_TIMEOUT_SECONDS",
    "BadRequestError",
    "ChatEvent",
    "EngineClient",
    "EngineError",
    "Finished",
    "HostClient",
    "NotReadyError",
    "OverloadedError",
    "PromptTooLongError",
    "RateLimitedError",
    "RejectedError",
    "StalledError",
    "StreamBrokenError",
    "TextDelta",
    "ToolCallDelta",
    "UnavailableError",
    "Waiting",
]
