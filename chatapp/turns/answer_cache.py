"""The answer cache's stage of a turn."""

import asyncio
import re
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from chatapp.answers import scopes, store
from chatapp.answers.models import CacheSettings
from chatapp.answers.store import Answer
from chatapp.base.database import query
from chatapp.base.prepared import Prepared
from chatapp.conversations import tree
from chatapp.conversations.models import Message
from chatapp.llm import embedder
from chatapp.llm.cards import ModelCard
from chatapp.memory import access as memory
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from retrieval import matching
from retrieval.embedder import Vectors

# Less than the output guard reads at once, so that the opening is shown while it reads the rest.
_PIECE = 400
_WANTS_VARIETY = re.compile(r"\b(?:random(?:ly)?|another|surprise me)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Shelf:
    question: str
    scope: str
    answers: list[Answer]
    wants_fresh: bool


async def look_up(order: Order, model: ModelCard, draft: Draft) -> AsyncGenerator[str] | None:
    """An earlier answer, in pieces. Without one, the reply to come is noted for next time."""
    if order.leaf is None or order.leaf.parent_id is not None:
        return None
    if draft.progress.raw:  # It goes on, perhaps under other instructions than it began with.
        draft.note(from_cache=False)
        await query(store.forget, [order.reply_id])
        return None

    with draft.timing("answer_cache"):
        shelf = await query(_shelf, order, order.leaf, model)
        if shelf is None:
            return None
        found = await asyncio.to_thread(_find, shelf) if shelf.answers else None
        if found is None or shelf.wants_fresh:
            await query(_replace, order, shelf, found)
            return None
        if found.base_id:
            draft.sources = await query(store.adopt, order.user, order.leaf, found)
            if not draft.sources:  # lost since the shelf was read
                return None
    if found.reply_id is None:
        draft.remember(_asked_for(model))
    waited = timezone.now() - order.asked_at
    draft.note(from_cache=True, first_token_ms=round(waited.total_seconds() * 1e3, 1))
    return _pieces(found.text)


def _shelf(order: Order, leaf: Message, model: ModelCard) -> _Shelf | None:
    lifetime = CacheSettings.current().lifetime
    if not lifetime or memory.for_prompts(order.user):
        store.forget([order.reply_id])  # an earlier try may have noted it
        return None
    question = tree.current_text(leaf.id)
    if not question or len(question) > store.LONGEST_QUESTION or _WANTS_VARIETY.search(question):
        return None
    # Whoever regenerated or edited has seen an answer, and wants another.
    wants_fresh = any(key != order.reply_id for key in _first_replies(leaf.conversation_id))

    shaping = order.policy, order.instructions, order.settings
    scope = scopes.scope(model.id, *shaping, order.materials)
    since = timezone.now() - lifetime
    shared = scopes.scope(_asked_for(model).id, *shaping)
    answers = [] if wants_fresh else store.published(order.user, shared, since, order.materials)
    answers += store.own(order.user, scope, model.id, since)
    return _Shelf(question, scope, answers, wants_fresh)


@Prepared
def _first_replies(conversation_id: UUID) -> QuerySet[Message, UUID]:
    replies = Message.objects.filter(conversation=conversation_id, depth=1)
    return replies.values_list("id", flat=True)


def _asked_for(model: ModelCard) -> ModelCard:
    """Published answers are the main model's, also to questions that a smaller one would take."""
    return model.fallback if model.stand_in == "easy" and model.fallback else model


def _find(shelf: _Shelf) -> Answer | None:
    """A published answer goes before the person's own, as it has the admin's facts."""
    embed = _embed if embedder.default.ready else None
    for is_published in (True, False):
        answers = [a for a in shelf.answers if (a.reply_id is None) == is_published]
        index = matching.find(shelf.question, [answer.question for answer in answers], embed)
        if index is not None:
            return answers[index]
    return None


def _embed(texts: Sequence[str]) -> Vectors:
    return embedder.default.submit(texts).result()


def _replace(order: Order, shelf: _Shelf, refused: Answer | None) -> None:
    if refused and refused.reply_id:
        store.forget([refused.reply_id])
    store.note(order.user, shelf.scope, order.reply_id)


async def _pieces(text: str) -> AsyncGenerator[str]:
    for start in range(0, len(text), _PIECE):
        yield text[start : start + _PIECE]
