"""Stage: decide what of the model's output the person sees, and end the reply."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from uuid import UUID

from chatapp.base.database import query
from chatapp.base.errors import UnavailableError
from chatapp.conversations.changes import scrub_soon
from chatapp.conversations.models import Status, Turn
from chatapp.conversations.values import Moderation
from chatapp.policies import cases, checks, stored
from chatapp.policies.checks import ReplyGuard
from chatapp.policies.models import Case
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from safety import Verdict

logger = logging.getLogger(__name__)


async def release(turn: TurnRequest, pieces: AsyncGenerator[str], buffer: ReplyBuffer) -> None:
    """Output from before an interruption passes the guard again, ahead of the new `pieces`."""
    try:
        guard = await ReplyGuard.open(turn.policy, turn.second_opinion())
        passed = await guard.feed(buffer.progress.raw)
        async with aclosing(pieces):
            while not guard.blocked and (raw := await anext(pieces, None)) is not None:
                passed += guard.scan(raw)
                _show(buffer, raw, passed)  # first, so that no word waits for the classifier
                if freed := await guard.review():
                    _show(buffer, "", passed := passed + freed)
        passed += await guard.finish()
    except UnavailableError:
        buffer.update(text="")  # It cannot be vouched for. Retry goes on from the raw output.
        raise

    notice = await _notice(turn, guard.verdict) or buffer.progress.moderation
    raw = await _redacted(turn, guard, buffer.progress.raw)
    if guard.blocked:
        buffer.end(Status.BLOCKED, error=guard.verdict.reason, raw=raw, text="", moderation=notice)
    else:
        text = _opened(passed, buffer.progress.text)
        finish_reason = buffer.progress.finish_reason or "stop"
        buffer.end(
            Status.COMPLETE, finish_reason=finish_reason, raw=raw, text=text, moderation=notice
        )


async def review_unfinished(turn: TurnRequest, raw: str) -> None:
    """A stored reply that was stopped, or failed, has an end that no classifier has read."""
    try:
        guard = await ReplyGuard.open(turn.policy, turn.second_opinion())
        await guard.feed(raw)
        await guard.finish()
    except UnavailableError:
        logger.info("The end of an unfinished reply was not moderated.")
    else:
        await _notice(turn, guard.verdict)


async def redact_unfinished(turn: TurnRequest, raw: str) -> None:
    """It needs no classifier, and holds for output that was never shown too."""
    if (redacted := (await checks.scanned(turn.policy, raw)).text) != raw:
        await query(_replace_raw, turn.reply_id, raw, redacted)


async def _redacted(turn: TurnRequest, guard: ReplyGuard, raw: str) -> str:
    """The raw output as it is kept once the reply has ended, for Continue and for an appeal."""
    if turn.is_temporary or not (guard.blocked or guard.verdict.redacted):
        return raw
    if (text := (await checks.scanned(turn.policy, raw)).text) != raw:
        await query(scrub_soon)
    return text


def _replace_raw(reply_id: UUID, raw: str, redacted: str) -> None:
    """Unless the reply has been continued meanwhile."""
    if Turn.objects.filter(reply=reply_id, due_at=None, raw=raw).update(raw=redacted):
        scrub_soon()


def _show(buffer: ReplyBuffer, raw: str, passed: str) -> None:
    shown = buffer.progress.text
    text = _opened(passed, shown)
    if text.startswith(shown):
        buffer.write(raw, text[len(shown) :])
        return
    # The guard is still behind what was shown before an interruption, or now redacts some of it.
    buffer.write(raw, "")
    if not (shown.startswith(text) or buffer.progress.has_ended):
        buffer.update(text=text)


def _opened(passed: str, shown: str) -> str:
    """A reply opens with no blank lines, unless it was imported so."""
    return passed if shown.startswith("\n") else passed.lstrip("\n")


async def _notice(turn: TurnRequest, verdict: Verdict) -> Moderation | None:
    user, policy = turn.user, turn.policy
    if not verdict.flagged:
        return cases.notice(verdict, None, of_reply=True)
    if turn.is_temporary:
        case = await query(cases.of_temporary, user, policy, Case.Kind.REPLY, verdict)
        return cases.notice(verdict, case, of_reply=True)
    return await query(stored.rule_on_reply, user, policy, turn.reply_id, verdict)
