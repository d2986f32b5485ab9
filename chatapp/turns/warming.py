"""Has the engine read a conversation before its next message is sent."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db import DatabaseError

from chatapp.accounts.models import User
from chatapp.base import background, races
from chatapp.base.database import query
from chatapp.base.days import Day
from chatapp.base.errors import RefusalError
from chatapp.conversations import access
from chatapp.conversations.models import Conversation, Status
from chatapp.conversations.values import ReplySettings
from chatapp.history import building as history
from chatapp.history import drafts
from chatapp.history.warming import warm as warm_prompt
from chatapp.knowledge import attaching
from chatapp.knowledge.models import File, Table
from chatapp.llm import engine
from chatapp.turns import readiness
from chatapp.turns.request import TurnRequest, request_for
from chatapp.turns.retrieval import ahead, planning
from chatapp.turns.retrieval.tables.prompt import INSTRUCTION
from inference.client import EngineError
from inference.protocol import Message

logger = logging.getLogger(__name__)

_under_way: dict[int, tuple[object, asyncio.Task[None]]] = {}  # by user: what for, and its task


def warm(user: User, conversation_id: UUID) -> None:
    """Returns at once. A person has one warming at a time, that of the chat they opened last."""
    conversation = access.conversation(user, conversation_id)
    if conversation.leaf and _is_at_rest(conversation):
        turn = replace(request_for(user, conversation, ReplySettings()), leaf=conversation.leaf)
        background.call_soon(lambda: _start(user, conversation.leaf_id, lambda: _read(turn)))


def warm_draft(
    user: User,
    conversation: Conversation,
    asked: ReplySettings,
    file_ids: Sequence[str],
    base_ids: Sequence[str],
    *,
    is_temporary: bool,
    time_zone: str | None,
) -> None:
    """The same, with the files of a message yet to be sent. The chat need not be stored yet."""
    attaching.check(user, file_ids, base_ids)
    if not _is_at_rest(conversation):
        return
    turn = request_for(user, conversation, asked)
    today = Day.at(turn.asked_at, time_zone)
    turn = replace(turn, leaf=conversation.leaf, base_ids=base_ids, today=today)
    purpose = (conversation.leaf_id, turn.system_text, turn.settings, file_ids, is_temporary)
    read = partial(_read_draft, turn, file_ids, is_temporary=is_temporary)
    background.call_soon(lambda: _start(user, purpose, read))


def _is_at_rest(conversation: Conversation) -> bool:
    leaf = conversation.leaf
    return leaf is None or not (leaf.is_live or leaf.status == Status.BLOCKED)


def _start(user: User, purpose: object, read: Callable[[], Coroutine[None, None, None]]) -> None:
    if earlier := _under_way.get(user.pk):
        earlier_purpose, task = earlier
        if earlier_purpose == purpose and not task.done():
            return
        task.cancel()
    _under_way[user.pk] = (purpose, background.spawn(read()))


async def _read(turn: TurnRequest) -> None:
    with _quietly():
        model = await readiness.choose(turn)
        prompt = await history.build_prompt(turn.prompt_request(model, warming=True))
        await warm_prompt(engine.client_for(model), turn.user, model, prompt, turn.settings.tool)


async def _read_draft(turn: TurnRequest, file_ids: Sequence[str], *, is_temporary: bool) -> None:
    with _quietly():
        files = await ahead.files_read(turn, file_ids)
        model = await readiness.choose(turn)
        if model.external:  # which is sent nothing before the person sends it
            return
        client = engine.client_for(model)
        rows, needs_plan = await ahead.shown(turn, model, files)
        has_tables = await query(Table.objects.filter(file__in=files).exists)
        idle = {"max_tokens": 0, "priority": engine.IDLE_PRIORITY}
        for instruction in [INSTRUCTION] * has_tables + [planning.INSTRUCTION] * needs_plan:
            asked = planning.request_for(
                turn, model, instruction, [Message(role="user", content="…")]
            )
            await client.chat(asked.model_copy(update=idle))
        # An image comes before the documents, and is first moderated with its message.
        if any(file.kind == File.Kind.IMAGE for file in files):
            rows = []
        request = replace(turn, sources=rows).prompt_request(model, warming=True)
        if rows and (prompt := await drafts.prompt(request, is_temporary=is_temporary)):
            await warm_prompt(client, turn.user, model, prompt, turn.settings.tool)
        elif turn.leaf:
            await _read(turn)


@contextmanager
def _quietly() -> Iterator[None]:
    try:
        yield
    except (EngineError, RefusalError, ObjectDoesNotExist) as error:
        logger.info("The cache was not warmed: %s", error)
    except DatabaseError as error:
        if not races.is_lost(error):
            raise
        logger.info("The cache was not warmed: the chat changed meanwhile.")
