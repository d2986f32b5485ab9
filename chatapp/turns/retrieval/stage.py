"""Stage: choose what of the chat's files and knowledge bases goes with a message."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from chatapp.base import outages
from chatapp.base.database import query
from chatapp.conversations.values import Waiting
from chatapp.knowledge import files, notices, outdated, sources
from chatapp.knowledge.models import File, Source
from chatapp.llm.cards import ModelCard
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import accounts, evidence, fitting, images, keeping, parts
from chatapp.turns.retrieval.choosing import Chooser
from chatapp.turns.retrieval.evidence import Evidence
from chatapp.turns.retrieval.tables import results
from chatapp.turns.retrieval.tables.choosing import TableChooser

_POLL_SECONDS = 0.2


async def gather(turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> TurnRequest:
    """It is chosen once and stored, so another reply to the same message reads the same."""
    if not turn.prefetched.may_have_files:
        return turn
    with buffer.if_slow("Searching your files"):
        at_hand = await query(evidence.of, turn)
        buffer.note(lost_base=at_hand.lost_base)
        if at_hand.files or at_hand.base_ids:
            with buffer.timing("retrieval"):
                turn = await _with_files(turn, model, buffer, at_hand)
        told = notices.for_model(turn.leaf, lost_base=at_hand.lost_base)
        if turn.leaf and (told or turn.is_regenerated):
            await query(notices.keep, turn.leaf, told)
    return replace(turn, sources=[*turn.sources, *told])


async def _with_files(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, at_hand: Evidence
) -> TurnRequest:
    is_begun = bool(buffer.progress.raw)
    if not is_begun and await _read_again(buffer, [file.pk for file in at_hand.files]):
        at_hand = await query(evidence.of, turn)
    rows, wished = await query(keeping.stored, turn, model, at_hand, is_begun=is_begun)
    if rows is None:
        at_hand = await _once_read(turn, buffer, at_hand)
        rows = await _choose(turn, model, buffer, at_hand, wished)
        found = {str(row.file_id) for row in sources.texts(rows) if row.file_id}
        if await _read_again(buffer, found - {file.pk for file in at_hand.files}):
            rows = await _choose(turn, model, buffer, at_hand, wished)
        if turn.leaf:
            rows = await query(keeping.keep, turn.user, turn.leaf, at_hand.files, rows)
    buffer.note(**accounts.trace_of(rows))
    for row in rows:
        if row.kind == sources.QUERY:
            buffer.put(results.step(row, turn.reply_id))
    buffer.citable = await query(parts.citable, sources.texts(rows))
    to_rewrite = await query(accounts.to_rewrite, rows)
    return replace(turn, sources=rows, to_rewrite=to_rewrite)


async def _read_again(buffer: ReplyBuffer, file_ids: Collection[str]) -> bool:
    """What an earlier version read may be false, and has no tables. True if any was such."""
    with buffer.if_slow("Reading your files again"):
        return bool(file_ids) and await outdated.refresh(file_ids)


async def _once_read(turn: TurnRequest, buffer: ReplyBuffer, at_hand: Evidence) -> Evidence:
    while any(file.is_pending for file in at_hand.files):
        buffer.wait(Waiting(reason="files", detail=_activity(at_hand.files)))
        await asyncio.sleep(_POLL_SECONDS)
        at_hand = await query(evidence.of, turn)
    buffer.update(waiting=None)
    files.refuse_failed(at_hand.new)
    return at_hand


def _activity(pending: Sequence[File]) -> str | None:
    if "jobs" in outages.current():
        return "Your files will be read when background work resumes"
    return next(filter(None, (file.details.get("activity") for file in pending)), None)


async def _choose(
    turn: TurnRequest,
    model: ModelCard,
    buffer: ReplyBuffer,
    at_hand: Evidence,
    wished: Sequence[str],
) -> list[Source]:
    seen = await images.choose(turn, model, buffer, at_hand.files, at_hand.new)
    at_hand = replace(at_hand, files=images.left_to_search(at_hand.files, seen))
    if not (at_hand.files or at_hand.base_ids):
        return seen
    carried = await query(evidence.carried, turn)
    shelved = await query(evidence.shelved, turn, at_hand)
    fit = await fitting.measure(turn, model, at_hand, carried, sources.size(seen))
    chooser = Chooser(turn, buffer, at_hand, fit, shelved, await query(evidence.said, turn))
    asked = [file for file in [*fit.sizes, *shelved] if file.pk in wished]
    choice = await (chooser.read_all(asked) if asked else TableChooser(chooser).choose())
    rows = await accounts.rows_of(turn, choice, at_hand, shelved, carried, model.context_length)
    return [*seen, *rows]
