"""What a turn is asked to do."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID, uuid4, uuid5

from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.days import Day
from chatapp.catalog import judges
from chatapp.catalog.cards import Catalog
from chatapp.conversations.models import Conversation, Message
from chatapp.conversations.values import ReplySettings
from chatapp.history.instructions import instructions_for, system_text
from chatapp.history.prompt import PromptMessage, PromptRequest
from chatapp.knowledge.models import File, Source
from chatapp.llm.cards import ModelCard
from chatapp.plans.admission import Grant
from chatapp.plans.limits import Limits, limits_for
from chatapp.policies.access import for_user
from chatapp.policies.models import Policy
from chatapp.policies.opinions import SecondOpinion

_MAX_RESERVE = 4096


def new_seed() -> int:
    return secrets.randbits(31)


@dataclass(frozen=True)
class Prefetched:
    """What was read a moment ago, as the message was stored. By default, nothing is known.

    It serves the first try of a turn that starts at once, in the process that stored it.
    """

    catalog: Catalog | None = None
    said_before: list[str] | None = None  # what moderation reads with the message
    may_have_unchecked: bool = True  # earlier messages that no classifier has read
    may_have_files: bool = True  # or knowledge bases
    may_have_other_replies: bool = True


@dataclass(frozen=True)
class TurnRequest:
    user: User
    settings: ReplySettings
    instructions: str  # the person's and the project's
    leaf: Message | None = None  # the message to answer; None in a temporary chat
    unsaved: Sequence[PromptMessage] = ()  # a temporary chat's messages
    seed: int = field(default_factory=new_seed)
    asked_at: datetime = field(default_factory=timezone.now)
    today: Day = field(default_factory=Day.today)  # the person's, when they asked for this reply
    raw_start: int = 0  # `max_tokens` counts the output from this character on
    reply_id: UUID = field(default_factory=uuid4)
    policy: Policy = field(default_factory=Policy)
    limits: Limits = field(default_factory=Limits)
    priority: int = 0  # in the engine's queue; lower goes first
    is_regenerated: bool = False
    file_ids: Sequence[str] = ()  # a temporary chat's files
    base_ids: Sequence[str] = ()  # and its knowledge bases
    read_all_ids: Sequence[str] = ()  # and the files of which this reply is to read all
    sources: Sequence[Source] = ()  # what goes with the message, once it is gathered
    to_rewrite: Sequence[File] = ()  # if any, the reply is these files, rewritten as asked
    draft: str = ""  # the answer to a similar question, which only makes the reply faster
    grant: Grant | None = None  # its slot, if that was taken as the message was stored
    prefetched: Prefetched = Prefetched()

    @property
    def is_temporary(self) -> bool:
        return self.leaf is None

    @property
    def attempt(self) -> UUID:
        """The same for all tries of a reply, and new when the person asks for Continue or Retry."""
        return uuid5(self.reply_id, str(self.asked_at.timestamp()))

    @property
    def question(self) -> str:
        return self.leaf.content if self.leaf else self.unsaved[-1].content

    @property
    def opening(self) -> str | None:
        """A chat's first message, the first time it is answered. A smaller model may take it."""
        if self.leaf is None:
            return self.unsaved[0].content if len(self.unsaved) == 1 else None
        return None if self.leaf.depth or self.is_regenerated else self.leaf.content

    @property
    def system_text(self) -> str:
        return system_text(self.policy, self.instructions)

    def second_opinion(self) -> SecondOpinion:
        return judges.second_opinion(self.user, self.policy, self.priority)

    def prompt_request(self, model: ModelCard, *, warming: bool = False) -> PromptRequest:
        # The reserve ignores `max_tokens`, or changing that would move the window of history.
        reserve = min(model.context_length // 4, _MAX_RESERVE)
        return PromptRequest(
            self.user,
            model,
            self.system_text,
            reserve,
            self.leaf,
            self.unsaved,
            warming,
            self.sources,
            today=self.today,
        )


def request_for(
    user: User,
    conversation: Conversation | None,
    asked: ReplySettings,
    policy: Policy | None = None,
) -> TurnRequest:
    """The request that a message sent now would get, less the message."""
    return TurnRequest(
        user,
        settings_for(user, conversation, asked),
        instructions_for(user, conversation),
        policy=policy or for_user(user),
        limits=limits_for(user),
    )


def settings_for(
    user: User, conversation: Conversation | None, asked: ReplySettings
) -> ReplySettings:
    of_conversation = conversation.reply_settings if conversation else {}
    return ReplySettings.layered(user.reply_settings, of_conversation, asked.chosen())
