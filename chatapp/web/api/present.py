"""Rows as the API shows them. A list takes the same number of queries as one row."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet

from chatapp.base.prepared import Prepared
from chatapp.conversations import pages, tree
from chatapp.conversations.models import Conversation, Feedback, Message
from chatapp.conversations.values import ReplySettings
from chatapp.knowledge.models import Attachment, File
from chatapp.policies import disclosure
from chatapp.turns.actions import Exchange
from chatapp.web.api import schemas

PAGE = 50


def summary(conversation: Conversation) -> schemas.Summary:
    return schemas.Summary.model_validate(conversation, from_attributes=True)


def conversation(
    row: Conversation, before: UUID | None = None, limit: int = PAGE
) -> schemas.Conversation:
    page = pages.of_messages(row, before, limit)
    return schemas.Conversation(
        **dict(summary(row)),
        settings=ReplySettings.model_validate(row.reply_settings),
        messages=messages(page.items),
        older=page.next,
    )


def messages(rows: Sequence[Message]) -> list[schemas.Message]:
    """For messages of one conversation."""
    siblings = tree.siblings(rows)
    feedback = {row.pk: row for row in _feedback(list(rows))}
    notices = disclosure.notices(rows)
    files = defaultdict(list)
    for attachment in _attachments(list(rows)):
        files[attachment.message_id].append(stored_file(attachment.file))
    stored = set(schemas.Message.model_fields) - {"sibling_ids", "feedback", "files"}
    return [
        schemas.Message.model_validate(
            {name: getattr(row, name) for name in stored}
            | {
                "finish_reason": row.finish_reason or None,
                "sibling_ids": siblings.get(row.parent_id, [row.id]),
                "feedback": feedback.get(row.id),
                "files": files[row.id],
                "moderation": notices.get(row.id, row.moderation),
            },
            from_attributes=True,
        )
        for row in rows
    ]


@Prepared
def _feedback(rows: list[Message]) -> QuerySet[Feedback]:
    return Feedback.objects.filter(message__in=rows)


@Prepared
def _attachments(rows: list[Message]) -> QuerySet[Attachment]:
    return Attachment.objects.filter(message__in=rows).select_related("file").order_by("pk")


def message(row: Message) -> schemas.Message:
    return messages([row])[0]


def stored_file(row: File) -> schemas.StoredFile:
    return schemas.StoredFile.model_validate(row, from_attributes=True)


def sent(exchange: Exchange) -> schemas.Sent:
    return schemas.Sent(
        message_id=exchange.message.id,
        reply_id=exchange.reply.id,
        messages=messages([exchange.message, exchange.reply]),
    )
