"""Drawing up a compaction from what is at hand. It never waits for the model."""

from uuid import UUID

from chatapp.conversations.models import Conversation
from chatapp.conversations.tree import branch
from chatapp.history import statements
from chatapp.history.archive import Archive, archive_through
from chatapp.history.budget import ContextBudget
from chatapp.history.models import Compaction, Summary
from chatapp.history.window import Window

_SUMMARIES_TRIED = 100


def draft(
    window: Window,
    through_id: UUID,
    depth: int,
    budget: ContextBudget,
    verdicts: statements.Verdicts | None = None,
) -> Compaction:
    """An unsaved compaction of everything up to a message, for the turns after this window."""
    conversation_id = window.leaf.conversation_id
    archive = archive_through(conversation_id, through_id)
    verdicts = verdicts or known_verdicts(window)
    return Compaction(
        conversation_id=conversation_id,
        anchor_id=window.leaf.id,
        through_id=through_id,
        depth=depth,
        summary=latest_summary(archive, depth),
        kept=statements.keep(candidates(window, through_id, depth), verdicts, budget.kept),
        verdicts=verdicts,
    )


def candidates(window: Window, through_id: UUID, depth: int) -> list[statements.Statement]:
    archive = archive_through(window.leaf.conversation_id, through_id)
    return statements.candidates(
        archive, depth, window.compaction.kept if window.compaction else ()
    )


def known_verdicts(window: Window) -> statements.Verdicts:
    return dict(window.compaction.verdicts) if window.compaction else {}


def latest_summary(archive: Archive, depth: int) -> Summary | None:
    """The one that reaches furthest along the archive's branch, without passing `depth`."""
    summaries = Summary.objects.filter(conversation=archive.conversation_id, depth__lte=depth)
    deepest = summaries.order_by("-depth")[:_SUMMARIES_TRIED]
    return next((summary for summary in deepest if summary.through_id in archive), None)


def on_current_branch(conversation: Conversation) -> list[Compaction]:
    """The last one at each place, oldest first, with the summary that came late, if one did."""
    rows = list(conversation.compactions.select_related("summary").order_by("depth", "pk"))
    if not rows or conversation.leaf_id is None:
        return []
    on_branch = {message.id for message in branch(conversation.leaf_id, from_depth=rows[0].depth)}
    places = {row.through_id: row for row in rows if row.anchor_id in on_branch}
    for summary in Summary.objects.filter(conversation=conversation):
        if summary.through_id in places:
            places[summary.through_id].summary = summary
    return list(places.values())
