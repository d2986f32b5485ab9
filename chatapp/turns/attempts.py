"""Trying a turn, within the person's plan, until its reply has ended well or badly."""

import asyncio
import logging
from dataclasses import replace

from chatapp.base import outages, races
from chatapp.base.errors import QuotaError, RefusalError
from chatapp.conversations.models import Status
from chatapp.conversations.values import Waiting
from chatapp.monitoring import failures
from chatapp.turns import metering, pipeline, watchdog
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import Prefetched, TurnRequest
from inference.client import BadRequestError, EngineError

logger = logging.getLogger(__name__)

MAX_TRIES = 3
_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30  # whatever a server's Retry-After says
_UNEXPLAINED = "Hearth met an error, which its log describes."


async def write_reply(turn: TurnRequest, buffer: ReplyBuffer) -> None:
    watch = asyncio.create_task(watchdog.watch(buffer))
    try:
        async with metering.metered(
            turn.user, turn.reply_id, buffer, turn.raw_start, turn.grant
        ) as grant:
            await _keep_trying(replace(turn, limits=grant.limits, priority=grant.priority), buffer)
    except QuotaError as refusal:
        buffer.end(Status.FAILED, error=str(refusal))
    except Exception:  # A reply that never ended would be waited for, and its lease kept, for ever.
        logger.exception("A reply was ended by an error.")
        buffer.end(Status.FAILED, error=_UNEXPLAINED)
    finally:
        watch.cancel()


async def _keep_trying(turn: TurnRequest, buffer: ReplyBuffer) -> None:
    cause = "Hearth was interrupted while it wrote."
    buffer.has_asked = buffer.progress.failures > 0
    while buffer.progress.failures < MAX_TRIES:
        pause, waiting = _PAUSE_SECONDS, Waiting(reason="recovering")
        this_try, turn = turn, replace(turn, prefetched=Prefetched())
        try:
            await pipeline.take_turn(this_try, buffer)
        except (RefusalError, BadRequestError) as refusal:
            buffer.end(Status.FAILED, error=str(refusal))
        except EngineError as error:
            logger.warning("A reply was interrupted: %s", error)
            cause = str(error)
            if error.is_final or buffer.progress.failures + 1 == MAX_TRIES:
                model = buffer.progress.model
                await failures.note(turn.attempt, model.id if model else "", error)
            if error.is_final:
                buffer.end(Status.FAILED, error=cause)
            elif not buffer.progress.raw:
                waiting = Waiting(reason="recovering", detail=f"Trying again. {cause}")
            pause = max(pause, min(error.retry_after, _LONGEST_PAUSE_SECONDS))
        except Exception as error:
            if outages.is_waited_out(error):
                buffer.wait(Waiting(reason="recovering"))
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            if races.is_lost(error) and buffer.progress.failures + 1 < MAX_TRIES:
                logger.info("A reply lost a race, and is tried again.")
            else:
                logger.exception("A reply was interrupted by an error.")
            cause = _UNEXPLAINED
        if buffer.progress.has_ended:
            return
        buffer.update(failures=buffer.progress.failures + 1, waiting=waiting)
        if buffer.progress.failures < MAX_TRIES:
            await asyncio.sleep(pause)
    buffer.end(Status.FAILED, error=f"The reply failed after {MAX_TRIES} tries. {cause}")
