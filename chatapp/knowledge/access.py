"""The one door to files and knowledge bases. Missing and forbidden look the same."""

from collections.abc import Iterable
from uuid import UUID

from django.contrib.auth.models import Group
from django.db.models import Exists, OuterRef, Q, QuerySet

from chatapp.accounts.models import User
from chatapp.base.errors import ForbiddenError
from chatapp.base.prepared import Prepared
from chatapp.base.text import storable
from chatapp.conversations import tree
from chatapp.conversations.access import one, required
from chatapp.conversations.models import Message
from chatapp.knowledge.models import Attachment, Entry, File, KnowledgeBase


def bases(user: User) -> QuerySet[KnowledgeBase]:
    """Their own, and those shared with a group of theirs."""
    shared = KnowledgeBase.objects.filter(groups__user=user).values("pk")
    return KnowledgeBase.objects.filter(Q(owner=user) | Q(pk__in=shared))


def files(user: User) -> QuerySet[File]:
    """Their own, and those in a knowledge base that they may read."""
    entered = Entry.objects.filter(file=OuterRef("pk"), base__in=bases(user))
    return File.objects.filter(Q(owner=user) | Exists(entered))


def groups(user: User) -> QuerySet[Group]:
    """Those with which they may share."""
    return (Group.objects.all() if user.is_superuser else user.groups.all()).order_by("name")


def base(user: User, base_id: str) -> KnowledgeBase:
    return required(_base.first(user, storable(base_id)), KnowledgeBase)


@Prepared
def _base(user: User, base_id: str) -> QuerySet[KnowledgeBase]:
    return bases(user).filter(pk=base_id)


def file(user: User, file_id: str) -> File:
    return one(files(user), file_id)


@Prepared
def readable(user: User, file_ids: list[str]) -> QuerySet[File, str]:
    """Those of these that they may read now."""
    return files(user).filter(pk__in=file_ids).values_list("pk", flat=True)


def own_base(user: User, base_id: str) -> KnowledgeBase:
    found = base(user, base_id)
    if found.owner_id != user.pk:
        raise ForbiddenError("Only its owner can change this knowledge base.")
    return found


def own_file(user: User, file_id: str) -> File:
    found = file(user, file_id)
    if found.owner_id != user.pk:
        raise ForbiddenError("Only its owner can do this with a file.")
    return found


def attachments(user: User, leaf: Message) -> list[Attachment]:
    """Those on the branch that ends at `leaf`, oldest first."""
    rows = _attached_down_to(user, leaf.conversation_id, leaf.depth)
    if not rows:
        return []
    on_branch = {message.id for message in tree.branch(leaf.id, from_depth=rows[0].message.depth)}
    return [row for row in rows if row.message_id in on_branch]


@Prepared
def _attached_down_to(user: User, conversation_id: UUID, depth: int) -> QuerySet[Attachment]:
    nearby = Attachment.objects.filter(
        message__conversation=conversation_id, message__depth__lte=depth, file__in=files(user)
    )
    return nearby.select_related("file", "message").order_by("message__depth", "pk")


def of_chat(user: User, leaf: Message) -> list[File]:
    return list(dict.fromkeys(row.file for row in attachments(user, leaf)))


def searchable(user: User, base_ids: Iterable[str]) -> list[str]:
    """The ids of the files in those of these knowledge bases that they may read now."""
    return _ready_in(user, list(base_ids))


@Prepared
def _ready_in(user: User, base_ids: list[str]) -> QuerySet[Entry, str]:
    chosen = bases(user).filter(pk__in=base_ids)
    entries = Entry.objects.filter(base__in=chosen, file__status=File.Status.READY)
    return entries.values_list("file", flat=True)
