"""Stage: fit the history, and any part of the reply already written, into the model's context."""

from dataclasses import dataclass, replace

from django.conf import settings

from chatapp.errors import TooLongError
from chatapp.history import stage as history
from chatapp.history import tokens
from chatapp.turns import engine
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from chatapp.turns.prompt import ModelCard, PromptMessage
from inference.client import BadRequestError
from inference.protocol import Message, TokenizeRequest

_MIN_ROOM = 32  # tokens; with less, a reply that goes on gets room at the history's expense
_SEAM = 2  # tokens; the prompt's end and the reply's start may not tokenize as they did apart


@dataclass(frozen=True)
class Context:
    messages: list[Message]  # ends with the unfinished reply, if there is one
    written: int  # the tokens of that reply
    max_tokens: int | None  # None: as many as the engine has room for
    may_spill: bool  # whether the engine may keep its cache on disk


async def assemble(order: Order, model: ModelCard, draft: Draft) -> Context:
    raw = draft.progress.raw
    request = order.prompt_request(model)
    prompt = await history.build_prompt(request)
    written = await count_tokens(raw, model)
    taken = written + _SEAM if raw else 0
    if raw and prompt.tokens + taken + _MIN_ROOM > model.context_length:
        request = replace(request, reply_tokens=taken + request.reply_tokens)
        prompt = await history.build_prompt(request)
    # Of a reply that alone fills the context, the model rereads only the end.
    reread = raw
    while taken > _MIN_ROOM and prompt.tokens + taken + _MIN_ROOM > model.context_length:
        reread = reread[(len(reread) + 1) // 2 :]
        taken = await count_tokens(reread, model) + _SEAM
    room = model.context_length - prompt.tokens - taken
    if room <= 0:
        raise TooLongError(f"This reply fills the context of {model.context_length:,} tokens.")

    max_tokens = room if settings.CONFIG.context or order.limits.context_length else None
    if order.settings.max_tokens is not None:
        used = await count_tokens(raw[order.raw_start :], model)
        max_tokens = max(min(order.settings.max_tokens - used, room), 0)
    draft.note(prompt_tokens=prompt.tokens, recalled=list(prompt.recalled))
    begun = [PromptMessage("assistant", reread)] if raw else []
    # A temporary chat, or a memory or file that is later deleted, must leave nothing on disk.
    may_spill = not (order.is_temporary or prompt.has_deletables)
    return Context(tokens.on_the_wire([*prompt.messages, *begun]), written, max_tokens, may_spill)


async def count_tokens(text: str, model: ModelCard) -> int:
    if not text:
        return 0
    request = TokenizeRequest(model=model.id, prompt=text, add_special_tokens=False)
    try:
        return (await engine.client_for(model).tokenize(request)).count
    except BadRequestError:  # a server without a tokenizer
        return tokens.at_most(text)
