"""The end of a branch that goes into the prompt as it was written, and what precedes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from django.db.models.expressions import RawSQL

from chatapp.accounts.models import User
from chatapp.base.days import Day
from chatapp.base.errors import NotFoundError
from chatapp.conversations import steps, tree
from chatapp.conversations.models import Message, Role, Status
from chatapp.history.budget import ContextBudget
from chatapp.history.models import Compaction, Notes
from chatapp.history.passages import spoken, with_steps
from chatapp.knowledge import access
from chatapp.knowledge.models import Source
from chatapp.knowledge.sources import ACCOUNT, QUERY, by_message, size
from chatapp.llm.tokens import about
from chatapp.memory.access import for_prompts
from chatapp.memory.models import Memory
from chatapp.policies import imported

# The walk up the branch ends once it has more text than any tokenizer could fit in the context,
# so its cost follows the context and not the length of the conversation.
_CHARACTERS_PER_TOKEN = 12
_RECENT_MESSAGES = """
    WITH RECURSIVE recent (id, parent_id, size) AS (
        SELECT id, parent_id, 0 FROM conversations_message WHERE id = %s
        UNION ALL
        SELECT m.id, m.parent_id, recent.size + length(m.content) + 48
        FROM recent JOIN conversations_message m ON m.id = recent.parent_id
        WHERE recent.size < %s
    )
    SELECT id FROM recent
"""
_MESSAGES = (  # built once, since that takes longer than the query
    Message.objects.select_related("notes")
    .defer("trace", "citations", "passages_read")
    .order_by("depth")
    .annotate(
        is_anchor=Exists(Compaction.objects.filter(anchor=OuterRef("pk"))),
        has_sources=Exists(Source.objects.filter(message=OuterRef("pk"))),
        has_memories=Exists(Memory.objects.filter(owner=OuterRef("conversation__owner"))),
    )
)
_MESSAGE_FRAME = 5


@dataclass(frozen=True)
class Window:
    messages: Sequence[Message]  # oldest first
    compaction: Compaction | None = None
    notes: Mapping[UUID, Notes] = field(default_factory=dict)  # by message
    memories: Sequence[Memory] = ()  # all that may be used, newest first
    sources: Mapping[UUID, Sequence[Source]] = field(default_factory=dict)  # by message
    days: Mapping[UUID, Day] = field(default_factory=dict)  # by message: when it was answered

    @property
    def leaf(self) -> Message:
        return self.messages[-1]

    @property
    def has_gap(self) -> bool:
        """Whether some messages are neither here nor compacted, there being too many to load."""
        return self.messages[0].depth > (self.compaction.depth + 1 if self.compaction else 0)

    def after(self, compaction: Compaction) -> "Window":
        messages = [message for message in self.messages if message.depth > compaction.depth]
        return replace(self, messages=messages, compaction=compaction)

    def answered_on(self, today: Day) -> "Window":
        return replace(self, days={**self.days, self.leaf.id: today})

    def new_days(self) -> dict[UUID, Day]:
        """By the person's message, its day if it is the first of that day and time zone."""
        new: dict[UUID, Day] = {}
        last = None
        for message in self.messages:
            day = self.days.get(message.id)
            if message.role == Role.USER and spoken(message) and day and day != last:
                new[message.id] = last = day
        return new

    def all_notes(self) -> list[Notes]:
        return [self.notes[message.id] for message in self.messages if message.id in self.notes]

    def new_sources(self, *, from_end: bool = False) -> dict[UUID, list[Source]]:
        """Each message's sources, less the texts that an earlier message here already shows.

        `from_end` gives a text to the last message that has it, with which it leaves the prompt.
        """
        shown: set[tuple[str | None, str, int | None, str]] = set()
        new = {}
        for message in reversed(self.messages) if from_end else self.messages:
            rows = self.sources.get(message.id, ()) if message.status != Status.BLOCKED else ()
            keyed = [((row.file_id, row.kind, row.page, row.text), row) for row in rows]
            new[message.id] = [row for key, row in keyed if key not in shown]
            shown |= {key for key, row in keyed if row.file_id and row.kind not in (ACCOUNT, QUERY)}
        return new

    def sizes(self) -> list[int]:
        """Roughly how many tokens each message takes."""
        recalled = {notes.message_id: "\n".join(notes.recalled) for notes in self.all_notes()}
        beside = self.new_sources(from_end=True)
        return [
            about(with_steps(message)[0] + recalled.get(message.id, ""))
            + size(beside[message.id])
            + about(steps.size_text(steps.read(message.tool_calls)))
            + _MESSAGE_FRAME
            for message in self.messages
        ]

    def next_start(self, budget: ContextBudget) -> int:
        """The index of the first message that a compaction would leave. It is the person's.

        The last whole exchange stays whatever its length, since a follow-up depends on it.
        """
        starts = [at for at, message in enumerate(self.messages) if message.role == Role.USER]
        chosen = len(self.messages) - 1
        # A message that awaits its reply stays in any case, and does not count.
        end = starts.pop() if self.leaf.role == Role.USER else len(self.messages)
        sizes, tokens = self.sizes(), 0
        for start in reversed(starts):
            is_last_exchange = tokens == 0
            tokens += sum(sizes[start:end])
            if tokens > budget.recent and not is_last_exchange:
                break
            chosen = end = start
        return chosen


def load(user: User, leaf_id: UUID, budget: ContextBudget) -> Window:
    """One query, and one more for each of compactions, sources and memories, if there are any."""
    reach = budget.context * _CHARACTERS_PER_TOKEN
    walk = RawSQL(_RECENT_MESSAGES, [tree.db_id(leaf_id), reach])  # noqa: S611
    messages = list(_MESSAGES.filter(id__in=walk))
    if not messages:
        raise NotFoundError("This message has been deleted.")
    notes = {message.id: message.notes for message in messages if hasattr(message, "notes")}
    anchors = [message.id for message in messages if message.is_anchor]
    anchored = Compaction.objects.select_related("summary")
    compactions = list(anchored.filter(anchor__in=anchors)) if anchors else []
    if leaf_id in notes:
        # This message has had a prompt. It gets the same again, whatever was compacted since.
        compactions = [row for row in compactions if row.pk == notes[leaf_id].compaction_id]

    memories = list(for_prompts(user)) if messages[0].has_memories else []
    days = {asked.id: reply.day for asked, reply in pairwise(messages) if asked.role == Role.USER}
    window = Window(messages, notes=notes, memories=memories, days=days)
    newest = max(compactions, key=lambda row: (row.depth, row.pk), default=None)
    window = window.after(newest) if newest else window
    shown = imported.redacted(window.messages)
    holders = (
        [each.id for each in messages if each.has_sources and each.depth >= shown[0].depth]
        if shown
        else []
    )
    return replace(window, messages=shown, sources=_sources(user, holders) if holders else {})


def _sources(user: User, message_ids: Sequence[UUID]) -> dict[UUID, list[Source]]:
    """Those of a file that the person may no longer read are left out."""
    readable = Q(file=None) | Q(file__in=access.files(user))
    rows = Source.objects.filter(readable, message__in=message_ids).order_by("pk")
    return by_message(list(rows))
