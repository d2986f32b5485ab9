"""What a message was given is stored with it, so that another reply to it reads the same."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q

from chatapp.accounts.models import User
from chatapp.conversations.models import Message
from chatapp.knowledge import access, sources
from chatapp.knowledge.models import File, Source
from chatapp.llm.cards import ModelCard
from chatapp.turns.request import TurnRequest


def stored(
    turn: TurnRequest, model: ModelCard, *, is_begun: bool
) -> tuple[list[Source], list[str]]:
    """The rows, unless they must be chosen again; and the files that the person wants read."""
    if turn.leaf is None:
        return [], list(turn.read_all_ids)
    readable = Q(file=None) | Q(file__in=access.files(turn.user))
    kept = turn.leaf.sources.filter(readable).exclude(kind=sources.NOTICE).order_by("pk")
    rows = list(kept)
    wishes = [row for row in rows if row.kind == sources.WISH]
    if own := [str(row.file_id) for row in wishes if row.data["reply"] == str(turn.reply_id)]:
        return [], own
    rows = [row for row in rows if row.kind != sources.WISH]
    if not is_begun and _is_stale(rows, model):
        return [], []
    return sources.with_held(rows), []


@transaction.atomic
def wish(message: Message, reply: Message, files: Sequence[File]) -> None:
    """Have this reply read all of these files."""
    rows = [Source(kind=sources.WISH, file=file, data={"reply": str(reply.id)}) for file in files]
    sources.keep(message.id, rows)


@transaction.atomic
def keep(
    user: User, leaf: Message, attached: Sequence[File], rows: Sequence[Source]
) -> list[Source]:
    """In the place of any before, less those of a file that was removed while they were chosen."""
    if attached:
        removed = {file.pk for file in {*attached} - {*access.of_chat(user, leaf)}}
        rows = [row for row in rows if row.file_id not in removed]
    leaf.sources.exclude(kind=sources.NOTICE).delete()
    held = [row for row in rows if row.pk]  # an earlier message has them
    return held + sources.keep(leaf.id, [row for row in rows if not row.pk])


def _is_stale(rows: Sequence[Source], model: ModelCard) -> bool:
    """They are for another context, a file has gone, or a search might now find what it did not."""
    plan = next((row.data for row in rows if row.kind == sources.PLAN), None)
    if plan is None:  # They are only images, or an earlier version chose them.
        return any(row.data.get("unsearched") for row in rows)
    files = sum(row.kind == sources.ACCOUNT for row in rows)
    has_changed = (plan["context"], plan["files"]) != (model.context_length, files)
    return bool(has_changed or plan["trace"]["unsearched"] or plan["trace"]["found_nothing"])
