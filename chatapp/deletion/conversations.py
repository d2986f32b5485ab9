"""Deleting a conversation, with what moderation holds of it."""

from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base import live, races
from chatapp.conversations import access
from chatapp.conversations.changes import scrub_soon
from chatapp.deletion import hiding
from chatapp.policies import erasure


@races.retried
def delete_conversation(user: User, conversation_id: UUID) -> None:
    access.locked_conversation(user, conversation_id)
    erasure.of_conversation(conversation_id)
    hiding.delete_conversations(access.conversations(user).filter(pk=conversation_id))
    scrub_soon()
    live.publish(user.pk, live.Hint("conversation_deleted", str(conversation_id)))
