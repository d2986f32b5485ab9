"""The history's background work."""

import logging
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from chatapp.base.jobs.models import Job
from chatapp.base.jobs.registry import JobType, enqueue, job
from chatapp.catalog import hosting
from chatapp.conversations.models import Conversation
from chatapp.history import compaction, embeddings
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from retrieval.embedder import EmbedderUnavailableError

_EMBEDDING_PAUSE = timedelta(seconds=1)  # A long backlog must not take a core from the engine.

logger = logging.getLogger(__name__)


def request_embedding(conversation: Conversation, delay: timedelta = timedelta(0)) -> None:
    key = str(conversation.id)
    enqueue(embed, {"conversation_id": key}, key=key, owner=conversation.owner, delay=delay)


def request_compaction(conversation: Conversation, model: ModelCard) -> None:
    request_embedding(conversation)
    arguments = {
        "conversation_id": str(conversation.id),
        "model": model.id,
        "context_length": model.context_length,
    }
    enqueue(compact, arguments, key=str(conversation.id), owner=conversation.owner)


@job("history.embed")
def embed(conversation_id: str) -> None:
    conversation = Conversation.objects.filter(pk=conversation_id).first()
    if conversation is None or _runs_elsewhere(embed, conversation_id):
        return
    try:
        if embeddings.embed_some(conversation.id):
            request_embedding(conversation, delay=_EMBEDDING_PAUSE)
    except EmbedderUnavailableError as error:
        logger.info("Old turns are recalled by their words alone. %s", error)


@job("history.embed_anew", every=timedelta(days=1))
def embed_anew() -> None:
    """After an upgrade. Meanwhile the old turns are recalled by their words."""
    if (conversation_id := embeddings.outdated_conversation()) is None:
        return
    try:
        embeddings.embed_some(conversation_id)
    except EmbedderUnavailableError as error:
        logger.info("Old turns are recalled by their words alone. %s", error)
    else:
        enqueue(embed_anew, key="more", delay=_EMBEDDING_PAUSE)


@job("history.compact")
def compact(conversation_id: str, model: str, context_length: int) -> None:
    async def work(_: object) -> None:
        card = await hosting.recall(model, context_length)
        await compaction.compact(engine.client_for(card), UUID(conversation_id), card)

    if not _runs_elsewhere(compact, conversation_id):
        engine.run(work)


def _runs_elsewhere(job_type: JobType, conversation_id: str) -> bool:
    """Each turn asks again while a job is slow. That job looks at the conversation afresh."""
    running = Job.objects.filter(name=job_type.name, lease__isnull=False, due_at__gt=timezone.now())
    return running.filter(arguments__conversation_id=conversation_id).count() > 1
