"""What a person does to start and end turns. The socket and the REST routes both come here."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import Count, F, QuerySet
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import live, races
from chatapp.base.errors import ConflictError, InvalidError
from chatapp.base.prepared import Prepared
from chatapp.conversations import access, steps, tree
from chatapp.conversations.changes import announce, scrub_soon
from chatapp.conversations.models import LIVE, Conversation, Message, Role, Status, Turn
from chatapp.conversations.titles import from_first_words
from chatapp.conversations.values import ReplySettings, Waiting
from chatapp.knowledge import attaching, files
from chatapp.policies import cases, checks, cooldowns
from chatapp.policies.access import for_user
from chatapp.policies.models import Unchecked
from chatapp.turns import metering as plans
from chatapp.turns import runner
from chatapp.turns.request import new_seed, settings_for

_RUSH = 32  # replies that have yet to begin
_ID_TAKEN = "id: this id is in use. Make a new one for each message."


@dataclass(frozen=True)
class Exchange:
    message: Message
    reply: Message


def send(
    user: User,
    conversation_id: UUID,
    content: str,
    asked: ReplySettings,
    *,
    message_id: UUID | None = None,
    parent_id: UUID | EllipsisType | None = ...,
    file_ids: Sequence[str] = (),
    base_ids: Sequence[str] = (),
) -> Exchange:
    """Store a message and queue its reply. The same `message_id` again gives the same pair.

    The message follows `parent_id`: by default the end of the current branch, with None nothing.
    What its policy redacts by pattern is never stored. The classifier reads it in its turn.
    """
    scanned = checks.scan(for_user(user), content)
    redaction = cases.redaction(scanned)

    @races.retried
    def store() -> Exchange:
        conversation = access.locked_conversation(user, conversation_id)
        if earlier := _stored_before(conversation, message_id, Role.USER):
            reply = earlier.children.order_by("created_at").first()
            if reply is None or not (earlier.content == scanned.text or earlier.moderation):
                raise ConflictError(_ID_TAKEN)
            return Exchange(earlier, reply)

        follows = conversation.leaf_id if parent_id is ... else parent_id
        message = _add(
            conversation,
            access.message_in(conversation, follows) if follows else None,
            message_id,
            role=Role.USER,
            content=scanned.text,
            moderation=redaction.stored() if redaction else None,
        )
        attaching.to_message(user, message, file_ids, base_ids)
        Unchecked.objects.create(message=message, conversation=conversation)
        conversation.title = conversation.title or from_first_words(message.content)
        conversation.archived = False
        reply = _queue_reply(user, conversation, message, None, asked, stores=message.content)
        return Exchange(message, reply)

    return store()


@races.retried
def regenerate(
    user: User, reply_id: UUID, asked: ReplySettings, *, new_id: UUID | None = None
) -> Message:
    """Queue another reply to the same message, beside the old one."""
    conversation, old = _locked_reply(user, reply_id)
    if earlier := _stored_before(conversation, new_id, Role.ASSISTANT):
        return earlier
    if old.parent is None:
        raise ConflictError("This reply answers no message, so it cannot be written again.")
    plans.lock(user)
    _stop(user, old)
    return _queue_reply(user, conversation, old.parent, new_id, asked, stores="")


@races.retried
def resume(user: User, reply_id: UUID) -> Message:
    """Continue or retry: have a reply that ended go on from its last word."""
    conversation, reply = _locked_reply(user, reply_id)
    if reply.is_live:
        return reply
    if reply.status == Status.BLOCKED or reply.parent is None:
        raise ConflictError("This reply cannot be continued.")
    if reply.children.exists():
        raise ConflictError("Other messages follow this reply. Regenerate it instead.")

    cooldowns.refuse_during(user)
    plans.admit(user, reply.id, stores="")
    turn = Turn.objects.filter(reply=reply).first()
    if turn is None:  # an imported reply
        settings = settings_for(user, conversation, ReplySettings()).chosen()
        turn = Turn(reply=reply, raw=reply.content, seed=new_seed(), reply_settings=settings)
        reply.tool_calls = steps.stored(steps.closed(steps.read(reply.tool_calls)))
    turn.raw_start, turn.failures = len(turn.raw), 0
    turn.asked_at = turn.due_at = timezone.now()
    turn.save()
    reply.status, reply.error, reply.finish_reason = Status.QUEUED, "", ""
    reply.save(update_fields=["status", "error", "finish_reason", "tool_calls"])
    announce(conversation)
    transaction.on_commit(runner.wake)
    return reply


@races.retried
def stop(user: User, message_id: UUID) -> Message:
    """End a reply where it stands. A message that has already ended is left as it is."""
    message = access.message(user, message_id)
    _stop(user, message)
    return access.message(user, message_id)


@races.retried
def withdraw(user: User, message_id: UUID) -> None:
    """Take back a queued message, if its reply has not begun. Those behind it move up."""
    conversation_id = access.message(user, message_id).conversation_id
    conversation = access.locked_conversation(user, conversation_id)
    message = access.message_in(conversation, message_id)
    replies = list(message.children.all())
    if message.role != Role.USER or [(r.status, r.content) for r in replies] != [("queued", "")]:
        raise ConflictError("Only a message whose reply has not begun can be taken back.")

    _stop(user, replies[0])
    files.take_back(message)
    followers = _move_up(replies[0], message)
    if followers and message.parent is None and not conversation.title_is_final:
        conversation.title = from_first_words(followers[0].content)
        conversation.save(update_fields=["title"])
    conversation.messages.filter(id__in=[message.id, replies[0].id]).delete()
    scrub_soon()
    if conversation.leaf_id == replies[0].id:
        above = message.parent or conversation.messages.filter(depth=0).last()
        conversation.leaf_id = tree.newest_leaf(above.id) if above else None
        if above is None and not conversation.title_is_final:
            conversation.title = ""
        conversation.save(update_fields=["leaf", "title"])
    announce(conversation)


def _move_up(reply: Message, message: Message) -> list[Message]:
    """Put what follows `reply` in the place of `message`, and return those that now stand there."""
    level = followers = list(reply.children.order_by("created_at"))
    reply.children.update(parent=message.parent_id)
    while level:
        Message.objects.filter(id__in=[each.id for each in level]).update(depth=F("depth") - 2)
        level = list(Message.objects.filter(parent__in=level))
    return followers


def _stop(user: User, reply: Message) -> None:
    # Without its lease the writer can save nothing more, in whichever process it runs.
    if Turn.objects.filter(reply=reply, due_at__isnull=False).update(lease=None, due_at=None):
        Message.objects.filter(id=reply.id, status__in=LIVE).update(
            status=Status.STOPPED, waiting=None
        )
        plans.release(reply.id)
        # What waited for this reply now waits for whatever this one was waiting for.
        Turn.objects.filter(after=reply).update(after=Turn.objects.get(reply=reply).after_id)
        live.publish(user.pk, live.Hint("stopped", str(reply.id)))
        transaction.on_commit(runner.wake)  # a queued message may be next


def _locked_reply(user: User, reply_id: UUID) -> tuple[Conversation, Message]:
    conversation = access.locked_conversation(user, access.message(user, reply_id).conversation_id)
    reply = access.message_in(conversation, reply_id)
    if reply.role != Role.ASSISTANT:
        raise InvalidError("This is your own message. Give the id of a reply.")
    return conversation, reply


def _stored_before(
    conversation: Conversation, chosen_id: UUID | None, role: Role
) -> Message | None:
    """The message that an earlier copy of this request made."""
    earlier = _anyones.first(chosen_id) if chosen_id else None
    if earlier and (earlier.conversation_id, earlier.role) != (conversation.id, role):
        raise ConflictError(_ID_TAKEN)
    return earlier


@Prepared
def _anyones(message_id: UUID) -> QuerySet[Message]:
    return Message.objects.filter(id=message_id)


def _add(
    conversation: Conversation, parent: Message | None, chosen_id: UUID | None, **values: object
) -> Message:
    depth = parent.depth + 1 if parent else 0
    return conversation.messages.create(
        id=chosen_id or uuid4(), parent=parent, depth=depth, **values
    )


def _live_reply_above(message: Message) -> Message | None:
    parent = message.parent
    if parent is None or parent.is_live:
        return parent
    # A parent that was stopped in the queue may have left the reply before it running.
    turn = _still_waiting.first(parent)
    return turn.after if turn else None


@Prepared
def _still_waiting(reply: Message) -> QuerySet[Turn]:
    return Turn.objects.filter(reply=reply, after__status__in=LIVE).select_related("after")


def _place_in_a_rush() -> Waiting | None:
    """It will be a while before such a reply reaches the engine, and hears its position there."""
    ahead = _unbegun.first() or 0
    return Waiting(reason="queue", position=ahead + 1) if ahead >= _RUSH else None


@Prepared
def _unbegun() -> QuerySet[Turn, int]:
    queued = Turn.objects.filter(due_at__isnull=False, reply__status=Status.QUEUED)
    free = queued.exclude(after__status__in=LIVE).values("reply__status")
    return free.annotate(number=Count("pk")).values_list("number", flat=True)


def _queue_reply(
    user: User,
    conversation: Conversation,
    message: Message,
    chosen_id: UUID | None,
    asked: ReplySettings,
    *,
    stores: str,
) -> Message:
    cooldowns.refuse_during(user)
    previous = _live_reply_above(message)
    reason = Waiting(reason="previous_reply") if previous else _place_in_a_rush()
    waiting = reason.model_dump() if reason else None
    reply = _add(
        conversation, message, chosen_id, role=Role.ASSISTANT, status=Status.QUEUED, waiting=waiting
    )
    plans.admit(user, reply.id, waits=previous is not None, stores=stores)
    Turn.objects.create(
        reply=reply,
        reply_settings=settings_for(user, conversation, asked).chosen(),
        seed=new_seed(),
        asked_at=reply.created_at,
        after=previous,
        due_at=reply.created_at,
    )
    conversation.leaf, conversation.updated_at = reply, reply.created_at
    conversation.save(update_fields=["leaf", "updated_at", "title", "archived"])
    announce(conversation)
    transaction.on_commit(runner.wake)
    return reply
