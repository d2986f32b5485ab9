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
from chatapp.turns.retrieval.evidence import Evidence


def stored(
    turn: TurnRequest, model: ModelCard, at_hand: Evidence, *, is_begun: bool
) -> tuple[list[Source] | None, list[str]]:
    """The rows, or None if they must be chosen; and the files that the person wants read."""
    if turn.leaf is None:
        return None, list(turn.read_all_ids)
    readable = Q(file=None) | Q(file__in=access.files(turn.user))
    kept = turn.leaf.sources.filter(readable).exclude(kind=sources.NOTICE).order_by("pk")
    rows = list(kept)
    wishes = [row for row in rows if row.kind == sources.WISH]
    if own := [str(row.file_id) for row in wishes if row.data["reply"] == str(turn.reply_id)]:
        return [] if is_begun else None, own
    rows = [row for row in rows if row.kind != sources.WISH]
    if not is_begun and (not rows or _is_stale(rows, model, at_hand)):
        return None, []
    rows = sources.with_held(rows)
    whole = {row.file_id for row in rows if row.kind == sources.WHOLE}
    has_lost_text = any(sources.borrows(row) and row.file_id not in whole for row in rows)
    return None if has_lost_text else rows, []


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
    sources.drop(leaf, leaf.sources.exclude(kind=sources.NOTICE))
    held = [row for row in rows if row.pk]  # an earlier message has them
    return held + sources.keep(leaf.id, [row for row in rows if not row.pk])


def _is_stale(rows: Sequence[Source], model: ModelCard, at_hand: Evidence) -> bool:
    """They are for another context, a file has gone, or a search might now find what it did not."""
    plan = next((row.data for row in rows if row.kind == sources.PLAN), None)
    if plan is None:  # Only images need none. An earlier version chose any others.
        has_documents = any(file.kind != File.Kind.IMAGE for file in at_hand.files)
        is_old = any(row.kind != sources.IMAGE or row.data.get("unsearched") for row in rows)
        return bool(is_old or has_documents or at_hand.base_ids)
    files = sum(row.kind == sources.ACCOUNT for row in rows)
    has_changed = (plan["context"], plan["files"]) != (model.context_length, files)
    return bool(has_changed or plan["trace"]["unsearched"] or plan["trace"]["found_nothing"])
