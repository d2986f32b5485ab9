"""A turn's whole way, the same for stored and temporary chats."""

import asyncio
import logging
from dataclasses import replace

from chatapp import outages, races
from chatapp.answers import stage as answers
from chatapp.conversations.models import Status
from chatapp.conversations.values import Waiting
from chatapp.errors import QuotaError, RefusalError
from chatapp.knowledge import stage as knowledge
from chatapp.plans import stage as plans
from chatapp.tools import stage as tools
from chatapp.turns import output, readiness, screening
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from inference.client import BadRequestError, EngineError

logger = logging.getLogger(__name__)

MAX_TRIES = 3
_PAUSE_SECONDS = 0.5
_UNEXPLAINED = "Hearth met an error, which its log describes."


async def take_turn(asked: Order, draft: Draft) -> None:
    """One try. It goes on from whatever the draft already holds."""
    if (order := await screening.screen(asked, draft)) is None:
        return
    model = await readiness.wait_for_model(order, draft)
    order = await knowledge.gather(order, model, draft)
    if cached := await answers.look_up(order, model, draft):
        await output.release(order, cached, draft)
    while not draft.progress.has_ended:
        try:
            await readiness.load(model, draft)
            await output.release(order, tools.converse(order, model, draft), draft)
        except EngineError as error:
            model = readiness.fall_back(order, model, error)


async def write_reply(order: Order, draft: Draft) -> None:
    """Take the turn, within the person's plan, until the draft has ended well or badly."""
    try:
        async with plans.metered(order.user, order.reply_id, draft) as grant:
            await _keep_trying(replace(order, limits=grant.limits, priority=grant.priority), draft)
    except QuotaError as refusal:
        draft.end(Status.FAILED, error=str(refusal))
    except Exception:  # A draft that never ended would be waited for, and its lease kept, for ever.
        logger.exception("A reply was ended by an error.")
        draft.end(Status.FAILED, error=_UNEXPLAINED)


async def _keep_trying(order: Order, draft: Draft) -> None:
    cause = "Hearth was interrupted while it wrote."
    while draft.progress.failures < MAX_TRIES:
        try:
            await take_turn(order, draft)
        except (RefusalError, BadRequestError) as refusal:
            draft.end(Status.FAILED, error=str(refusal))
        except EngineError as error:
            logger.warning("A reply was interrupted: %s", error)
            cause = str(error)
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
        draft.update(failures=draft.progress.failures + 1, waiting=Waiting(reason="recovering"))
        await asyncio.sleep(_PAUSE_SECONDS)
    draft.end(Status.FAILED, error=f"The reply failed after {MAX_TRIES} tries. {cause}")
