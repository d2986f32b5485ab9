"""Queueing a reply under its conversation's lock, or beginning it at once."""

from copy import copy
from dataclasses import replace
from uuid import UUID, uuid4

from django.db import transaction
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.conversations.changes import announce
from chatapp.conversations.models import Conversation, Message, Role, Status, Turn
from chatapp.conversations.values import ReplySettings, Waiting
from chatapp.plans import admission
from chatapp.plans.limits import Limits
from chatapp.plans.meters import Meters
from chatapp.policies import cooldowns
from chatapp.turns import leases, runner
from chatapp.turns.chat_state import Locked, Preview
from chatapp.turns.request import TurnRequest, new_seed, settings_for

_RUSH = 32  # replies that have yet to begin


def new_message(
    conversation: Conversation, parent: Message | None, chosen_id: UUID | None, **values: object
) -> Message:
    depth = parent.depth + 1 if parent else 0
    return Message(
        id=chosen_id or uuid4(), conversation=conversation, parent=parent, depth=depth, **values
    )


def _live_reply_above(message: Message) -> Message | None:
    parent = message.parent
    if parent is None or parent.is_live:
        return parent
    # A parent that was stopped in the queue may have left the reply before it running.
    after = parent.turn.after if hasattr(parent, "turn") else None
    return after if after and after.is_live else None


def request_at_once(
    seen: Preview, chat: Locked, parent: Message | None, *, has_files: bool
) -> TurnRequest | None:
    """The request, with all that is known by now, if this process can begin the turn itself."""
    conversation, project = chat.conversation, seen.conversation.project
    if not (runner.is_running() and seen.still_holds(conversation)):
        return None
    conversation.project = project
    lost_base = conversation.base_lost_at or (project and project.base_lost_at)
    is_at_end = conversation.leaf_id == (parent and parent.id)
    prefetched = replace(
        seen.turn.prefetched,
        said_before=seen.turn.prefetched.said_before if is_at_end else None,
        may_have_unchecked=chat.has_unchecked,
        may_have_files=bool(has_files or chat.has_files or lost_base),
        may_have_other_replies=conversation.leaf_id is not None,
    )
    return replace(seen.turn, prefetched=prefetched)


def queue_reply(
    user: User,
    chat: Locked,
    message: Message,
    chosen_id: UUID | None,
    asked: ReplySettings,
    limits: Limits,
    at_once: TurnRequest | None = None,
    time_zone: str | None = None,
) -> Message:
    """Stores `message` too, if it is new. `at_once` takes the turn's lease, unless it must wait."""
    conversation, is_new = chat.conversation, message._state.adding
    cooldowns.refuse_until(chat.cooldown_ends)
    reply = new_message(conversation, message, chosen_id, role=Role.ASSISTANT, status=Status.QUEUED)
    reply.time_zone = time_zone
    if previous := _live_reply_above(message):
        reply.waiting = Waiting(reason="previous_reply").model_dump()
    elif chat.replies_ahead >= _RUSH:  # It will be a while before the engine gives a position.
        reply.waiting = Waiting(reason="queue", position=chat.replies_ahead + 1).model_dump()
    grant = admission.reserve(
        Meters(user, limits),
        reply.id,
        waits=previous is not None,
        stores=message.content if is_new else "",
        lease=uuid4() if at_once else None,
    )
    Message.objects.bulk_create([message, reply] if is_new else [reply])
    row = Turn.objects.create(
        reply=reply,
        reply_settings=settings_for(user, conversation, asked).chosen(),
        seed=new_seed(),
        asked_at=reply.created_at,
        after=previous,
        lease=grant.lease if grant else None,
        due_at=timezone.now() + leases.LEASE if grant else reply.created_at,
    )
    conversation.leaf, conversation.updated_at = reply, reply.created_at
    conversation.save(update_fields=["leaf", "updated_at", "title", "archived"])
    if at_once and grant:
        claim = leases.claim_of(row, replace(at_once, leaf=copy(message), grant=grant))
        transaction.on_commit(lambda: runner.start(claim))
    else:
        transaction.on_commit(runner.wake)
    announce(conversation)
    return reply
