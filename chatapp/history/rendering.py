"""A window as chat messages. The same window always gives the same text."""

from collections.abc import Iterable, Sequence

from chatapp.base.days import Day
from chatapp.base.text import paragraphs
from chatapp.conversations import steps
from chatapp.conversations.models import Role
from chatapp.history import memories
from chatapp.history.budget import ContextBudget
from chatapp.history.images import images_in
from chatapp.history.passages import spoken, with_steps
from chatapp.history.prompt import PromptMessage
from chatapp.history.window import Window
from chatapp.knowledge import sources

# A system message of ours displaces the template's own, which would have said this much.
_ROLE = "You are a helpful assistant."
_MEMORIES = "The user asked you to remember:"
_SUMMARY = "Summary of the earlier conversation:"
_KEPT = "The user said earlier, oldest first (later words override earlier ones):"
_RECALLED = "From earlier in this conversation, unless corrected since:"
# Told only "Today is …", a small model says one time in three that it cannot know the date.
_TODAY = "You know the current date: today is {}."
_NEW_DAY = "(Today is now {}.)"
_CUT_SHORT = "(The reply ended here.)"


def render(window: Window, instructions: str, budget: ContextBudget) -> list[PromptMessage]:
    texts = {str(memory.id): memory.text for memory in window.memories}

    def remembered(ids: Iterable[str]) -> str:
        return _list(_MEMORIES, [texts[memory_id] for memory_id in ids if memory_id in texts])

    head = [remembered(memories.standing(window, budget))]
    if compaction := window.compaction:
        summary = compaction.summary_text
        head += [summary and f"{_SUMMARY}\n{summary}", _list(_KEPT, compaction.kept)]
    # The first day is told once for all of that day's chats, and each later one where it begins.
    days = window.new_days()
    first_day = days.pop(next(iter(days))) if days else None

    prompt = [system_message(instructions, first_day, head)]
    shown = window.new_sources()
    for message in window.messages:
        text, made = with_steps(message)
        if made and not spoken(message):  # Left out, its calls would seem still to be owed.
            text += _CUT_SHORT
        if not text:
            continue
        if day := days.get(message.id):
            text = paragraphs([_NEW_DAY.format(day), text])
        if notes := window.notes.get(message.id):
            beside = [remembered(notes.added_memories), _list(_RECALLED, notes.recalled)]
            text = paragraphs([*beside, text])
        images = images_in(shown[message.id])
        if message.role == Role.USER:
            text = sources.with_words(shown[message.id], text)
        # Many templates insist that roles alternate.
        if prompt and prompt[-1].role == message.role:
            before = prompt.pop()
            text, images = paragraphs([before.content, text]), before.images + images
        is_users = message.role == Role.USER
        prompt.append(
            PromptMessage("user" if is_users else "assistant", text, images=images, steps=made)
        )
    return prompt


def system_message(instructions: str, day: Day | None, head: Sequence[str] = ()) -> PromptMessage:
    today = _TODAY.format(day) if day else ""
    return PromptMessage("system", paragraphs([instructions or _ROLE, *head, today]), day=day)


def compacted_texts(window: Window) -> list[str]:
    """Every text in the prompt that stands in for older history."""
    compaction = window.compaction
    head = [compaction.summary_text, *compaction.kept] if compaction else []
    recalled = [text for notes in window.all_notes() for text in notes.recalled]
    return [text for text in [*head, *recalled] if text]


def has_deletables(window: Window, budget: ContextBudget) -> bool:
    """Whether the prompt quotes a memory or a file."""
    if any(row.file_id for rows in window.sources.values() for row in rows):
        return True
    if any(steps.quote_files(steps.read(message.tool_calls)) for message in window.messages):
        return True
    added = any(notes.added_memories for notes in window.all_notes())
    return bool(window.memories) and (added or bool(memories.standing(window, budget)))


def _list(heading: str, texts: Sequence[str]) -> str:
    return "\n- ".join([heading, *texts]) if texts else ""
