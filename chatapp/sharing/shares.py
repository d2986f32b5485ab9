"""Links to a branch as it stood when its owner previewed it.

A share holds no second copy of any text. A message only ever grows, unless moderation takes some
of it away, so a snapshot is each message's length and digest. What is deleted, withdrawn or
redacted in the chat is thereby gone from its shares too. The exception is a message that an import
completes: see `preserve`.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from uuid import UUID

from django.core import signing

from chatapp.accounts.models import Site, User
from chatapp.base import races
from chatapp.base.errors import ConflictError, ForbiddenError, NotFoundError, UnauthenticatedError
from chatapp.base.text import storable
from chatapp.conversations import access, tree
from chatapp.conversations.changes import scrub_soon
from chatapp.conversations.models import Conversation, Message, Role, Share, Status
from chatapp.conversations.titles import from_first_words
from chatapp.knowledge.models import Attachment, File
from chatapp.policies.access import effective_policy, require
from chatapp.policies.models import Unchecked

_PICTURES = ("image/gif", "image/jpeg", "image/png", "image/webp")
_UNTITLED = "Shared chat"


@dataclass(frozen=True)
class Excerpt:
    """What a snapshot has of one message."""

    id: str
    length: int
    digest: str
    chart_ids: list[str]
    file_count: int  # with the charts
    wording: str | None = None  # what is shown instead, if the message was rewritten since

    def text_in(self, content: str) -> str | None:
        """None if the message no longer starts as it did."""
        if _digest(text := content[: self.length]) != self.digest:
            return None
        return text if self.wording is None else self.wording


@dataclass(frozen=True)
class SharedMessage:
    id: UUID
    role: str
    content: str
    charts: list[File]
    files_left_out: int


@dataclass(frozen=True)
class ShareView:
    """What a reader gets. No more than this: traces and steps quote memories and files."""

    title: str
    messages: list[SharedMessage]
    withdrawn: int  # messages that have gone since


def preview(user: User, conversation_id: UUID) -> tuple[ShareView, str]:
    """What a link made now would show, and a token with which `create` stores exactly that."""
    conversation = access.conversation(user, conversation_id)
    require(effective_policy(user), "sharing")
    title, excerpts = _snapshot(conversation)
    stored = {"title": title, "excerpts": list(map(asdict, excerpts))}
    token = _signer(conversation).sign_object(stored, compress=True)
    return _view(conversation, title, excerpts), token


@races.retried
def create(
    user: User, conversation_id: UUID, *, public: bool, title: str | None, token: str | None
) -> Share:
    """A link to what was previewed, or else to the current branch. A repeat gives the same link."""
    conversation = access.locked_conversation(user, conversation_id)
    require(effective_policy(user), "sharing")
    if public and not Site.current().public_shares:
        raise ForbiddenError("Your admin has not allowed public links.")
    suggested, excerpts = _previewed(conversation, token) if token else _snapshot(conversation)
    values = {"public": public, "title": title or suggested}
    stored = list(map(asdict, excerpts))
    same = (link for link in conversation.shares.filter(**values) if _excerpts(link) == excerpts)
    return next(same, None) or conversation.shares.create(excerpts=stored, **values)


def revoke(user: User, share_id: str) -> None:
    access.share(user, share_id).delete()
    scrub_soon()


def view(share: Share) -> ShareView:
    return _view(share.conversation, share.title, _excerpts(share))


def chart(share: Share, file_id: str) -> File:
    holding = [each for each in _excerpts(share) if file_id in each.chart_ids]
    for message in _view(share.conversation, share.title, holding).messages:
        for file in message.charts:
            if file.pk == file_id:
                return file
    raise NotFoundError("There is no such chart.")


def preserve(message: Message, before: str) -> None:
    """Have links go on showing what they did of a message that is rewritten, and loses nothing."""
    if message.content.startswith(before):
        return
    now = message.content
    for share in Share.objects.filter(conversation=message.conversation_id):
        for at, excerpt in enumerate(_excerpts(share)):
            if excerpt.id == str(message.id) and (text := excerpt.text_in(before)) is not None:
                kept = replace(excerpt, length=len(now), digest=_digest(now), wording=text)
                share.excerpts[at] = asdict(kept)
                Share.objects.filter(pk=share.pk).update(excerpts=share.excerpts)


def _excerpts(share: Share) -> list[Excerpt]:
    return [Excerpt(**each) for each in share.excerpts]


def _signer(conversation: Conversation) -> signing.Signer:
    return signing.Signer(salt=f"share preview {conversation.id}")


def _previewed(conversation: Conversation, token: str) -> tuple[str, list[Excerpt]]:
    try:
        stored = _signer(conversation).unsign_object(token)
    except signing.BadSignature:
        raise ConflictError("This preview is out of date. Open Share again.") from None
    return stored["title"], [Excerpt(**each) for each in stored["excerpts"]]


def _snapshot(conversation: Conversation) -> tuple[str, list[Excerpt]]:
    """The current branch, without what was blocked or has yet to be checked."""
    if conversation.leaf_id is None:
        raise ConflictError("There is nothing to share yet.")
    unchecked = Unchecked.objects.filter(conversation=conversation)
    hidden = set(unchecked.values_list("message", flat=True))
    files = _files(conversation)
    messages = [
        message
        for message in tree.branch(conversation.leaf_id)
        if (message.content or files[message.id])
        and message.status != Status.BLOCKED
        and message.id not in hidden
    ]
    excerpts = [
        Excerpt(
            str(message.id),
            len(message.content),
            _digest(message.content),
            [file.pk for file in files[message.id] if _is_chart(file, message, conversation)],
            len(files[message.id]) + (message.removed_files or 0),
        )
        for message in messages
    ]
    return _title(conversation, messages), excerpts


def _is_chart(file: File, message: Message, conversation: Conversation) -> bool:
    """A reply's files are those that its tools made."""
    is_made = message.role == Role.ASSISTANT and file.owner_id == conversation.owner_id
    return is_made and file.media_type in _PICTURES


def _title(conversation: Conversation, shared: Sequence[Message]) -> str:
    """The chat's own, unless it may have been made from a message that is not shared."""
    if conversation.renamed_at:
        return conversation.title
    first = next((message for message in shared if message.role == Role.USER), None)
    if first is None:
        return _UNTITLED
    openings = conversation.messages.filter(role=Role.USER, depth__lte=first.depth)
    if conversation.title_is_final and not openings.exclude(id=first.id).exists():
        return conversation.title or _UNTITLED
    return from_first_words(first.content) or _UNTITLED


def _view(conversation: Conversation, title: str, excerpts: Sequence[Excerpt]) -> ShareView:
    passed = Message.objects.filter(conversation=conversation).exclude(status=Status.BLOCKED)
    standing = passed.only("role", "content").in_bulk([UUID(each.id) for each in excerpts])
    files, messages = _files(conversation), []
    for at, excerpt in enumerate(excerpts):
        message = standing.get(UUID(excerpt.id))
        if message and (text := excerpt.text_in(message.content)) is not None:
            charts = [file for file in files[message.id] if file.pk in excerpt.chart_ids]
            left_out = excerpt.file_count - len(charts)
            messages.append(SharedMessage(message.id, message.role, text, charts, left_out))
        elif at == 0:  # A title usually repeats its words.
            title = _UNTITLED
    return ShareView(title, messages, len(excerpts) - len(messages))


def _files(conversation: Conversation) -> defaultdict[UUID, list[File]]:
    attachments = Attachment.objects.filter(message__conversation=conversation)
    files = defaultdict(list)
    for attachment in attachments.select_related("file").order_by("pk"):
        files[attachment.message_id].append(attachment.file)
    return files


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def shared_with(reader: User | None, share_id: str) -> Share:
    """A share that `reader` may read. A signed-out reader cannot tell private from revoked."""
    readable = Share.objects.filter(conversation__owner__is_active=True)
    readable = readable.select_related("conversation__owner")
    found = readable.filter(pk=storable(share_id)).first()
    if found and not effective_policy(found.conversation.owner).sharing:
        found = None
    if reader is None and not (found and found.public and Site.current().public_shares):
        raise UnauthenticatedError("Sign in to open this link.")
    return access.required(found, Share)
