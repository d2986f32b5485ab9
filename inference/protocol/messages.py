"""Messages and tools, as they appear in requests and in replies."""

import base64
from datetime import date
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

_Item = TypeVar("_Item")
Items = Annotated[list[_Item], Field(fail_fast=True)]
"""A list that is checked up to its first fault. Reporting a million would hold up every stream."""
Name = Annotated[str, Field(max_length=500)]

REASONING_OPEN, REASONING_CLOSE = "<think>", "</think>"

Role = Literal["system", "developer", "user", "assistant", "tool"]
Detail = Literal["auto", "low", "high"]


class FunctionCall(BaseModel):
    name: str
    arguments: str  # JSON


class ToolCall(BaseModel):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall


class Function(BaseModel):
    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class Tool(BaseModel):
    type: Literal["function"] = "function"
    function: Function


class FunctionName(BaseModel):
    name: Name


class NamedToolChoice(BaseModel):
    type: Literal["function"] = "function"
    function: FunctionName


class ImageUrl(BaseModel):
    url: str = Field("", repr=False)
    detail: Detail | None = None

    def data(self) -> bytes:
        """Raises ValueError, with the cause. The type that the URL claims is not believed."""
        header, _, payload = self.url.partition(",")
        if not (header[:5].lower() == "data:" and header[-7:].lower() == ";base64"):
            raise ValueError("addresses are not fetched. Send data:image/png;base64,... instead.")
        try:
            return base64.b64decode(payload + "==")
        except ValueError as error:
            raise ValueError("the image is not valid base64.") from error


class ContentPart(BaseModel):
    """Parts of other types keep their fields, for servers that can read them."""

    model_config = ConfigDict(extra="allow")

    type: Name = "text"
    text: str | None = None
    refusal: str | None = None
    image_url: ImageUrl | None = None


class Message(BaseModel):
    role: Role
    content: str | Items[ContentPart] | None = None
    reasoning_content: str | None = None
    name: Name | None = None
    tool_calls: Items[ToolCall] | None = None
    tool_call_id: str | None = None
    # On the first message, from a client that tells the model of later days itself: the date for
    # a template that writes one.
    chat_date: Annotated[date, PlainSerializer(date.isoformat)] | None = None

    @property
    def parts(self) -> list[ContentPart]:
        """Empty if the content is a plain string."""
        return self.content if isinstance(self.content, list) else []

    @property
    def text(self) -> str:
        """The content as one string, with a line break between parts."""
        if isinstance(self.content, list):
            return "\n".join(part.text or part.refusal or "" for part in self.content)
        return self.content or ""
