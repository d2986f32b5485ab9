"""Claiming stored turns and saving their progress. Only a lease's holder can write."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.db.models import F, QuerySet
from django.utils import timezone

from chatapp.base import commits, live, races
from chatapp.base.batching import update_rows
from chatapp.base.text import utf16_length
from chatapp.conversations import steps
from chatapp.conversations.models import LIVE, Message, Status, Turn
from chatapp.conversations.values import ReplySettings, Trace, Waiting
from chatapp.history import building as history
from chatapp.history.instructions import instructions_for
from chatapp.plans import slots
from chatapp.policies.access import for_user
from chatapp.turns import citing, titles
from chatapp.turns.buffer import Progress
from chatapp.turns.request import TurnRequest

LEASE = timedelta(seconds=5)
_CLAIMS_AT_ONCE = 32


@dataclass(frozen=True)
class Claim:
    lease: UUID
    reply_id: UUID
    conversation_id: UUID
    turn: TurnRequest
    progress: Progress  # as it was last saved


@dataclass(frozen=True)
class Change:
    claim: Claim
    saved: Progress
    progress: Progress


def claim_due(held: Collection[UUID]) -> list[Claim]:
    """Take turns that are new or whose lease has lapsed, unless the caller still holds it."""
    now = timezone.now()
    claims = []
    due = Turn.objects.filter(due_at__lte=now).exclude(after__status__in=LIVE)
    unheld = due.exclude(lease__in=held).order_by("due_at")
    for reply_id, lapsed in unheld.values_list("pk", "lease")[:_CLAIMS_AT_ONCE]:
        lease = uuid4()
        # A conditional UPDATE is the one way to claim a row that works on SQLite too.
        unchanged = Turn.objects.filter(pk=reply_id, lease=lapsed, due_at__lte=now)
        failures = F("failures") + int(lapsed is not None)
        with commits.unsynced():
            unchanged.update(lease=lease, due_at=timezone.now() + LEASE, failures=failures)
        won = Turn.objects.filter(pk=reply_id, lease=lease).select_related(
            "reply__parent__conversation__owner", "reply__parent__conversation__project"
        )
        claims += [claim_of(row, _request_of(row.reply)) for row in won]
    return claims


def save(changes: Sequence[Change]) -> list[bool]:
    """Store what changed, and renew the leases, in a few statements. False where one is lost."""
    # Text that a power cut takes is written again. A tool's call must not be made again.
    if any(c.progress.has_ended or c.progress.steps != c.saved.steps for c in changes):
        return _save(changes)
    with commits.unsynced():
        return _save(changes)


@races.retried
def _save(changes: Sequence[Change]) -> list[bool]:
    outputs = {change.claim.lease: _turn_columns(change) for change in changes}
    reply_ids = [change.claim.reply_id for change in changes]
    renewed = update_rows(Turn, "lease", outputs, among=reply_ids, due_at=timezone.now() + LEASE)
    all_held = renewed == len(changes)
    leases = set(outputs if all_held else _turns_of(changes).values_list("lease", flat=True))
    news = [c for c in changes if c.claim.lease in leases and c.progress != c.saved]
    if replies := {change.claim.reply_id: _reply_columns(change) for change in news}:
        update_rows(Message, "id", replies)
        live.publish_all([(change.claim.turn.user.pk, _hint(change)) for change in news])
    if ended := [change for change in news if change.progress.has_ended]:
        _turns_of(ended).update(lease=None, due_at=None)
        for change in ended:
            slots.release(change.claim.reply_id)  # whoever sees the end may ask again at once
            _follow_up(change.claim, change.progress)
            citing.ask_for(change.claim.turn, change.progress)
    return [change.claim.lease in leases for change in changes]


@races.retried
def settle_stopped(claim: Claim, progress: Progress) -> None:
    """Do for a reply that the person stopped what `save` does for one that ends by itself."""
    stopped = Message.objects.filter(id=claim.reply_id, status=Status.STOPPED)
    if stopped.update(trace=progress.trace.model_dump()):
        _follow_up(claim, progress)
        citing.ask_for(claim.turn, replace(progress, status=Status.STOPPED))


def _request_of(reply: Message) -> TurnRequest:
    message = reply.parent
    assert message is not None
    user = message.conversation.owner
    return TurnRequest(
        user,
        ReplySettings(),
        instructions_for(user, message.conversation),
        leaf=message,
        policy=for_user(user),
        is_regenerated=message.children.filter(created_at__lt=reply.created_at).exists(),
    )


def claim_of(row: Turn, asked: TurnRequest) -> Claim:
    """For the holder of the row's lease. What the row stores goes over what `asked` says."""
    assert row.lease is not None
    reply = row.reply
    turn = replace(
        asked,
        settings=ReplySettings.model_validate(row.reply_settings),
        seed=row.seed,
        asked_at=row.asked_at,
        raw_start=row.raw_start,
        reply_id=reply.id,
        today=reply.day,
    )
    progress = Progress(
        raw=row.raw,
        text=reply.content,
        status=Status(reply.status),
        waiting=Waiting.model_validate(reply.waiting) if reply.waiting else None,
        trace=Trace.model_validate(reply.trace or {}),
        failures=row.failures,
        steps=tuple(steps.read(reply.tool_calls)),
    )
    return Claim(row.lease, reply.id, reply.conversation_id, turn, progress)


def _turns_of(changes: Sequence[Change]) -> QuerySet[Turn]:
    """Those that are still held."""
    claims = [change.claim for change in changes]
    return Turn.objects.filter(
        pk__in=[claim.reply_id for claim in claims], lease__in=[claim.lease for claim in claims]
    )


def _turn_columns(change: Change) -> dict[str, Any]:
    values = {name: getattr(change.progress, name) for name in ("raw", "failures")}
    return {name: value for name, value in values.items() if value != getattr(change.saved, name)}


def _reply_columns(change: Change) -> dict[str, Any]:
    saved, progress = change.saved, change.progress
    columns: dict[str, Any] = {"content": progress.text}
    if progress.status != saved.status:
        columns["status"] = progress.status
    if progress.waiting != saved.waiting:
        columns["waiting"] = progress.waiting.model_dump() if progress.waiting else None
    if progress.model and progress.model != saved.model:
        columns["model"] = progress.model.id
    if progress.trace != saved.trace:
        columns["trace"] = progress.trace.model_dump()
    if progress.steps != saved.steps:
        columns["tool_calls"] = steps.stored(progress.steps)
    if progress.has_ended:
        columns |= {"finish_reason": progress.finish_reason, "error": progress.error}
        columns["moderation"] = progress.moderation.stored() if progress.moderation else None
    return columns


def _hint(change: Change) -> live.Hint:
    key, saved, progress = str(change.claim.reply_id), change.saved, change.progress
    added = progress.text[len(saved.text) :] if progress.text.startswith(saved.text) else ""
    if progress.steps == saved.steps and not progress.has_ended:
        if added and progress.waiting is None:
            return live.Hint("text", key, utf16_length(saved.text), added)
        if progress.text == saved.text:
            waiting = progress.waiting.model_dump_json() if progress.waiting else ""
            return live.Hint("waiting", key, utf16_length(saved.text), waiting)
    return live.Hint("reply", key)


def _follow_up(claim: Claim, progress: Progress) -> None:
    if progress.model and progress.text:
        reply = Message.objects.select_related("conversation__owner").get(id=claim.reply_id)
        history.reply_finished(reply, progress.model)
        titles.ask_for(reply.conversation)
