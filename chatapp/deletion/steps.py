"""One transaction's worth of erasing.

Rows go in the reverse of the order in which they were written, so a step changes neighbouring
pages. Django's cascade goes by id, and ids are random: every hundred messages then rewrite pages
all over the table and the search index, at a cost that grows with the square of their number.
"""

from itertools import accumulate
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import QuerySet
from django.db.models.deletion import Collector, get_candidate_relations_to_delete
from django.db.models.functions import Length

from chatapp.accounts.models import User
from chatapp.accounts.placeholders import FEW_ROWS, exceeds
from chatapp.base import races
from chatapp.base.jobs.registry import enqueue
from chatapp.conversations.jobs import scrub
from chatapp.conversations.models import Conversation, Message
from chatapp.knowledge.deleting import FILES
from chatapp.knowledge.models import File, Passage

ROWS = 1000  # messages or passages
CONVERSATIONS = 100
_CHARACTERS = 1_000_000


def are_few(messages: QuerySet[Message]) -> bool:
    return not exceeds(messages, _fitting(messages, FEW_ROWS))


@races.retried
def take(rows: int = ROWS) -> bool:
    """Erase some of what is hidden. False if nothing was left."""
    owner = User._base_manager.filter(is_placeholder=True).order_by("pk").first()
    if owner is None:
        return False
    if not (_some_files(owner, rows) or _some_conversations(owner, rows)):
        owner.delete()
        enqueue(scrub, key="erased")
    return True


def _some_files(owner: User, rows: int) -> bool:
    files = list(owner.files.values_list("pk", flat=True)[:FILES])
    passages = Passage.objects.filter(file__in=files).order_by("file_id", "number")
    erased, _ = Passage.objects.filter(pk__in=passages.values("pk")[:rows]).delete()
    if erased < rows:
        File.objects.filter(pk__in=files).delete()
    return bool(files)


def _some_conversations(owner: User, rows: int) -> bool:
    newest = owner.conversations.order_by("-updated_at")
    chats = list(newest.values_list("pk", flat=True)[:CONVERSATIONS])
    messages = Message.objects.filter(conversation__in=chats)
    # The deepest first, since a message must not outlast its parent.
    deepest = messages.order_by("-conversation_id", "-depth", "pk")
    if count := _fitting(deepest, rows):
        _erase(Message.objects.filter(pk__in=deepest.values("pk")[:count]))
    else:
        Conversation.objects.filter(pk__in=chats).delete()
    return bool(chats)


def _fitting(messages: QuerySet[Message], rows: int) -> int:
    """How many of the first a step may take. One always fits."""
    lengths = list(messages.values_list(Length("content"), flat=True)[:rows])
    return sum(before < _CHARACTERS for before in accumulate([0, *lengths][:-1]))


def _erase(messages: QuerySet[Message]) -> None:
    """What `delete` does, in one statement for each table."""
    collector = Collector(DEFAULT_DB_ALIAS)
    options: Any = Message._meta
    relation: Any
    for relation in get_candidate_relations_to_delete(options):
        field = relation.field
        tied = field.model._base_manager.filter(**{f"{field.name}__in": messages})
        field.remote_field.on_delete(collector, field, tied, DEFAULT_DB_ALIAS)
    collector.delete()
    messages._raw_delete(DEFAULT_DB_ALIAS)
