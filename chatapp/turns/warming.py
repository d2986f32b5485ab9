"""Has the engine read a conversation before its next message is sent."""

import asyncio
import logging
from dataclasses import replace
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import DatabaseError

from chatapp.accounts.models import User
from chatapp.base import background, races
from chatapp.base.errors import RefusalError
from chatapp.conversations import access
from chatapp.conversations.models import Status
from chatapp.conversations.values import ReplySettings
from chatapp.history import building as history
from chatapp.history.warming import warm as warm_prompt
from chatapp.llm import engine
from chatapp.turns import readiness
from chatapp.turns.request import TurnRequest, request_for
from inference.client import EngineError

logger = logging.getLogger(__name__)

_under_way: dict[int, tuple[UUID, asyncio.Task[None]]] = {}  # by user: the leaf, and its task


def warm(user: User, conversation_id: UUID) -> None:
    """Returns at once. A person has one warming at a time, that of the chat they opened last."""
    conversation = access.conversation(user, conversation_id)
    leaf = conversation.leaf
    if leaf is None or leaf.is_live or leaf.status == Status.BLOCKED:
        return
    turn = replace(request_for(user, conversation, ReplySettings()), leaf=leaf)
    background.call_soon(lambda: _start(turn, leaf.id))


def _start(turn: TurnRequest, leaf_id: UUID) -> None:
    if earlier := _under_way.get(turn.user.pk):
        earlier_leaf, task = earlier
        if earlier_leaf == leaf_id and not task.done():
            return
        task.cancel()
    _under_way[turn.user.pk] = (leaf_id, background.spawn(_read(turn)))


async def _read(turn: TurnRequest) -> None:
    try:
        model = await readiness.choose(turn)
        prompt = await history.build_prompt(turn.prompt_request(model, warming=True))
        await warm_prompt(engine.client_for(model), turn.user, model, prompt, turn.settings.tool)
    except (EngineError, RefusalError, ObjectDoesNotExist) as error:
        logger.info("The cache was not warmed: %s", error)
    except DatabaseError as error:
        if not races.is_lost(error):
            raise
        logger.info("The cache was not warmed: the chat changed meanwhile.")
