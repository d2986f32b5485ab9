"""Hearth's own export. Its shape is `records`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from chatapp.transfer.formats.values import Json, as_object, as_text
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.records import (
    VERSION,
    AccountRecord,
    ContentRecord,
    ConversationRecord,
    MessageRecord,
)

R = TypeVar("R", bound=BaseModel)


def read_account(fields: Json) -> AccountRecord:
    version = fields.get("version")
    if isinstance(version, int) and version > VERSION:
        raise UnreadableError(
            f"This export has format version {version}, and this Hearth reads up to {VERSION}. "
            "Upgrade Hearth to import it."
        )
    return _essential(AccountRecord, fields)


def is_content(item: object) -> bool:
    return "base64" in as_object(item)


def read_content(item: Json) -> ContentRecord:
    return _essential(ContentRecord, item)


def read_conversation(item: Json) -> ConversationRecord:
    record = _validated(ConversationRecord, item)
    children: dict[str | None, list[MessageRecord]] = defaultdict(list)
    for message in {message.id: message for message in record.messages}.values():
        children[message.parent_id].append(message)
    ordered = children.pop(None, [])
    for message in ordered:
        ordered += children.pop(message.id, [])
    if len(ordered) < len(record.messages):
        raise UnreadableError("its messages do not form a tree")
    return record.model_copy(update={"messages": ordered})


def _essential(kind: type[R], fields: Json) -> R:
    try:
        return _validated(kind, fields)
    except UnreadableError as error:
        raise UnreadableError(f"The export is damaged: {error}.") from None


def _validated(kind: type[R], fields: Json) -> R:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        fault = "is missing" if first["type"] == "missing" else "cannot be read"
        if first["type"] == "value_error":  # one of our own checks, which gives its cause
            fault += f", since {first['ctx']['error']}"
        raise UnreadableError(f"{_place(first['loc'])} {fault}") from None
    except RecursionError:
        raise UnreadableError("its values are nested too deeply") from None


def _place(path: Sequence[int | str]) -> str:
    """Where in the file to look, such as: the “role” of item 2 of the “messages”."""
    return " of ".join(
        f"item {part + 1}" if isinstance(part, int) else f"the “{as_text(part)[:40]}”"
        for part in reversed(path)
    )
