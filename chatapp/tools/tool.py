"""What every tool is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.catalog import judges
from chatapp.conversations.models import Message
from chatapp.conversations.steps import Step, WebSource
from chatapp.policies.models import Policy
from chatapp.policies.opinions import SecondOpinion
from chatapp.tools import asking
from inference.protocol import ChatRequest, Function

Arguments = dict[str, Any]
URL = re.compile(r"https?://(?:[^\s<>\"()]|\([^\s<>\"()]*\))+")


@dataclass(frozen=True)
class ToolContext:
    """What a tool may know of the turn that calls it."""

    user: User
    policy: Policy
    reply_id: UUID
    leaf: Message | None  # the message being answered; None in a temporary chat
    file_ids: Sequence[str]  # a temporary chat's files
    is_first: bool  # whether the message opens its chat
    chosen_tool: str | None
    question: str  # its text, as moderation left it
    room: int  # characters for the result
    earlier: Sequence[Step] = ()  # of this reply
    base_ids: Sequence[str] = ()  # a temporary chat's knowledge bases
    found_ids: Sequence[str] = ()  # the files of which the model is shown something

    @property
    def is_temporary(self) -> bool:
        return self.leaf is None

    def second_opinion(self) -> SecondOpinion:
        return judges.second_opinion(self.user, self.policy)


@dataclass(frozen=True)
class ToolOutput:
    text: str
    failed: bool = False
    sources: Sequence[WebSource] = ()  # they stand in for `text`, and are moderated one by one
    files: Mapping[str, bytes] = field(default_factory=dict)
    read_file_ids: Sequence[str] = ()


class Tool(ABC):
    function: Function
    title: str
    summary: str  # for the person who chooses it
    purpose = ""  # for the judge
    examples: Sequence[str] = ()  # of messages that need it
    has_side_effects = False  # a call that may have begun is never made again
    sends_out = False  # its arguments, which a model writes, go to another server or program
    tries = 1  # when the person chose it: how often the model may write a call that fails

    @property
    def name(self) -> str:
        return self.function.name

    @abstractmethod
    async def run(self, arguments: Arguments, context: ToolContext) -> ToolOutput:
        """The arguments follow the function's schema. Raises ToolError."""

    def needs_approval(self, arguments: Arguments, context: ToolContext) -> bool:
        return False

    def is_called_for(self, context: ToolContext) -> bool:
        """Whether the message may need it, whatever its words mean."""
        return False

    def arguments_in(self, context: ToolContext) -> Arguments | None:
        """Those that the person's message gives by itself, with no model to misread it."""
        return None

    async def ask(self, request: ChatRequest, context: ToolContext) -> None:
        """Make `request`, which holds the conversation, one for this tool's arguments."""
        request.messages = asking.followed_by(request.messages, asking.for_arguments(self.function))
        request.response_format = asking.format_of(self.function)

    def as_json(self, answer: str) -> str:
        """The arguments in the answer to `ask`."""
        return answer


def function_of_one(name: str, description: str, parameter: str, meaning: str) -> Function:
    text = {"type": "string", "description": meaning}
    parameters = {"type": "object", "properties": {parameter: text}, "required": [parameter]}
    return Function(name=name, description=description, parameters=parameters)


def shortened(text: str, room: int) -> str:
    """The end is kept too, since that is where errors and totals are."""
    if len(text) <= room:
        return text
    half = room // 2
    return (
        f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[len(text) - half :]}"
    )
