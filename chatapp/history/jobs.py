"""The history's background work."""

import logging
from uuid import UUID

from django.utils import timezone

from chatapp.conversations.models import Conversation
from chatapp.history import ahead, embeddings
from chatapp.jobs.models import Job
from chatapp.jobs.registry import enqueue, job
from chatapp.turns import engine
from chatapp.turns.prompt import ModelCard
from retrieval.embedder import EmbedderUnavailableError

logger = logging.getLogger(__name__)


def request_embedding(conversation: Conversation) -> None:
    key = f"history.embed:{conversation.id}"
    enqueue(embed, {"conversation_id": str(conversation.id)}, key=key, owner=conversation.owner)


def request_compaction(conversation: Conversation, model: ModelCard) -> None:
    request_embedding(conversation)
    arguments = {
        "conversation_id": str(conversation.id),
        "model": model.id,
        "context_length": model.context_length,
    }
    enqueue(compact, arguments, key=f"history.compact:{conversation.id}", owner=conversation.owner)


@job("history.embed")
def embed(conversation_id: str) -> None:
    conversation = Conversation.objects.filter(pk=conversation_id).first()
    try:
        if conversation and embeddings.embed_some(conversation.id):
            request_embedding(conversation)  # The rest waits its turn behind other jobs.
    except EmbedderUnavailableError as error:
        logger.info("Old turns are recalled by their words alone. %s", error)


@job("history.compact")
def compact(conversation_id: str, model: str, context_length: int) -> None:
    running = Job.objects.filter(name="history.compact", lease__isnull=False)
    running = running.filter(due_at__gt=timezone.now(), arguments__conversation_id=conversation_id)
    if running.count() > 1:
        return  # The other one looks at the conversation again when it has its summary.
    card = ModelCard(model, context_length)
    engine.run(lambda client: ahead.compact(client, UUID(conversation_id), card))
