"""Walks over a conversation's tree of messages. Each is one query, however deep the tree."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db import connection
from django.db.models import Q

from chatapp.conversations.models import Message

_NO_LIMIT = 2**31 - 1

_ANCESTORS = """
    WITH RECURSIVE branch (id, parent_id, depth, steps) AS (
        SELECT id, parent_id, depth, 1 FROM conversations_message WHERE id = %s
        UNION ALL
        SELECT m.id, m.parent_id, m.depth, branch.steps + 1
        FROM branch JOIN conversations_message m ON m.id = branch.parent_id
        WHERE branch.steps < %s AND branch.depth > %s
    )
    SELECT m.* FROM branch JOIN conversations_message m ON m.id = branch.id
    WHERE branch.depth >= %s ORDER BY branch.steps DESC
"""

_NEWEST_LEAF = """
    WITH RECURSIVE below (id, created_at) AS (
        SELECT id, created_at FROM conversations_message WHERE id = %s
        UNION ALL
        SELECT m.id, m.created_at FROM below JOIN conversations_message m ON m.parent_id = below.id
    )
    SELECT id FROM below
    WHERE NOT EXISTS (SELECT 1 FROM conversations_message m WHERE m.parent_id = below.id)
    ORDER BY created_at DESC, id DESC LIMIT 1
"""


def branch(leaf_id: UUID, limit: int | None = None, from_depth: int = 0) -> list[Message]:
    """The last `limit` messages on the way from the root to `leaf_id`, oldest first."""
    parameters = [db_id(leaf_id), limit or _NO_LIMIT, from_depth, from_depth]
    return list(Message.objects.raw(_ANCESTORS, parameters))


def newest_leaf(message_id: UUID) -> UUID:
    """The end of the most recently written branch through a message."""
    return next(iter(Message.objects.raw(_NEWEST_LEAF, [db_id(message_id)]))).id


def siblings(messages: Sequence[Message]) -> dict[UUID | None, list[UUID]]:
    """For messages of one conversation: each parent's children, oldest first."""
    if not messages:
        return {}
    parents = [message.parent_id for message in messages if message.parent_id]
    family = Q(parent__in=parents)
    if len(parents) < len(messages):
        family |= Q(conversation=messages[0].conversation_id, depth=0)
    rows = Message.objects.filter(family).order_by("created_at", "id")
    children: dict[UUID | None, list[UUID]] = defaultdict(list)
    for parent_id, message_id in rows.values_list("parent", "id"):
        children[parent_id].append(message_id)
    return children


def exists(message_id: UUID) -> bool:
    return Message.objects.filter(id=message_id).exists()


def db_id(message_id: UUID) -> object:
    return Message._meta.get_field("id").get_db_prep_value(message_id, connection)
