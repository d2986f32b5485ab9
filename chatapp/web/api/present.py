"""Rows as the API shows them. A list takes the same number of queries as one row."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import F

from chatapp.conversations import pages, tree
from chatapp.conversations.models import Conversation, Feedback, Message
from chatapp.conversations.values import Moderation, ReplySettings
from chatapp.knowledge import access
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
    feedback = Feedback.objects.in_bulk([row.id for row in rows])
    notices = disclosure.notices(rows)
    files = defaultdict(list)
    attached = Attachment.objects.filter(message__in=rows).select_related("file").order_by("pk")
    for each in attached.annotate(reader=F("message__conversation__owner")):
        files[each.message_id].append(stored_file(each.reader, each.file))
    return [
        _message(
            row,
            siblings.get(row.parent_id, [row.id]),
            files[row.id],
            feedback.get(row.id),
            notices.get(row.id),
        )
        for row in rows
    ]


def _message(
    row: Message,
    sibling_ids: Sequence[UUID],
    files: Sequence[schemas.StoredFile] = (),
    feedback: Feedback | None = None,
    notice: Moderation | None = None,
) -> schemas.Message:
    shown = {
        "finish_reason": row.finish_reason or None,
        "sibling_ids": sibling_ids,
        "feedback": feedback,
        "files": files,
        "moderation": notice or row.moderation,
    }
    stored = {name: getattr(row, name) for name in schemas.Message.model_fields.keys() - shown}
    return schemas.Message.model_validate(stored | shown, from_attributes=True)


def message(row: Message) -> schemas.Message:
    return messages([row])[0]


def stored_file(user_id: int, row: File) -> schemas.StoredFile:
    shown = schemas.StoredFile.model_validate(row, from_attributes=True)
    refusal = access.refusal_of_original(user_id, row)
    return shown.model_copy(update={"withheld": str(refusal or "")})


def sent(exchange: Exchange) -> schemas.Sent:
    asked, reply = exchange.message, exchange.reply
    files = [stored_file(asked.conversation.owner_id, file) for file in exchange.files]
    both = (
        [_message(asked, exchange.sibling_ids, files), _message(reply, [reply.id])]
        if exchange.sibling_ids
        else messages([asked, reply])
    )
    return schemas.Sent(message_id=asked.id, reply_id=reply.id, messages=both)
