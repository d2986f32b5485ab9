"""The history stage of a turn: from a branch of any length to a prompt that fits."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import Literal

from django.db import transaction

from chatapp.base import commits
from chatapp.base.batching import upsert
from chatapp.base.database import query
from chatapp.base.errors import TooLongError
from chatapp.conversations import access
from chatapp.conversations.models import Message, Role
from chatapp.conversations.values import Trace
from chatapp.history import compactions, hot, jobs, memories, recall, temporary, window
from chatapp.history.budget import ContextBudget
from chatapp.history.images import shown_to
from chatapp.history.models import Notes
from chatapp.history.prompt import Prompt, PromptMessage, PromptRequest, count_prompt
from chatapp.history.rendering import compacted_texts, has_deletables, render, system_message
from chatapp.history.window import Window
from chatapp.knowledge.sources import documents
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard

_SHORTEST_REPLY = 16


async def build_prompt(request: PromptRequest) -> Prompt:
    """The same message gets the same prompt, and the next message's prompt begins with it."""
    budget = ContextBudget(request.model.context_length)
    room = budget.context - request.reply_tokens
    if request.leaf is None:
        return await temporary.slide(request, room) or await _alone(request, request.unsaved[-1])

    loaded = await query(window.load, request.user, request.leaf.id, budget)
    loaded = loaded.answered_on(request.today)
    async for candidate in _ever_shorter(loaded, budget):
        is_settled = request.warming or (candidate is loaded and loaded.leaf.id in loaded.notes)
        chosen, prompt = await (_as_it_is if is_settled else _with_notes)(candidate, request)
        if prompt.tokens <= room:
            if chosen is not loaded:
                await query(_store, chosen, request)
            if request.warming and chosen.compaction:
                await query(recall.prepare, chosen.compaction)
            return prompt
    role: Literal["user", "assistant"] = "user" if loaded.leaf.role == Role.USER else "assistant"
    return await _alone(request, PromptMessage(role, loaded.leaf.content))


def reply_finished(reply: Message, model: ModelCard) -> None:
    """Starts the work that later turns will need, well before they do."""
    trace = Trace.model_validate(reply.trace or {})
    used = trace.prompt_tokens + trace.completion_tokens
    budget = ContextBudget(model.context_length)
    if used > budget.compact_above:
        jobs.request_compaction(reply.conversation, model)
    elif used > budget.compact_above // 2 and not trace.recalled:
        jobs.request_embedding(reply.conversation)


async def _ever_shorter(loaded: Window, budget: ContextBudget) -> AsyncIterator[Window]:
    """The window as it is; then slid by a large step, since the job is late; then to its end."""
    if not loaded.has_gap:
        yield loaded
    starts = {loaded.next_start(budget)}
    if loaded.leaf.role == Role.USER:
        starts.add(len(loaded.messages) - 1)
    for start in sorted(starts):
        first = loaded.messages[start]
        if first.parent_id and (start > 0 or loaded.has_gap):
            slide = await query(compactions.draft, loaded, first.parent_id, first.depth - 1, budget)
            yield loaded.after(slide)


async def _as_it_is(chosen: Window, request: PromptRequest) -> tuple[Window, Prompt]:
    budget = ContextBudget(request.model.context_length)
    messages = await shown_to(request.model, render(chosen, request.instructions, budget))
    count = partial(count_prompt, engine.client_for(request.model), request.model, messages)
    length = await hot.length(request, messages, count)
    return chosen, Prompt(messages, length, compacted_texts(chosen), has_deletables(chosen, budget))


async def _with_notes(candidate: Window, request: PromptRequest) -> tuple[Window, Prompt]:
    """Chooses the memories and old turns to go with the newest message."""
    budget = ContextBudget(request.model.context_length)
    standing = memories.standing(candidate, budget)
    notes = Notes(
        message_id=candidate.leaf.id,
        compaction=candidate.compaction,
        standing_memories=standing,
        added_memories=memories.added(candidate, standing, budget),
    )
    noted = replace(candidate, notes={**candidate.notes, notes.message_id: notes})
    if noted.compaction is None:
        return await _as_it_is(noted, request)
    # Most messages recall nothing, so the prompt is counted meanwhile.
    plain, recalled = await asyncio.gather(
        _as_it_is(noted, request),
        recall.recall(
            noted.compaction, noted.leaf.content, compacted_texts(noted), budget.recalled
        ),
    )
    notes.recalled = recalled
    return await _as_it_is(noted, request) if recalled else plain


@commits.unsynced()  # after a power cut the same is chosen again
@transaction.atomic
def _store(chosen: Window, request: PromptRequest) -> None:
    if chosen.compaction and chosen.compaction.pk is None:
        # A long chat that has been deleted still has its rows for a while.
        conversation = access.conversation(request.user, chosen.leaf.conversation_id)
        chosen.compaction.save()
        jobs.request_compaction(conversation, request.model)
    if notes := chosen.notes.get(chosen.leaf.id):
        upsert(notes)


async def _alone(request: PromptRequest, last: PromptMessage) -> Prompt:
    """A message so long that it leaves no room for history, and little for the reply."""
    messages = [system_message(request.instructions, request.today), last]
    length = await count_prompt(engine.client_for(request.model), request.model, messages)
    limit = request.model.context_length - _SHORTEST_REPLY
    if length > limit:
        counted = ", with your instructions," if request.instructions else ""
        raise TooLongError(
            f"This message{counted} takes {length:,} tokens, "
            f"and the model can read {limit:,}. Shorten it, or send it in parts."
        )
    if documents(request.sources):
        raise TooLongError(
            f"This message and what was chosen of its files do not fit {request.model.id}. "
            "Shorten the message, or regenerate the reply with a model that reads more."
        )
    return Prompt(messages, length)
