"""The files and knowledge bases that come with a message."""

from collections.abc import Sequence
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.text import storable
from chatapp.conversations import access as chats
from chatapp.conversations.changes import scrub_soon
from chatapp.conversations.models import Message, Role
from chatapp.knowledge import access, files, notices, purging
from chatapp.knowledge.models import Attachment, File, FinishedPart, KnowledgeBase, Source
from chatapp.knowledge.tool_results import forget_file


def check(
    user: User, file_ids: Sequence[str], base_ids: Sequence[str]
) -> tuple[list[File], list[KnowledgeBase]]:
    found = [access.file(user, file_id) for file_id in file_ids]
    files.refuse_failed(found)
    return found, [access.base(user, base_id) for base_id in base_ids]


@races.retried
def remove(user: User, message_id: UUID, file_id: str) -> None:
    """Take a sent file out of its chat, edited versions of the message included.

    It is deleted too, unless another chat or a knowledge base holds it.
    """
    message = chats.message(user, message_id)
    conversation = chats.locked_conversation(user, message.conversation_id)
    sent = File.objects.filter(pk=storable(file_id), attachments__message=message).first()
    if sent is None:
        access.file(user, file_id)  # It is refused, or this is a repeat.
        return
    messages = Message.objects.filter(conversation=conversation)
    purging.note_removal(holders := messages.filter(attachments__file=sent))
    for holder in holders.filter(role=Role.USER):  # for the turns that follow
        notices.keep(holder, notices.for_model(holder, lost_base=False))
    purging.drop_citations(messages.filter(role=Role.ASSISTANT), sent.pk)
    forget_file(messages, sent.pk)
    for model in (Source, Attachment):
        model.objects.filter(file=sent, message__conversation=conversation).delete()
    FinishedPart.objects.filter(file=sent, reply__conversation=conversation).delete()
    purging.delete_unheld([sent.pk])
    scrub_soon()
