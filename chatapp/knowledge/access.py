"""The one door to files and knowledge bases. Missing and forbidden look the same."""

from collections.abc import Iterable

from django.contrib.auth.models import Group
from django.db.models import Exists, OuterRef, Q, QuerySet

from chatapp.accounts.models import User
from chatapp.base.errors import ConflictError, ForbiddenError, RefusalError
from chatapp.conversations import tree
from chatapp.conversations.access import one
from chatapp.conversations.models import Message
from chatapp.knowledge import outdated
from chatapp.knowledge.models import Attachment, Entry, File, KnowledgeBase
from retrieval.reading.omissions import HIDDEN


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
    return one(bases(user), base_id)


def file(user: User, file_id: str) -> File:
    return one(files(user), file_id)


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


def original(user: User, file_id: str) -> File:
    """A file whose bytes they may download."""
    found = file(user, file_id)
    if refusal := refusal_of_original(user.pk, found):
        outdated.hurry([found.pk])
        raise refusal
    return found


def may_use_original(user: User, shared: File) -> bool:
    """Whether a model or a program may have its bytes."""
    return refusal_of_original(user.pk, shared) is None


def refusal_of_original(user_id: int, shared: File) -> RefusalError | None:
    """Another person's document is given only once it is known to hide nothing.

    A web page is no exception. It is served as its source, which puts hidden text in plain view.
    """
    if shared.owner_id == user_id or shared.kind != File.Kind.DOCUMENT:
        return None
    if shared.is_pending or shared.is_outdated:
        return ConflictError("This file has yet to be checked for hidden content. Try again soon.")
    if shared.status == File.Status.FAILED:
        return ForbiddenError(
            "Only its owner can open this file, because it could not be checked for hidden content."
        )
    if any(map(shared.omissions.get, HIDDEN)):
        return ForbiddenError("Only its owner can open this file, because it has hidden content.")
    return None


def attachments(user: User, leaf: Message) -> list[Attachment]:
    """Those on the branch that ends at `leaf`, oldest first."""
    nearby = Attachment.objects.filter(
        message__conversation=leaf.conversation_id,
        message__depth__lte=leaf.depth,
        file__in=files(user),
    )
    rows = list(nearby.select_related("file", "message").order_by("message__depth", "pk"))
    if not rows:
        return []
    on_branch = {message.id for message in tree.branch(leaf.id, from_depth=rows[0].message.depth)}
    return [row for row in rows if row.message_id in on_branch]


def of_chat(user: User, leaf: Message) -> list[File]:
    return list(dict.fromkeys(row.file for row in attachments(user, leaf)))


def searchable(user: User, base_ids: Iterable[str]) -> list[str]:
    """The ids of the files in those of these knowledge bases that they may read now."""
    chosen = bases(user).filter(pk__in=list(base_ids))
    entries = Entry.objects.filter(base__in=chosen, file__status=File.Status.READY)
    return list(entries.values_list("file", flat=True))
