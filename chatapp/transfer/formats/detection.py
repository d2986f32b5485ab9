"""Telling the formats apart by their content."""

from typing import Literal

from chatapp.transfer.formats import chatgpt, hearth, open_webui
from chatapp.transfer.formats.values import as_object
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.records import ConversationRecord

Source = Literal["chatgpt", "open-webui", "hearth"]

_READERS = {
    "chatgpt": chatgpt.read_conversation,
    "open-webui": open_webui.read_conversation,
    "hearth": hearth.read_conversation,
}


def source_of(item: object) -> Source | None:
    fields = as_object(item)
    if "mapping" in fields:
        return "chatgpt"
    if "chat" in fields or "history" in fields:
        return "open-webui"
    if "messages" in fields and "current_id" in fields:
        return "hearth"
    return None


def read_conversation(item: object) -> tuple[Source, ConversationRecord]:
    source = source_of(item)
    if source is None:
        raise UnreadableError("it has no messages in a form that Hearth knows")
    return source, _READERS[source](as_object(item))
