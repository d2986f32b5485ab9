"""What a person does to conversations and projects, short of asking for a reply."""

from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import live, preconditions, races, reserve
from chatapp.base.jobs.registry import enqueue
from chatapp.conversations import access, tree
from chatapp.conversations.jobs import scrub
from chatapp.conversations.models import Conversation
from chatapp.conversations.values import ReplySettings

_SCRUB_DELAY = timedelta(minutes=5)  # so that a run of deletions shares one scrub


def announce(conversation: Conversation) -> None:
    """Tell the owner's open tabs, once the transaction has committed."""
    live.publish(conversation.owner_id, live.Hint("conversation", str(conversation.id)))


def scrub_soon() -> None:
    """Have the text that this transaction removes cleared from the database's files too."""
    if reserve.is_needed():
        enqueue(scrub, key="full disk")
    else:
        enqueue(scrub, key="conversation", delay=_SCRUB_DELAY)


@races.retried
def create(
    user: User, conversation_id: UUID | None, project_id: UUID | None, settings: ReplySettings
) -> Conversation:
    """Start a conversation, or return the one that an earlier call with this id started."""
    project = access.project(user, project_id) if project_id else None
    conversation, created = Conversation.objects.get_or_create(
        id=conversation_id or uuid4(),
        defaults={"owner": user, "project": project, "reply_settings": settings.chosen()},
    )
    if created:
        announce(conversation)
    return access.conversation(user, conversation.id)


@races.retried
def update(
    user: User,
    conversation_id: UUID,
    settings: ReplySettings | None,
    expected: preconditions.Values | None = None,
    **values: Any,
) -> Conversation:
    conversation = access.locked_conversation(user, conversation_id)
    expected = dict(expected or {})
    if conversation.renamed_at is None:  # nobody typed it, and the model's may arrive at any time
        expected.pop("title", None)
    preconditions.check(
        expected,
        vars(conversation) | conversation.reply_settings,
        values | (settings.model_dump(exclude_unset=True) if settings else {}),
    )
    if values.get("project_id"):
        access.project(user, values["project_id"])
    if settings is not None:
        values["reply_settings"] = settings.applied_to(conversation.reply_settings)
    if "title" in values:
        values |= {"title_is_final": True, "renamed_at": timezone.now()}
    for name, value in values.items():
        setattr(conversation, name, value)
    conversation.save(update_fields=values)
    announce(conversation)
    return conversation


@races.retried
def switch_branch(user: User, conversation_id: UUID, message_id: UUID) -> Conversation:
    """Make the newest branch through a message the current one."""
    conversation = access.locked_conversation(user, conversation_id)
    conversation.leaf_id = tree.newest_leaf(access.message_in(conversation, message_id).id)
    conversation.save(update_fields=["leaf"])
    announce(conversation)
    return conversation


def announce_settings(user: User) -> None:
    """Have the person's open tabs read their preferences, projects, memories and bases again."""
    live.publish(user.pk, live.Hint("settings"))
