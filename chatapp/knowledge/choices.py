"""Which knowledge bases a chat or a project uses, and whether it has lost one.

One that is no longer shared stays chosen, and works again if access returns. Of a deleted one
there is only `base_lost_at`. Neither is named, since its name is no longer theirs to read.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.text import storable
from chatapp.conversations import access as chats
from chatapp.conversations.changes import announce_settings
from chatapp.conversations.models import Conversation, Project
from chatapp.knowledge import access
from chatapp.knowledge.models import KnowledgeBase

Holder = Conversation | Project


def chosen(user: User, holder: Holder) -> list[str]:
    usable = holder.knowledge_bases.filter(pk__in=access.bases(user))
    return list(usable.order_by("name").values_list("pk", flat=True))


def has_lost(user: User, holder: Holder) -> bool:
    unshared = holder.knowledge_bases.exclude(pk__in=access.bases(user))
    return holder.base_lost_at is not None or unshared.exists()


def of_chat(user: User, conversation_id: UUID) -> tuple[list[str], bool]:
    """Those that it and its project can use, and whether either has lost one."""
    own = KnowledgeBase.objects.filter(conversations=conversation_id)
    inherited = KnowledgeBase.objects.filter(projects__conversations=conversation_id)
    held = KnowledgeBase.objects.filter(Q(pk__in=own) | Q(pk__in=inherited))
    is_readable = Exists(access.bases(user).filter(pk=OuterRef("pk")))
    bereft = Conversation.objects.filter(
        Q(base_lost_at__isnull=False) | Q(project__base_lost_at__isnull=False), pk=conversation_id
    )
    # One query, in which a row without an id stands for a deleted one.
    rows = list(
        held.values_list("pk", is_readable).union(bereft.values_list(Value(""), Value(False)))
    )
    return [key for key, is_readable in rows if is_readable], not all(ok for _, ok in rows)


def readable(user: User, base_ids: Sequence[str]) -> list[str]:
    found = access.bases(user).filter(pk__in=[storable(key) for key in base_ids])
    return list(found.values_list("pk", flat=True))


def usable(user: User, conversation_id: UUID, base_ids: Sequence[str], skip: bool) -> list[str]:
    """Of the ids that come with a message, those to check and add.

    One that cannot be read is a mistake, and stays in to be refused, unless the chat or its
    project has lost one, or the sender asks to `skip` it: a new chat's choice waited in its tab.
    """
    if not base_ids:
        return []
    conversation, found = chats.conversation(user, conversation_id), readable(user, base_ids)
    if set(found) == set(base_ids) or of_chat(user, conversation.id)[1]:
        return found
    if not skip:
        return list(base_ids)
    Conversation.objects.filter(pk=conversation.pk).update(base_lost_at=timezone.now())
    return found


@races.retried
def choose(user: User, holder: Holder, base_ids: Sequence[str]) -> None:
    """Exactly these from now on, less any that was lost while the person was choosing."""
    # Locked first, as by a message that adds a base. It may also have just been deleted.
    rows: QuerySet[Any] = type(holder).objects.all()
    holder = chats.one(rows.select_for_update(), holder.pk)
    if has_lost(user, holder):
        base_ids = readable(user, base_ids)
    holder.knowledge_bases.set([access.base(user, base_id) for base_id in base_ids])
    rows.filter(pk=holder.pk).update(base_lost_at=None)
    announce_settings(user)


@races.retried
def forget_lost(user: User, conversation: Conversation) -> None:
    choose(user, conversation, chosen(user, conversation))
    if project := conversation.project:
        choose(user, project, chosen(user, project))


def base_deleted(instance: KnowledgeBase, **_: Any) -> None:
    instance.conversations.update(base_lost_at=timezone.now())
    instance.projects.update(base_lost_at=timezone.now())
