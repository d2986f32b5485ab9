"""A person's data as JSON, one conversation or one piece of a file at a time."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import BaseModel

from chatapp.accounts.models import User
from chatapp.conversations import access
from chatapp.conversations.models import Conversation, Feedback, Message, Project, Status
from chatapp.conversations.values import Moderation, ReplySettings
from chatapp.knowledge import access as knowledge
from chatapp.knowledge.models import Attachment, File, KnowledgeBase
from chatapp.memory.access import is_enabled, memories
from chatapp.policies.models import Unchecked
from chatapp.transfer.files import live_files
from chatapp.transfer.records import (
    COPIED,
    AccountRecord,
    ContentRecord,
    ConversationRecord,
    EntryRecord,
    FeedbackRecord,
    FileRecord,
    KnowledgeBaseRecord,
    MemoryRecord,
    MessageRecord,
    ProjectRecord,
    without_case,
)

_PIECE_BYTES = 3 << 18


class Named:
    """How an export carries its files: this one only names them."""

    def __init__(self) -> None:
        self.paths: dict[str, str] = {}  # in a ZIP
        self.lost: dict[str, File] = {}  # by the storage

    def pieces(self, file: File) -> Iterator[ContentRecord]:
        return iter(())


class Embedded(Named):
    def pieces(self, file: File) -> Iterator[ContentRecord]:
        try:
            with file.content.storage.open(file.content.name or "") as content:
                while piece := content.read(_PIECE_BYTES):
                    yield ContentRecord(file_id=file.pk, base64=base64.b64encode(piece).decode())
        except FileNotFoundError:
            self.lost[file.pk] = file


def export_account(user: User, carrier: Named | None = None) -> Iterator[bytes]:
    account = AccountRecord(
        instructions=user.instructions,
        settings=ReplySettings.layered(user.reply_settings),
        memory_enabled=is_enabled(user),
        memories=[MemoryRecord.model_validate(m, from_attributes=True) for m in memories(user)],
        projects=[_project(project) for project in access.projects(user).order_by("created_at")],
        knowledge_bases=[_base(base) for base in _own_bases(user)],
    )
    return _document(account, access.conversations(user), live_files(user), carrier or Embedded())


def export_conversation(
    conversation: Conversation, carrier: Named | None = None
) -> Iterator[bytes]:
    """With its project and the files that it holds or cites, and nothing else of the person's."""
    user, project = conversation.owner, conversation.project
    citations = conversation.messages.values_list("citations", "passages_read")
    cited = {one["file_id"] for listed, read in citations for one in [*listed, *(read or ())]}
    attached = Attachment.objects.filter(message__conversation=conversation).values("file")
    files = live_files(user).filter(Q(pk__in=attached) | Q(pk__in=cited))
    used = Q(conversations=conversation) | Q(projects__conversations=conversation)
    bases = _own_bases(user).filter(used | Q(entries__file__in=cited)).distinct()
    file_ids = set(files.values_list("pk", flat=True))
    account = AccountRecord(
        projects=[_project(project)] if project else [],
        knowledge_bases=[_base(base, only=file_ids) for base in bases],
    )
    only = Conversation.objects.filter(pk=conversation.pk)
    return _document(account, only, files, carrier or Embedded())


def _document(
    account: AccountRecord,
    conversations: QuerySet[Conversation],
    files: QuerySet[File],
    carrier: Named,
) -> Iterator[bytes]:
    yield account.model_dump_json(exclude={"files"}).removesuffix("}").encode()
    yield from _list(
        "conversations", map(_conversation, conversations.order_by("created_at", "id"))
    )
    # Asked for only now, so that they include every file that those conversations name.
    rows = list(files.select_related("origin").order_by("created_at", "id"))
    yield from _list("file_contents", (piece for file in rows for piece in carrier.pieces(file)))
    yield from _list("files", (_file(file, carrier) for file in rows))
    yield b"}\n"


def _list(name: str, records: Iterable[BaseModel]) -> Iterator[bytes]:
    yield f',"{name}":['.encode()
    for number, record in enumerate(records):
        yield (b",\n" if number else b"\n") + record.model_dump_json().encode()
    yield b"\n]"


def _own_bases(user: User) -> QuerySet[KnowledgeBase]:
    return knowledge.bases(user).filter(owner=user).order_by("created_at")


def _base(base: KnowledgeBase, only: set[str] | None = None) -> KnowledgeBaseRecord:
    entries = list(base.entries.order_by("pk"))
    chosen = [entry for entry in entries if only is None or entry.file_id in only]
    return KnowledgeBaseRecord(
        id=base.pk,
        name=base.name,
        description=base.description,
        metadata=base.metadata,
        is_shared=base.groups.exists(),
        created_at=base.created_at,
        entries=[EntryRecord.model_validate(entry, from_attributes=True) for entry in chosen],
        other_entries=len(entries) - len(chosen),
    )


def _file(file: File, carrier: Named) -> FileRecord:
    return FileRecord(
        id=file.pk,
        name=file.name,
        source_id=file.origin.source_id if hasattr(file, "origin") else "",
        size=file.size,
        purpose=file.purpose,
        is_kept=file.kept_until is None,
        expires_at=file.kept_until if file.has_expiry else None,
        created_at=file.created_at,
        path=carrier.paths.get(file.pk, ""),
        is_lost=file.pk in carrier.lost,
    )


def _base_ids(holder: Conversation | Project) -> list[str]:
    return list(holder.knowledge_bases.order_by("created_at").values_list("pk", flat=True))


def _project(project: Project) -> ProjectRecord:
    return ProjectRecord(
        id=str(project.id),
        name=project.name,
        instructions=project.instructions,
        knowledge_base_ids=_base_ids(project),
        created_at=project.created_at,
    )


def _conversation(conversation: Conversation) -> ConversationRecord:
    messages = conversation.messages.select_related("feedback").order_by("depth", "created_at")
    attached: dict[UUID, list[str]] = defaultdict(list)
    attachments = Attachment.objects.filter(message__conversation=conversation).order_by("pk")
    for message_id, file_id in attachments.values_list("message", "file"):
        attached[message_id].append(file_id)
    unchecked = set(
        Unchecked.objects.filter(conversation=conversation).values_list("pk", flat=True)
    )
    return ConversationRecord(
        id=str(conversation.id),
        title=conversation.title,
        created_at=conversation.created_at,
        updated_at=conversation.updated_at,
        renamed_at=conversation.renamed_at,
        pinned=conversation.pinned,
        archived=conversation.archived,
        project_id=str(conversation.project_id) if conversation.project_id else None,
        settings=ReplySettings.layered(conversation.reply_settings),
        source_id=conversation.source_id,
        knowledge_base_ids=_base_ids(conversation),
        current_id=str(conversation.leaf_id) if conversation.leaf_id else None,
        messages=[_message(m, attached[m.id], unchecked=m.id in unchecked) for m in messages],
    )


def _message(message: Message, file_ids: list[str], *, unchecked: bool) -> MessageRecord:
    feedback: Feedback | None = getattr(message, "feedback", None)
    return MessageRecord.model_validate(
        {name: getattr(message, name) for name in COPIED}
        | {
            "id": str(message.id),
            "parent_id": str(message.parent_id) if message.parent_id else None,
            "model": message.model,
            "file_ids": file_ids,
            "unchecked": unchecked,
            "moderation": message.moderation and without_case(Moderation(**message.moderation)),
            # No turn will finish the copy of a reply that is still being written.
            "status": Status.STOPPED.value if message.is_live else message.status,
            "feedback": feedback and FeedbackRecord.model_validate(feedback, from_attributes=True),
        }
    )
