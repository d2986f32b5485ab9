"""What else goes when a file does."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from chatapp.accounts import uploads
from chatapp.base import races
from chatapp.base.jobs import registry
from chatapp.conversations.changes import announce, scrub_soon
from chatapp.conversations.models import Conversation, Message
from chatapp.knowledge import deleting
from chatapp.knowledge.models import Attachment, Entry, File, Removal, Source, TableStore

SWEEP = "knowledge.sweep"


def file_deleted(instance: File, **_: Any) -> None:
    """Its passages, and the sources stored with turns, go by cascade."""
    asked = Source.objects.filter(file=instance).values("message")
    drop_citations(Message.objects.filter(parent__in=asked), instance.pk)
    drop_citations(Message.objects.filter(pk__in=asked), instance.pk)  # by its "cited" rows
    note_removal(Message.objects.filter(attachments__file=instance))
    Removal.objects.get_or_create(file_id=instance.pk)
    scrub_soon()
    if name := instance.content.name:
        uploads.on_commit(uploads.delete, name=name)


def table_store_deleted(instance: TableStore, **_: Any) -> None:
    uploads.on_commit(uploads.delete, name=instance.content.name)


def drop_citations(replies: QuerySet[Message], file_id: str) -> None:
    for column in ("citations", "passages_read"):
        for reply_id, listed in replies.values_list("pk", column):
            kept = [each for each in listed or () if each["file_id"] != file_id]
            if listed and kept != listed:
                Message.objects.filter(pk=reply_id).update(**{column: kept})


def note_removal(messages: QuerySet[Message]) -> None:
    """Have each of these say that it has lost a file, here and in its owner's open tabs."""
    for conversation in Conversation.objects.filter(pk__in=messages.values("conversation")):
        announce(conversation)
    messages.update(removed_files=Coalesce("removed_files", 0) + 1)


def file_released(**_: Any) -> None:
    registry.enqueue(SWEEP, key="released")


@races.retried
def delete_unheld(file_ids: list[str] | None = None) -> None:
    """Delete the files, of these or of all, that nothing holds and that are not kept."""
    in_owners_chat = Attachment.objects.filter(
        file=OuterRef("pk"), message__conversation__owner=OuterRef("owner")
    )
    in_base = Entry.objects.filter(file=OuterRef("pk"))
    unheld = File.objects.filter(
        ~Exists(in_owners_chat), ~Exists(in_base), kept_until__lte=timezone.now()
    )
    deleting.delete_files(unheld if file_ids is None else unheld.filter(pk__in=file_ids))
