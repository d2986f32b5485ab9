"""A person's data as JSON, one conversation at a time."""

from collections.abc import Iterator

from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.conversations import access
from chatapp.conversations.models import Conversation, Feedback, Message, Project, Status
from chatapp.conversations.values import ReplySettings
from chatapp.memory.access import is_enabled, memories
from chatapp.transfer.records import (
    AccountRecord,
    ConversationRecord,
    FeedbackRecord,
    MemoryRecord,
    MessageRecord,
    ProjectRecord,
)

_COPIED = ("role", "content", "created_at", "model", "finish_reason", "error")
_COPIED_JSON = ("citations", "tool_calls", "trace")


def export_account(user: User) -> Iterator[bytes]:
    account = AccountRecord(
        instructions=user.instructions,
        settings=ReplySettings.layered(user.reply_settings),
        memory_enabled=is_enabled(user),
        memories=[MemoryRecord.model_validate(m, from_attributes=True) for m in memories(user)],
        projects=[_project(project) for project in access.projects(user).order_by("created_at")],
    )
    return _document(account, access.conversations(user))


def export_conversation(conversation: Conversation) -> Iterator[bytes]:
    """With its project, and none of the person's memories or instructions."""
    projects = [_project(conversation.project)] if conversation.project else []
    only = Conversation.objects.filter(pk=conversation.pk)
    return _document(AccountRecord(projects=projects), only)


def _document(account: AccountRecord, conversations: QuerySet[Conversation]) -> Iterator[bytes]:
    yield account.model_dump_json().removesuffix("}").encode() + b',"conversations":['
    for number, conversation in enumerate(conversations.order_by("created_at", "id")):
        yield (b",\n" if number else b"\n") + _conversation(conversation).model_dump_json().encode()
    yield b"\n]}\n"


def _project(project: Project) -> ProjectRecord:
    return ProjectRecord(
        id=str(project.id),
        name=project.name,
        instructions=project.instructions,
        created_at=project.created_at,
    )


def _conversation(conversation: Conversation) -> ConversationRecord:
    messages = conversation.messages.select_related("feedback").order_by("depth", "created_at")
    return ConversationRecord(
        id=str(conversation.id),
        title=conversation.title,
        created_at=conversation.created_at,
        updated_at=conversation.updated_at,
        pinned=conversation.pinned,
        archived=conversation.archived,
        project_id=str(conversation.project_id) if conversation.project_id else None,
        settings=ReplySettings.layered(conversation.reply_settings),
        source_id=conversation.source_id,
        current_id=str(conversation.leaf_id) if conversation.leaf_id else None,
        messages=[_message(message) for message in messages],
    )


def _message(message: Message) -> MessageRecord:
    feedback: Feedback | None = getattr(message, "feedback", None)
    return MessageRecord.model_validate(
        {name: getattr(message, name) for name in _COPIED + _COPIED_JSON}
        | {
            "id": str(message.id),
            "parent_id": str(message.parent_id) if message.parent_id else None,
            # No turn will finish the copy of a reply that is still being written.
            "status": Status.STOPPED.value if message.is_live else message.status,
            "feedback": feedback and FeedbackRecord.model_validate(feedback, from_attributes=True),
        }
    )
