"""The answer cache's stage of a turn."""

import asyncio
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from django.utils import timezone

from chatapp.answers import scopes, store
from chatapp.answers.models import CacheSettings
from chatapp.answers.store import Answer
from chatapp.base.database import query
from chatapp.conversations.models import Message
from chatapp.llm import embedder
from chatapp.llm.cards import ModelCard
from chatapp.memory import access as memory
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from retrieval import matching

# Less than the output guard reads at once, so that the opening is shown while it reads the rest.
_PIECE = 400
_WANTS_VARIETY = re.compile(r"\b(?:random(?:ly)?|another|surprise me)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Candidates:
    question: str
    scope: str
    answers: list[Answer]
    wants_fresh: bool


async def look_up(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer
) -> AsyncGenerator[str] | None:
    """An earlier answer, in pieces. Without one, the reply to come is noted for next time."""
    if turn.leaf is None or turn.leaf.parent_id is not None:
        return None
    if buffer.progress.raw:  # It goes on, perhaps under other instructions than it began with.
        buffer.note(from_cache=False)
        await query(store.forget, [turn.reply_id])
        return None

    with buffer.timing("answer_cache"):
        candidates = await query(_candidates, turn, turn.leaf, model)
        if candidates is None:
            return None
        found = await asyncio.to_thread(_find, candidates) if candidates.answers else None
        if found is None or candidates.wants_fresh:
            await query(_replace, turn, candidates, found)
            return None
        if found.base_id:
            buffer.citable = await query(store.adopt, turn.user, turn.leaf, found)
            if not buffer.citable:  # lost since the candidates were read
                return None
    if found.reply_id is None:
        buffer.remember(_asked_for(model))
    waited = timezone.now() - turn.asked_at
    buffer.note(from_cache=True, first_token_ms=round(waited.total_seconds() * 1e3, 1))
    return _pieces(found.text)


def _candidates(turn: TurnRequest, leaf: Message, model: ModelCard) -> _Candidates | None:
    lifetime = CacheSettings.current().lifetime
    if not lifetime or memory.for_prompts(turn.user).exists():
        store.forget([turn.reply_id])  # an earlier try may have noted it
        return None
    question = turn.question
    if not question or len(question) > store.LONGEST_QUESTION or _WANTS_VARIETY.search(question):
        return None
    # Whoever regenerated or edited has seen an answer, and wants another.
    others = Message.objects.filter(conversation=leaf.conversation_id, depth=1).exclude(
        id=turn.reply_id
    )
    wants_fresh = turn.prefetched.may_have_other_replies and others.exists()

    chosen = turn.settings
    if not model.can_think or chosen.think == model.thinks_by_default:
        chosen = chosen.model_copy(update={"think": None})  # it changes nothing
    shaping = turn.policy, turn.instructions, chosen
    # The model was told the date, so its answer holds for that day and time zone.
    scope = scopes.digest(scopes.scope(model.id, *shaping, turn.sources), str(turn.today))
    since = timezone.now() - lifetime
    shared = scopes.scope(_asked_for(model).id, *shaping)
    answers = [] if wants_fresh else store.published(turn.user, shared, since, turn.sources)
    answers += store.own(turn.user, scope, model.id, since)
    return _Candidates(question, scope, answers, wants_fresh)


def _asked_for(model: ModelCard) -> ModelCard:
    """Published answers are the main model's, also to questions that a smaller one would take."""
    return model.fallback if model.substitution == "easy" and model.fallback else model


def _find(candidates: _Candidates) -> Answer | None:
    """A published answer goes before the person's own, as it has the admin's facts."""
    embed = embedder.embed_now if embedder.default.ready else None
    for is_published in (True, False):
        answers = [a for a in candidates.answers if (a.reply_id is None) == is_published]
        index = matching.find(candidates.question, [answer.question for answer in answers], embed)
        if index is not None:
            return answers[index]
    return None


def _replace(turn: TurnRequest, candidates: _Candidates, refused: Answer | None) -> None:
    if refused and refused.reply_id:
        store.forget([refused.reply_id])
    store.note(turn.user, candidates.scope, turn.reply_id)


async def _pieces(text: str) -> AsyncGenerator[str]:
    for start in range(0, len(text), _PIECE):
        yield text[start : start + _PIECE]
