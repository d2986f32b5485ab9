"""The one way to reach an engine: our own, or any other OpenAI-compatible server."""

from inference.client.errors import (
    BadRequestError,
    EngineError,
    OverloadedError,
    PromptTooLongError,
    StreamBrokenError,
    UnavailableError,
)
from inference.client.events import ChatEvent, Finished, TextDelta, ToolCallDelta, Waiting
from inference.client.host import HostClient
from inference.client.http import EngineClient, Health

__all__ = [
    "BadRequestError",
    "ChatEvent",
    "EngineClient",
    "EngineError",
    "Finished",
    "Health",
    "HostClient",
    "OverloadedError",
    "PromptTooLongError",
    "StreamBrokenError",
    "TextDelta",
    "ToolCallDelta",
    "UnavailableError",
    "Waiting",
]
