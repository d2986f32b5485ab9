"""A turn's whole way, the same for stored and temporary chats."""

import asyncio
import logging
from contextlib import aclosing

from chatapp.conversations.models import Status
from chatapp.conversations.values import Waiting
from chatapp.errors import RefusalError
from chatapp.turns import context, generation, output, readiness
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from inference.client import BadRequestError, EngineError

logger = logging.getLogger(__name__)

MAX_TRIES = 3
_PAUSE_SECONDS = 0.5


async def take_turn(order: Order, draft: Draft) -> None:
    """One try. It goes on from whatever the draft already holds."""
    model = await readiness.wait_for_model(order, draft)
    with draft.timing("history"):
        prompt = await context.assemble(order, model, draft)
    async with aclosing(generation.generate(order, model, prompt, draft)) as pieces:
        async for raw in pieces:
            draft.write(raw, output.release(raw, draft.progress.text))


async def write_reply(order: Order, draft: Draft) -> None:
    """Take the turn until the draft has ended, well or badly. Its text is kept either way."""
    cause = "Hearth was interrupted while it wrote."
    while draft.progress.failures < MAX_TRIES:
        try:
            await take_turn(order, draft)
        except (RefusalError, BadRequestError) as refusal:
            draft.end(Status.FAILED, error=str(refusal))
        except EngineError as error:
            logger.warning("A reply was interrupted: %s", error)
            cause = str(error)
        except Exception:
            logger.exception("A reply was interrupted by an error.")
            cause = "Hearth met an error, which its log describes."
        if draft.progress.has_ended:
            return
        draft.update(failures=draft.progress.failures + 1, waiting=Waiting(reason="recovering"))
        await asyncio.sleep(_PAUSE_SECONDS)
    draft.end(Status.FAILED, error=f"The reply failed after {MAX_TRIES} tries. {cause}")
