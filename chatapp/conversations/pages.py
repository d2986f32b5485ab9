"""Lists, a page at a time. A page costs the same however far down it is."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar
from uuid import UUID

from django.db.models import Q, QuerySet

from chatapp.base.errors import InvalidError
from chatapp.conversations import access, tree
from chatapp.conversations.models import Conversation, Message

T = TypeVar("T")
Cursor = TypeVar("Cursor")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class Page(Generic[T, Cursor]):
    items: list[T]
    next: Cursor | None


def of_conversations(
    conversations: QuerySet[Conversation], cursor: str | None, limit: int
) -> Page[Conversation, str]:
    """The most recently active first."""
    if cursor:
        time, last_id = _parse(cursor)
        conversations = conversations.filter(
            Q(updated_at__lt=time) | Q(updated_at=time, id__lt=last_id)
        )
    found = list(conversations.order_by("-updated_at", "-id")[: limit + 1])
    if len(found) <= limit:
        return Page(found, None)
    last = found[limit - 1]
    return Page(found[:limit], f"{(last.updated_at - _EPOCH) // _TICK}_{last.id.hex}")


def of_messages(conversation: Conversation, before: UUID | None, limit: int) -> Page[Message, UUID]:
    """The messages above `before`, or the end of the current branch. Oldest first."""
    end = access.message_in(conversation, before).parent_id if before else conversation.leaf_id
    messages = tree.branch(end, limit) if end else []
    return Page(messages, messages[0].id if messages and messages[0].parent_id else None)


def _parse(cursor: str) -> tuple[datetime, UUID]:
    try:
        ticks, last_id = cursor.split("_")
        return _EPOCH + int(ticks) * _TICK, UUID(last_id)
    except (ValueError, OverflowError):
        raise InvalidError("The place to continue from is not one that Hearth gave.") from None
