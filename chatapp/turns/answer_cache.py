"""The answer cache's stage of a turn."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from django.utils import timezone

from chatapp.answers import facts, finding, scopes, store
from chatapp.answers.models import CacheSettings
from chatapp.answers.store import Answer
from chatapp.base.database import query
from chatapp.catalog import judges
from chatapp.conversations.models import Message
from chatapp.knowledge.models import Source
from chatapp.llm.cards import ModelCard
from chatapp.memory import access as memory
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest

# Less than the output guard reads at once, so that the opening is shown while it reads the rest.
_PIECE = 400


@dataclass(frozen=True)
class _Candidates:
    since: datetime
    wants_fresh: bool
    published: list[Answer]
    scope: str  # of the person's own
    own: list[Answer]


async def look_up(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer
) -> tuple[TurnRequest, AsyncGenerator[str] | None]:
    """An earlier answer, in pieces. Or else the turn with what a near one gives it: a draft, and
    an admin's facts. Its reply is then noted for next time.
    """
    if (leaf := turn.leaf) is None or leaf.parent_id is not None:
        return turn, None
    if buffer.progress.raw:  # It goes on, perhaps under other instructions than it began with.
        buffer.note(from_cache=False)
        await query(store.forget, [turn.reply_id])
        return turn, None

    with buffer.timing("answer_cache"):
        found = await query(_candidates, turn, leaf, model)
        if found is None:
            return turn, None
        near = None
        if found.published:
            answer = await _same(turn, found, found.published)
            if answer and await _adopt(turn, leaf, answer, buffer):
                buffer.remember(_asked_for(model))
                return turn, _given(turn, answer, buffer)
            near = await asyncio.to_thread(finding.on_its_subject, turn.question, found.published)
        if near and (rows := await query(facts.lend, turn.user, leaf, near, turn.sources, model)):
            buffer.note(found_nothing=False)
            buffer.citable += [row for row in rows if row.file_id]
            turn = replace(turn, sources=[*turn.sources, *rows])
            scope = _scope(turn, model, model.id, turn.sources)
            own = await query(store.own, turn.user, scope, model.id, found.since)
            found = replace(found, scope=scope, own=own)
        if found.own:
            if answer := await _same(turn, found, found.own):
                return turn, _given(turn, answer, buffer)
            near = near or await asyncio.to_thread(finding.draft, turn.question, found.own)
        await _note(turn, found)
    return replace(turn, draft=near.text if near else ""), None


def _candidates(turn: TurnRequest, leaf: Message, model: ModelCard) -> _Candidates | None:
    if turn.is_regenerated:
        facts.take_back(leaf)
    lifetime = CacheSettings.current().lifetime
    if not lifetime or memory.for_prompts(turn.user).exists():
        store.forget([turn.reply_id])  # an earlier try may have noted it
        return None
    if not turn.question or len(turn.question) > store.LONGEST_QUESTION:
        return None
    # Whoever regenerated or edited has seen an answer, and wants another.
    others = Message.objects.filter(conversation=leaf.conversation_id, depth=1).exclude(
        id=turn.reply_id
    )
    wants_fresh = turn.prefetched.may_have_other_replies and others.exists()

    since, scope = timezone.now() - lifetime, _scope(turn, model, model.id, turn.sources)
    shared = _scope(turn, model, _asked_for(model).id)
    published = store.published(turn.user, shared, since, turn.sources)
    own = store.own(turn.user, scope, model.id, since)
    return _Candidates(since, wants_fresh, published, scope, own)


def _scope(turn: TurnRequest, model: ModelCard, name: str, sources: Sequence[Source] = ()) -> str:
    chosen = turn.settings
    if not model.can_think or chosen.think == model.thinks_by_default:
        chosen = chosen.model_copy(update={"think": None})  # it changes nothing
    return scopes.scope(name, turn.policy, turn.instructions, chosen, sources)


def _asked_for(model: ModelCard) -> ModelCard:
    """Published answers are the main model's, also to questions that a smaller one would take."""
    return model.fallback if model.substitution == "easy" and model.fallback else model


async def _same(turn: TurnRequest, found: _Candidates, answers: list[Answer]) -> Answer | None:
    if found.wants_fresh:
        return None
    judge = partial(judges.for_person, turn.user, turn.policy, turn.prefetched.catalog)
    asked = finding.Asked(turn.question, turn.today, turn.priority, judge)
    return await finding.same(asked, answers)


async def _adopt(turn: TurnRequest, leaf: Message, answer: Answer, buffer: ReplyBuffer) -> bool:
    """False if its knowledge base was lost since the candidates were read."""
    if not answer.base_id:
        return True
    rows = await query(facts.adopt, turn.user, leaf, answer)
    buffer.citable = rows or buffer.citable
    return bool(rows)


async def _note(turn: TurnRequest, found: _Candidates) -> None:
    """A fresh answer takes the place of the one that was turned down."""
    if found.wants_fresh and found.own:
        refused = await asyncio.to_thread(finding.nearly_same, turn.question, found.own)
        if refused and refused.reply_id:
            await query(store.forget, [refused.reply_id])
    await query(store.note, turn.user, found.scope, turn.reply_id, str(turn.today))


def _given(turn: TurnRequest, answer: Answer, buffer: ReplyBuffer) -> AsyncGenerator[str]:
    waited = timezone.now() - turn.asked_at
    buffer.note(from_cache=True, first_token_ms=round(waited.total_seconds() * 1e3, 1))
    return _pieces(answer.text)


async def _pieces(text: str) -> AsyncGenerator[str]:
    for start in range(0, len(text), _PIECE):
        yield text[start : start + _PIECE]
