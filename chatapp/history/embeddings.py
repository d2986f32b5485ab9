"""Making and reading the stored vectors of messages."""

from collections.abc import Iterator
from uuid import UUID

import numpy as np
from django.db import transaction

from chatapp.conversations.models import LIVE, Message, Role
from chatapp.history import passages
from chatapp.history.models import Embedding
from chatapp.llm import embedder
from chatapp.policies import imported
from retrieval.embedder import Vectors

# Later passages of a long message are found by their words alone.
_PASSAGES = {Role.USER.value: 32, Role.ASSISTANT.value: 4}
_MESSAGES_AT_ONCE = 64


def stored(conversation_id: UUID, depths: tuple[int, int]) -> Iterator[tuple[UUID, Vectors]]:
    rows = Embedding.objects.filter(
        message__conversation=conversation_id, message__depth__range=depths, method=_method()
    )
    for row in rows:
        vectors = np.frombuffer(row.vectors, np.float16).astype(np.float32)
        yield row.message_id, vectors.reshape(row.count, -1) if row.count else vectors[:0, None]


def embed_some(conversation_id: UUID) -> bool:
    """Embeds messages that have no vectors, the person's first. Says whether more remain."""
    embedder.default.embed([])  # Loading takes a while, in which more messages may come.
    settled = Message.objects.filter(conversation=conversation_id).exclude(status__in=LIVE)
    waiting = settled.exclude(embedding__method=_method()).order_by("-role", "-depth")
    messages = imported.redacted(list(waiting[:_MESSAGES_AT_ONCE]))
    texts = {
        message.id: [passage.text for passage in passages.passages(message)][
            : _PASSAGES[message.role]
        ]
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
