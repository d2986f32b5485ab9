"""The start of the prompt for a message that is still being typed, whose files are known."""

from dataclasses import replace

from chatapp.base.database import query
from chatapp.conversations.models import Message, Role
from chatapp.history import window
from chatapp.history.budget import ContextBudget
from chatapp.history.images import shown_to
from chatapp.history.prompt import Prompt, PromptRequest, count_prompt
from chatapp.history.rendering import render
from chatapp.history.window import Window
from chatapp.llm import engine
from chatapp.memory.access import for_prompts


async def prompt(request: PromptRequest, *, is_temporary: bool) -> Prompt | None:
    """The sent one is the same to the end of the files. None if history must first give way."""
    model, budget = request.model, ContextBudget(request.model.context_length)
    if request.leaf:
        before = await query(window.load, request.user, request.leaf.id, budget)
        if before.has_gap:
            return None
    else:
        memories = [] if is_temporary else await query(lambda: list(for_prompts(request.user)))
        before = Window([], memories=memories)
    draft = Message(role=Role.USER, content="…")
    beside = {**before.sources, draft.id: request.sources}
    drafted = replace(before, messages=[*before.messages, draft], sources=beside)
    drafted = drafted.answered_on(request.today)
    messages = await shown_to(model, render(drafted, request.instructions, budget))
    length = await count_prompt(engine.client_for(model), model, messages)
    fits = length <= budget.context - request.reply_tokens
    return Prompt(messages, length, has_deletables=True) if fits else None
