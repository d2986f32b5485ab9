"""The files and knowledge bases that come with a new message."""

from collections.abc import Sequence

from chatapp.accounts.models import User
from chatapp.conversations.models import Message
from chatapp.knowledge import access, files
from chatapp.knowledge.models import File, KnowledgeBase


def check(
    user: User, file_ids: Sequence[str], base_ids: Sequence[str]
) -> tuple[list[File], list[KnowledgeBase]]:
    found = [access.file(user, file_id) for file_id in file_ids]
    files.refuse_failed(found)
    return found, [access.base(user, base_id) for base_id in base_ids]


def to_message(
    user: User, message: Message, file_ids: Sequence[str], base_ids: Sequence[str]
) -> None:
    found, bases = check(user, file_ids, base_ids)
    if found:
        files.attach(message, found)
    message.conversation.knowledge_bases.add(*bases)
