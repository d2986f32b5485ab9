"""What a turn is asked to do."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.conversations.models import Conversation, Message
from chatapp.conversations.values import ReplySettings
from chatapp.turns.prompt import ModelCard, PromptMessage, PromptRequest

_MAX_RESERVE = 4096


def new_seed() -> int:
    return secrets.randbits(31)


@dataclass(frozen=True)
class Order:
    user: User
    settings: ReplySettings
    instructions: str
    leaf: Message | None = None  # the message to answer; None in a temporary chat
    unsaved: Sequence[PromptMessage] = ()  # a temporary chat's messages
    seed: int = field(default_factory=new_seed)
    asked_at: datetime = field(default_factory=timezone.now)
    raw_start: int = 0  # `max_tokens` counts the output from this character on

    @property
    def is_temporary(self) -> bool:
        return self.leaf is None

    def prompt_request(self, model: ModelCard, *, warming: bool = False) -> PromptRequest:
        # The reserve ignores `max_tokens`, or changing that would move the window of history.
        reserve = min(model.context_length // 4, _MAX_RESERVE)
        return PromptRequest(
            self.user, model, self.instructions, reserve, self.leaf, self.unsaved, warming
        )


def instructions_for(user: User, conversation: Conversation | None) -> str:
    project = conversation.project if conversation else None
    parts = (user.instructions.strip(), project.instructions.strip() if project else "")
    return "\n\n".join(part for part in parts if part)


def settings_for(
    user: User, conversation: Conversation | None, asked: ReplySettings
) -> ReplySettings:
    of_conversation = conversation.reply_settings if conversation else {}
    return ReplySettings.layered(user.reply_settings, of_conversation, asked.chosen())
