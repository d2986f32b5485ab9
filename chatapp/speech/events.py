"""The JSON of the voice sockets. Sound travels beside it in binary messages: mono, 16 bits."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from chatapp.conversations.values import Storable, Value


class VoiceText(BaseModel):
    """More of the reply that is being read aloud."""

    type: Literal["text"]
    text: Annotated[str, Storable]


class VoiceEnd(BaseModel):
    """No more text, or no more sound, will come."""

    type: Literal["end"]


VoiceMessage = Annotated[VoiceText | VoiceEnd, Field(discriminator="type")]


class VoiceLoading(Value):
    type: Literal["loading"] = "loading"
    downloaded: float | None  # the share, while a model downloads


class VoiceSignal(Value):
    """The models are loaded; the person has begun to speak; they have stopped; all is sent."""

    type: Literal["ready", "speech", "pause", "done"]


class VoiceHeard(Value):
    """All that was said so far. After a `final` one, the next starts afresh."""

    type: Literal["heard"] = "heard"
    text: str
    final: bool


class VoiceFailure(Value):
    type: Literal["error"] = "error"
    message: str


VoiceEvent = VoiceLoading | VoiceSignal | VoiceHeard | VoiceFailure
