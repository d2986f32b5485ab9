"""Compacting ahead of need: summarise, warm the new prompt, and only then let turns use it."""

import asyncio
import logging
from dataclasses import dataclass, replace
from itertools import takewhile
from uuid import UUID

from django.db import connection, transaction

from chatapp.base.database import query
from chatapp.base.text import storable
from chatapp.catalog import judges
from chatapp.conversations.models import Conversation, Message, Role
from chatapp.conversations.tree import branch
from chatapp.conversations.values import ReplySettings
from chatapp.history import compactions, embeddings, summaries, verdicts, warming, window
from chatapp.history.archive import archive_through
from chatapp.history.budget import ContextBudget
from chatapp.history.images import shown_to
from chatapp.history.instructions import instructions_for, system_text
from chatapp.history.models import Compaction, Summary
from chatapp.history.prompt import Prompt, count_prompt
from chatapp.history.rendering import has_deletables, render
from chatapp.history.statements import Verdicts
from chatapp.history.window import Window
from chatapp.llm.cards import ModelCard
from chatapp.llm.engine import IDLE_PRIORITY, greedy_request
from chatapp.policies import imported
from chatapp.policies.access import effective_policy
from inference.client import BadRequestError, EngineClient
from retrieval.embedder import EmbedderUnavailableError

# Behind every reply, but not idle: on a busy engine an idle request would never run.
_SUMMARY_PRIORITY = IDLE_PRIORITY // 2
_WARMING_SECONDS = 180  # two cores read a compacted prompt in more than a minute
_ROUNDS = 3
_EMBEDDING_ROUNDS = 8

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _State:
    """A conversation's current branch, as far as its replies have ended."""

    conversation: Conversation
    window: Window
    instructions: str
    is_replying: bool


@dataclass(frozen=True)
class _Cut:
    through_id: UUID
    depth: int
    advances: bool  # False: a turn has slid the window here, and only the summary is owed


async def compact(client: EngineClient, conversation_id: UUID, model: ModelCard) -> None:
    """Does nothing if there is nothing to do, so it is safe to run twice."""
    budget = ContextBudget(model.context_length)
    for _ in range(_ROUNDS):
        before = await query(_state, conversation_id, budget)
        if before is None:
            return
        chat = before.conversation
        chosen = ReplySettings.layered(chat.owner.reply_settings, chat.reply_settings)
        model = model.thinking(chosen.think)
        if (cut := await _choose_cut(client, model, before)) is None:
            return
        await _summarise(client, model, before.conversation, cut)
        if await _bring_in(client, model, before, cut, await _weigh(before, cut, budget)):
            return


def _state(conversation_id: UUID, budget: ContextBudget) -> _State | None:
    found = Conversation.objects.select_related("owner", "project").filter(pk=conversation_id)
    conversation = found.first()
    if conversation is None or conversation.leaf_id is None:
        return None
    loaded = window.load(conversation.owner, conversation.leaf_id, budget)
    ended = list(takewhile(lambda message: not message.is_live, loaded.messages))
    while ended and ended[-1].role == Role.USER:
        ended.pop()
    if not ended:
        return None
    owner = conversation.owner
    instructions = system_text(effective_policy(owner), instructions_for(owner, conversation))
    is_replying = len(ended) < len(loaded.messages)
    return _State(conversation, replace(loaded, messages=ended), instructions, is_replying)


async def _choose_cut(client: EngineClient, model: ModelCard, state: _State) -> _Cut | None:
    budget, current = ContextBudget(model.context_length), state.window
    start = current.next_start(budget)
    first = current.messages[start]
    if first.parent_id and sum(current.sizes()[:start]) >= budget.smallest_step:
        length = await count_prompt(client, model, render(current, state.instructions, budget))
        if length > budget.compact_above or current.has_gap:
            return _Cut(first.parent_id, first.depth - 1, advances=True)
    slid = current.compaction
    if slid and (slid.summary is None or slid.summary.depth < slid.depth):
        return _Cut(slid.through_id, slid.depth, advances=False)
    return None


async def _summarise(
    client: EngineClient, model: ModelCard, conversation: Conversation, cut: _Cut
) -> None:
    async def write(task: str, max_tokens: int) -> str:
        request = greedy_request(
            model,
            task,
            max_tokens=max_tokens,
            frequency_penalty=0.3,  # A repetition penalty would also shun the chat's own words.
            priority=_SUMMARY_PRIORITY,
            cache_salt=conversation.owner.cache_salt,
            cache_spill=False,  # it is never asked again
        )
        try:
            return storable((await client.chat(request)).text)
        except BadRequestError as error:
            logger.warning("Some messages go without a summary: %s", error)
            return ""

    budget = ContextBudget(model.context_length)
    parts, backlog = await query(_backlog, conversation.id, cut, budget)
    for chunk in backlog:
        parts = await summaries.extend(parts, chunk, budget, write)
        await query(_save_summary, chunk[-1], parts)


def _backlog(
    conversation_id: UUID, cut: _Cut, budget: ContextBudget
) -> tuple[list[summaries.Part], list[list[Message]]]:
    """The summary so far, and the messages that it has yet to cover."""
    archive = archive_through(conversation_id, cut.through_id)
    latest = compactions.latest_summary(archive, cut.depth)
    uncovered = branch(cut.through_id, budget.context, latest.depth + 1 if latest else 0)
    return latest.parts if latest else [], summaries.chunks(imported.redacted(uncovered), budget)


@transaction.atomic
def _save_summary(through: Message, parts: list[summaries.Part]) -> None:
    if Message.objects.filter(pk=through.pk).exists():
        fields = {"conversation_id": through.conversation_id, "depth": through.depth}
        Summary.objects.get_or_create(through=through, defaults=fields | {"parts": parts})


async def _weigh(state: _State, cut: _Cut, budget: ContextBudget) -> Verdicts:
    """Learns which of the person's statements matter: from their vectors, then from the judge."""
    owner = state.conversation.owner
    await asyncio.to_thread(_embed_statements, state.conversation.id)
    said = await query(compactions.candidates, state.window, cut.through_id, cut.depth)
    judge = await judges.for_person(owner, await query(effective_policy, owner))
    return await verdicts.gather(judge, said, compactions.known_verdicts(state.window), budget.kept)


def _embed_statements(conversation_id: UUID) -> None:
    try:
        for _ in range(_EMBEDDING_ROUNDS):
            if not embeddings.embed_some(conversation_id, [Role.USER]):
                break
    except EmbedderUnavailableError as error:
        logger.info("Statements are kept by their form alone. %s", error)
    finally:
        connection.close()


async def _bring_in(
    client: EngineClient, model: ModelCard, before: _State, cut: _Cut, judged: Verdicts
) -> bool:
    """False if the window has moved since the cut was chosen."""
    budget = ContextBudget(model.context_length)
    state = await query(_state, before.conversation.id, budget)
    if state is None or not _still_applies(cut, before, state):
        return False
    if state.is_replying and not cut.advances:
        return True  # The next compaction brings the summary in, at no cost to the cache.

    compaction = await query(
        compactions.draft, state.window, cut.through_id, cut.depth, budget, judged
    )
    compacted = state.window.after(compaction)
    messages = await shown_to(model, render(compacted, state.instructions, budget))
    prompt = Prompt(messages, tokens=0, has_deletables=has_deletables(compacted, budget))
    try:
        async with asyncio.timeout(_WARMING_SECONDS):
            await warming.warm(client, state.conversation.owner, model, prompt)
    except (TimeoutError, BadRequestError) as error:
        logger.info("A compacted prompt was not warmed: %r", error)
    return await query(_save_compaction, compaction, cut, state, budget)


@transaction.atomic
def _save_compaction(
    compaction: Compaction, cut: _Cut, warmed: _State, budget: ContextBudget
) -> bool:
    now = _state(compaction.conversation_id, budget)
    if now is None or not _still_applies(cut, warmed, now):
        return False
    if cut.advances or now.conversation.leaf_id == warmed.conversation.leaf_id:
        compaction.save()
    return True


def _still_applies(cut: _Cut, before: _State, now: _State) -> bool:
    on_branch = any(message.parent_id == cut.through_id for message in now.window.messages)
    return on_branch and now.window.compaction == before.window.compaction
