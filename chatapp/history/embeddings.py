"""Making and reading the stored vectors of messages."""

from collections.abc import Iterator, Sequence
from typing import TypeVar
from uuid import UUID

import numpy as np
from django.db import transaction

from chatapp.conversations.models import LIVE, Message, Role
from chatapp.history import passages
from chatapp.history.models import Embedding
from chatapp.llm import embedder
from chatapp.policies import imported
from retrieval.embedder import Vectors

T = TypeVar("T")

_FIRST, _LAST, _OF_A_REPLY = 24, 8, 4  # passages
_MESSAGES_AT_ONCE = 64


def chosen(own: Sequence[T], *, from_user: bool) -> list[T]:
    """The passages of a message that get a vector. The rest are found by their words alone."""
    return [*own[:_FIRST], *own[_FIRST:][-_LAST:]] if from_user else list(own[:_OF_A_REPLY])


def outdated_conversation() -> UUID | None:
    """The most recent with vectors of another model or cutting, which are never read."""
    rows = Embedding.objects.exclude(method=_method()).exclude(message__status__in=LIVE)
    newest = rows.order_by("-message__conversation__updated_at")
    return newest.values_list("message__conversation", flat=True).first()


def stored(conversation_id: UUID, depths: tuple[int, int]) -> Iterator[tuple[UUID, Vectors]]:
    rows = Embedding.objects.filter(
        message__conversation=conversation_id, message__depth__range=depths, method=_method()
    )
    for row in rows:
        vectors = np.frombuffer(row.vectors, np.float16).astype(np.float32)
        yield row.message_id, vectors.reshape(row.count, -1) if row.count else vectors[:0, None]


def embed_some(conversation_id: UUID, roles: Sequence[str] = Role.values) -> bool:
    """Embeds messages that have no vectors, the person's first. Says whether more remain."""
    embedder.default.embed([])  # Loading takes a while, in which more messages may come.
    settled = Message.objects.filter(conversation=conversation_id, role__in=roles)
    settled = settled.exclude(status__in=LIVE)
    waiting = settled.exclude(embedding__method=_method()).order_by("-role", "-depth")
    messages = imported.redacted(list(waiting[:_MESSAGES_AT_ONCE]))
    texts = {
        message.id: chosen(
            [passage.text for passage in passages.passages(message)],
            from_user=message.role == Role.USER,
        )
        for message in messages
    }
    if not texts:
        return False
    vectors = embedder.default.embed([text for group in texts.values() for text in group])
    ends = np.cumsum([len(group) for group in texts.values()])
    rows = [
        Embedding(message_id=key, method=_method(), count=len(own), vectors=own.tobytes())
        for key, own in zip(texts, np.split(vectors.astype(np.float16), ends[:-1]), strict=True)
    ]
    with transaction.atomic():
        still_there = set(settled.filter(pk__in=texts).values_list("pk", flat=True))
        Embedding.objects.bulk_create(
            [row for row in rows if row.message_id in still_there],
            update_conflicts=True,
            update_fields=["method", "count", "vectors"],
            unique_fields=["message"],
        )
    return waiting.exists()


def _method() -> str:
    return f"{embedder.default.model_name}#{passages.VERSION}"
