"""Telling the model what it can no longer be shown, so that it does not make that up."""

from collections.abc import Sequence

from django.db import transaction

from chatapp.conversations.models import Message
from chatapp.knowledge import sources
from chatapp.knowledge.models import Source

_LOST_BASE = "A knowledge base that I chose for this chat is no longer available to you."
_REMOVED_FILE = "A file that I sent with this message has been removed, so you cannot see it."
_INSTRUCTION = "If you need it to answer, say so, and do not guess what it held."


def for_model(message: Message | None, *, lost_base: bool) -> list[Source]:
    losses = [_LOST_BASE] if lost_base else []
    losses += [_REMOVED_FILE] if message and message.removed_files else []
    text = " ".join([*losses, _INSTRUCTION])
    return [Source(kind=sources.NOTICE, text=f"({text})")] if losses else []


@transaction.atomic
def keep(message: Message, rows: Sequence[Source]) -> None:
    """In the place of what an earlier reply to the message was told."""
    Source.objects.filter(message=message, kind=sources.NOTICE).delete()
    sources.keep(message.id, rows)
