"""Which of a person's memories go into a prompt, and where."""

from chatapp.history.budget import ContextBudget, fill
from chatapp.history.window import Window
from retrieval.terms import terms


def standing(window: Window, budget: ContextBudget) -> list[str]:
    """The ids for the system message. They are chosen anew only when a compaction rewrites it."""
    compaction_id = window.compaction.pk if window.compaction else None
    is_stored = window.compaction is None or compaction_id is not None
    for notes in reversed(window.all_notes()):
        if is_stored and notes.compaction_id == compaction_id:
            return list(notes.standing_memories)
    newest = fill(budget.memories, window.memories, lambda memory: memory.text)
    return [str(memory.id) for memory in reversed(newest)]


def added(window: Window, standing_ids: list[str], budget: ContextBudget) -> list[str]:
    """The ids to put beside the newest message: memories saved since, or that it touches on."""
    earlier = [notes for notes in window.all_notes() if notes.message_id != window.leaf.id]
    shown = set(standing_ids).union(*(notes.added_memories for notes in earlier))
    missing = [memory for memory in window.memories if str(memory.id) not in shown]
    if not missing:
        return []
    asked = set(terms(window.leaf.content))
    overlap = {memory.id: len(asked.intersection(terms(memory.text))) for memory in missing}
    if len(fill(budget.memories, window.memories, lambda m: m.text)) < len(window.memories):
        last_turn = window.messages[max(len(window.messages) - 2, 0)].created_at
        missing = [m for m in missing if overlap[m.id] or m.updated_at > last_turn]
    missing.sort(key=lambda memory: -overlap[memory.id])
    return [str(memory.id) for memory in fill(budget.memories, missing, lambda m: m.text)]
