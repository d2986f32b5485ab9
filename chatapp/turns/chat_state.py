"""A conversation as a new turn finds it: read once before its lock, and once under it."""

from dataclasses import dataclass, replace
from datetime import datetime
from types import EllipsisType
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from chatapp.accounts.models import User
from chatapp.conversations import access
from chatapp.conversations.models import LIVE, Conversation, Message, Status, Turn
from chatapp.conversations.values import ReplySettings
from chatapp.knowledge.models import Attachment, KnowledgeBase
from chatapp.policies import cooldowns
from chatapp.policies.access import for_user
from chatapp.policies.models import Unchecked
from chatapp.turns import early_moderation
from chatapp.turns.request import Prefetched, TurnRequest, request_for


@dataclass(frozen=True)
class Preview:
    """What the checks before a message is stored go by."""

    conversation: Conversation  # with its project and its leaf
    turn: TurnRequest  # less the message

    def still_holds(self, now: Conversation) -> bool:
        """Whether the conversation was at rest then, and has not moved since."""
        then = self.conversation
        same = all(
            getattr(then, name) == getattr(now, name)
            for name in ("updated_at", "leaf_id", "project_id")
        )
        return same and not (then.leaf and then.leaf.is_live)


@dataclass(frozen=True)
class Locked:
    conversation: Conversation
    cooldown_ends: datetime | None
    replies_ahead: int  # anyone's, that have yet to begin
    has_unchecked: bool  # messages that no classifier has read
    has_files: bool  # attached, or in a knowledge base of its own or its project's


def preview(
    user: User,
    conversation_id: UUID,
    asked: ReplySettings,
    content: str = "",
    parent_id: UUID | EllipsisType | None = ...,
) -> Preview:
    """If `content` is to follow its leaf, the classifier starts on that at once."""
    chats = access.conversations(user).select_related("project", "leaf")
    found, policy = access.one(chats, conversation_id), for_user(user)
    is_next = content and parent_id in (..., found.leaf_id)
    earlier = early_moderation.begin(user, policy, found.leaf_id, content) if is_next else None
    turn = request_for(user, found, asked, policy)
    return Preview(found, replace(turn, prefetched=Prefetched(said_before=earlier)))


def lock(user: User, conversation_id: UUID) -> Locked:
    """As `access.locked_conversation`, in the same one query."""
    facts: dict[str, Any] = {
        "cooldown_ends": Subquery(cooldowns.ends(user)),
        "replies_ahead": Coalesce(_REPLIES_AHEAD, 0),
        "has_unchecked": _HAS_UNCHECKED,
        "has_files": _HAS_FILES,
    }
    locking: QuerySet[Any] = access.conversations(user).select_for_update()
    found = access.one(locking.annotate(**facts), conversation_id)
    return Locked(found, **{name: getattr(found, name) for name in facts})


_DUE = Turn.objects.filter(due_at__isnull=False).exclude(after__status__in=LIVE)
_REPLIES_AHEAD = Subquery(  # With a join instead, SQLite would scan every message.
    Message.objects.filter(id__in=_DUE.values("reply"), status=Status.QUEUED)
    .values("status")
    .annotate(number=Count("pk"))
    .values("number")
)
_HAS_UNCHECKED = Exists(Unchecked.objects.filter(conversation=OuterRef("pk")))
_HAS_FILES = (
    Exists(Attachment.objects.filter(message__conversation=OuterRef("pk")))
    | Exists(KnowledgeBase.conversations.through.objects.filter(conversation=OuterRef("pk")))
    | Exists(KnowledgeBase.projects.through.objects.filter(project=OuterRef("project")))
)
