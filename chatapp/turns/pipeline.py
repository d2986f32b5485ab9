"""A turn's whole way, the same for stored and temporary chats."""

import asyncio
import logging
from dataclasses import replace

from chatapp.base import outages, races
from chatapp.base.errors import QuotaError, RefusalError
from chatapp.conversations.models import Status
from chatapp.conversations.values import Waiting
from chatapp.monitoring import failures
from chatapp.turns import answer_cache as answers
from chatapp.turns import metering as plans
from chatapp.turns import output, readiness, screening, standstill
from chatapp.turns import tool_loop as tools
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from chatapp.turns.retrieval import stage as knowledge
from inference.client import BadRequestError, EngineError

logger = logging.getLogger(__name__)

MAX_TRIES = 3
_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30  # whatever a server's Retry-After says
_UNEXPLAINED = "Hearth met an error, which its log describes."


async def take_turn(asked: Order, draft: Draft) -> None:
    """One try. It goes on from whatever the draft already holds."""
    with draft.if_slow("Checking the message"):
        order = await screening.screen(asked, draft)
    if order is None:
        return
    model, is_gathered = await readiness.wait_for_model(order, draft), False
    while not draft.progress.has_ended:
        try:
            if not is_gathered:  # for which the model may have to read a file
                with draft.if_slow("Searching your files"):
                    order, is_gathered = await knowledge.gather(order, model, draft), True
                if cached := await answers.look_up(order, model, draft):
                    await output.release(order, cached, draft)
                    continue
            await readiness.load(model, draft)
            await output.release(order, tools.converse(order, model, draft), draft)
        except EngineError as error:
            model = await readiness.fall_back(order, model, error, draft)


async def write_reply(order: Order, draft: Draft) -> None:
    """Take the turn, within the person's plan, until the draft has ended well or badly."""
    watch = asyncio.create_task(standstill.watch(draft))
    try:
        async with plans.metered(order.user, order.reply_id, draft, order.raw_start) as grant:
            await _keep_trying(replace(order, limits=grant.limits, priority=grant.priority), draft)
    except QuotaError as refusal:
        draft.end(Status.FAILED, error=str(refusal))
    except Exception:  # A draft that never ended would be waited for, and its lease kept, for ever.
        logger.exception("A reply was ended by an error.")
        draft.end(Status.FAILED, error=_UNEXPLAINED)
    finally:
        watch.cancel()


async def _keep_trying(order: Order, draft: Draft) -> None:
    cause = "Hearth was interrupted while it wrote."
    draft.has_asked = draft.progress.failures > 0
    while draft.progress.failures < MAX_TRIES:
        pause, waiting = _PAUSE_SECONDS, Waiting(reason="recovering")
        try:
            await take_turn(order, draft)
        except (RefusalError, BadRequestError) as refusal:
            draft.end(Status.FAILED, error=str(refusal))
        except EngineError as error:
            logger.warning("A reply was interrupted: %s", error)
            cause = str(error)
            if error.is_final or draft.progress.failures + 1 == MAX_TRIES:
                model = draft.progress.model
                await failures.note(order.attempt, model.id if model else "", error)
            if error.is_final:
                draft.end(Status.FAILED, error=cause)
            elif not draft.progress.raw:
                waiting = Waiting(reason="recovering", detail=f"Trying again. {cause}")
            pause = max(pause, min(error.retry_after, _LONGEST_PAUSE_SECONDS))
        except Exception as error:
            if outages.is_waited_out(error):
                draft.wait(Waiting(reason="recovering"))
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            if races.is_lost(error) and draft.progress.failures + 1 < MAX_TRIES:
                logger.info("A reply lost a race, and is tried again.")
            else:
                logger.exception("A reply was interrupted by an error.")
            cause = _UNEXPLAINED
        if draft.progress.has_ended:
            return
        draft.update(failures=draft.progress.failures + 1, waiting=waiting)
        if draft.progress.failures < MAX_TRIES:
            await asyncio.sleep(pause)
    draft.end(Status.FAILED, error=f"The reply failed after {MAX_TRIES} tries. {cause}")
