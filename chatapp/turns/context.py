"""Stage: fit the history, and any part of the reply already written, into the model's context."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.conf import settings

from chatapp.base.errors import TooLongError
from chatapp.conversations import steps
from chatapp.history import building as history
from chatapp.history.prompt import PromptMessage, on_the_wire
from chatapp.llm import tokens
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import count_tokens
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from inference.protocol import Message, Tool

_MIN_ROOM = 32  # tokens; with less, a reply that goes on gets room at the history's expense
_SEAM = 2  # tokens; the prompt's end and the reply's start may not tokenize as they did apart
_TOOLS_FRAME = 160  # tokens; what a template says around a list of tools


@dataclass(frozen=True)
class Context:
    messages: list[Message]  # ends with the unfinished reply, if there is one
    written: int  # the tokens of that reply
    max_tokens: int | None  # None: as many as the engine has room for
    may_spill: bool  # whether the engine may keep its cache on disk
    tools: Sequence[Tool] = ()  # those that the model is told of
    called: int = 0  # the tokens of the calls that it has written


async def assemble(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, tools: Sequence[Tool] = ()
) -> Context:
    raw, made = buffer.progress.raw, steps.calls(buffer.progress.steps)
    request = turn.prompt_request(model)
    with buffer.if_slow(f"Preparing the conversation for {model.id}"):
        prompt = await history.build_prompt(request)
        written = await count_tokens(raw, model)
    taken = written + _SEAM if raw else 0
    beside = await _tokens_of_tools(tools, made, model)
    length = model.context_length - beside
    needed = max(taken + _MIN_ROOM if raw else 0, request.reply_tokens // 2 if beside else 0)
    if prompt.tokens + needed > length:
        request = replace(request, reply_tokens=taken + beside + request.reply_tokens)
        prompt = await history.build_prompt(request)
    # Of a reply that alone fills the context, the model rereads only the end.
    reread = raw
    while taken > _MIN_ROOM and prompt.tokens + taken + _MIN_ROOM > length:
        reread = reread[(len(reread) + 1) // 2 :]
        taken = await count_tokens(reread, model) + _SEAM
    room = length - prompt.tokens - taken
    if room <= 0:
        raise TooLongError(f"This reply fills the context of {model.context_length:,} tokens.")

    max_tokens = room if settings.CONFIG.context or turn.limits.context_length else None
    if turn.settings.max_tokens is not None:
        used = await count_tokens(raw[turn.raw_start :], model)
        max_tokens = max(min(turn.settings.max_tokens - used, room), 0)
    buffer.note(prompt_tokens=prompt.tokens + beside, recalled=list(prompt.recalled))
    kept = steps.shifted(made, len(raw.lstrip("\n")) - len(reread))
    begun = [PromptMessage("assistant", reread, steps=kept)] if raw or made else []
    # A temporary chat, or a memory or file that is later deleted, must leave nothing on disk.
    may_spill = not (turn.is_temporary or prompt.has_deletables or steps.quote_files(made))
    called = sum(tokens.about(json.dumps(step.arguments)) for step in made)
    messages = on_the_wire([*prompt.messages, *begun])
    return Context(messages, written, max_tokens, may_spill, tools, called)


async def _tokens_of_tools(
    tools: Sequence[Tool], made: Sequence[steps.Step], model: ModelCard
) -> int:
    """Of their descriptions and of this reply's steps. It errs a little high."""
    described = "\n".join(json.dumps(tool.model_dump(exclude_none=True)) for tool in tools)
    frame = _TOOLS_FRAME if tools else 0
    return frame + await count_tokens(described + steps.size_text(made), model)
