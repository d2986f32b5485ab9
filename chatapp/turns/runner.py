"""Each web process claims stored turns and writes their replies on its event loop."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from uuid import UUID

from django.db import Error
from django.utils import timezone

from chatapp.base import background, live, outages
from chatapp.base.batching import Batcher
from chatapp.base.database import query, with_retry
from chatapp.conversations.models import Status
from chatapp.conversations.values import Waiting
from chatapp.llm.tokens import count_tokens
from chatapp.turns import attempts, leases, output
from chatapp.turns.buffer import Progress, ReplyBuffer
from chatapp.turns.leases import Claim
from inference.client import EngineError

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RENEW_SECONDS = 1.0  # also how soon a Stop is noticed if its hint is lost

_work_to_do = asyncio.Event()
_running = asyncio.Event()
_held: dict[UUID, UUID] = {}  # the lease on each reply that this process writes
_saves: Batcher[leases.Change, bool] = Batcher(lambda changes: with_retry(leases.save, changes))


def wake() -> None:
    """Look for turns now rather than at the next poll. Any thread may call it."""
    background.call_soon(_work_to_do.set)


def is_running() -> bool:
    return _running.is_set()


def start(claim: Claim) -> None:
    """Write a reply whose lease was taken as it was stored. Any thread may call it."""
    background.call_soon(lambda: _start(claim))


def is_writing(reply_id: UUID) -> bool:
    """Whether this process is. Its hints then reach this process's listeners without fail."""
    return reply_id in _held


async def run() -> None:
    _running.set()
    while True:
        _work_to_do.clear()
        try:
            claims = await query(leases.claim_due, tuple(_held.values()))
        except Error as error:
            if not outages.is_waited_out(error):  # which is logged once, by the watch
                logger.warning("Replies are waiting for the database: %s", error)
            claims = []
        for claim in claims:
            _start(claim)
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if claims else _POLL_SECONDS):
                await _work_to_do.wait()


def _start(claim: Claim) -> None:
    _held[claim.reply_id] = claim.lease
    background.spawn(_serve(claim))


async def _serve(claim: Claim) -> None:
    """If this fails, the lease lapses and the turn is claimed again, as after a crash."""
    buffer = _buffer(claim)

    def on_hint(hint: live.Hint) -> None:
        ends_it = (("stopped", claim.reply_id), ("conversation_deleted", claim.conversation_id))
        if any((hint.kind, hint.id) == (kind, str(key)) for kind, key in ends_it):
            buffer.update()  # the save that this prompts finds the lease gone

    writing = background.spawn(attempts.write_reply(claim.turn, buffer))
    try:
        with live.listen(claim.turn.user.pk, on_hint):
            saved = await _keep_saving(claim, buffer)
    finally:
        writing.cancel()
        if _held.get(claim.reply_id) == claim.lease:  # or it was stopped, continued and claimed
            del _held[claim.reply_id]
        _work_to_do.set()  # a queued message may be next
    if not saved.has_ended and saved.model and saved.raw:
        await with_retry(leases.settle_stopped, claim, await _counted(saved))
    if saved.raw and saved.status not in (Status.COMPLETE, Status.BLOCKED):
        await output.redact_unfinished(claim.turn, saved.raw)
        if saved.text:
            await output.review_unfinished(claim.turn, saved.raw)


def _buffer(claim: Claim) -> ReplyBuffer:
    buffer = ReplyBuffer(claim.progress)
    if claim.progress.failures:
        buffer.wait(Waiting(reason="recovering"))
    else:
        buffer.spent("queued", (timezone.now() - claim.turn.asked_at).total_seconds())
        if claim.progress.waiting and not claim.progress.waiting.position:
            buffer.update(waiting=None)
    return buffer


async def _keep_saving(claim: Claim, buffer: ReplyBuffer) -> Progress:
    """Save until the reply ends or the lease is lost, and return what was saved last."""
    saved = claim.progress
    async for progress in buffer.snapshots(at_least_every=_RENEW_SECONDS):
        if not await _saves.submit(leases.Change(claim, saved, progress)):
            break
        saved = progress
    return saved


async def _counted(progress: Progress) -> Progress:
    """The engine reports a reply's length only at its end, which a stopped one never reaches."""
    assert progress.model is not None
    try:
        tokens = await count_tokens(progress.raw, progress.model)
    except EngineError as error:
        logger.info("A stopped reply's tokens were not counted: %s", error)
        return progress
    return replace(progress, trace=progress.trace.model_copy(update={"completion_tokens": tokens}))
