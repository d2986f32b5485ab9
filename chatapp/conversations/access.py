"""The one door to people's objects. Missing and forbidden look the same."""

from typing import TypeVar
from uuid import UUID

from django.db.models import Model, QuerySet

from chatapp.accounts.models import User
from chatapp.base.errors import NotFoundError
from chatapp.base.text import storable
from chatapp.conversations.models import Conversation, Message, Project, Share

M = TypeVar("M", bound=Model)


def conversations(user: User) -> QuerySet[Conversation]:
    return Conversation.objects.filter(owner=user)


def messages(user: User) -> QuerySet[Message]:
    return Message.objects.filter(conversation__owner=user)


def projects(user: User) -> QuerySet[Project]:
    return Project.objects.filter(owner=user)


def shares(user: User) -> QuerySet[Share]:
    return Share.objects.filter(conversation__owner=user).select_related("conversation")


def conversation(user: User, conversation_id: UUID) -> Conversation:
    return one(conversations(user), conversation_id)


def locked_conversation(user: User, conversation_id: UUID) -> Conversation:
    """Other writers wait until the caller's transaction ends. On SQLite they always do."""
    return one(conversations(user).select_for_update(), conversation_id)


def message_in(conversation: Conversation, message_id: UUID) -> Message:
    """A message of a conversation that has itself come through this door."""
    return one(conversation.messages.all(), message_id)


def message(user: User, message_id: UUID) -> Message:
    return one(messages(user).select_related("conversation"), message_id)


def project(user: User, project_id: UUID | str) -> Project:
    return one(projects(user), project_id)


def share(user: User, share_id: str) -> Share:
    return one(shares(user), share_id)


def one(visible: QuerySet[M], key: UUID | str) -> M:
    return required(visible.filter(pk=storable(str(key))).first(), visible.model)


def required(found: M | None, model: type[M]) -> M:
    if found is None:
        raise NotFoundError(f"There is no such {model._meta.verbose_name}.")
    return found
