"""What a person does to start and end turns. The socket and the REST routes both come here."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import live, races
from chatapp.base.errors import ConflictError, InvalidError
from chatapp.conversations import access, steps, tree
from chatapp.conversations.changes import announce, scrub_soon
from chatapp.conversations.models import LIVE, Conversation, Message, Role, Status, Turn, uncited
from chatapp.conversations.titles import from_first_words
from chatapp.conversations.values import ReplySettings, Trace
from chatapp.knowledge import attaching, files
from chatapp.knowledge.access import files as readable_files
from chatapp.knowledge.models import File
from chatapp.plans import admission, slots
from chatapp.plans.meters import Meters
from chatapp.policies import cases, checks, cooldowns
from chatapp.policies.models import Unchecked
from chatapp.turns import chat_state, runner
from chatapp.turns.chat_state import Locked, Preview
from chatapp.turns.queueing import new_message, queue_reply, request_at_once
from chatapp.turns.request import new_seed, settings_for
from chatapp.turns.retrieval import keeping

_ID_TAKEN = "id: this id is in use. Make a new one for each message."


@dataclass(frozen=True)
class Exchange:
    message: Message
    reply: Message
    # If both were made just now: the message's versions, oldest first, and its files.
    sibling_ids: Sequence[UUID] = ()
    files: Sequence[File] = ()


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
    preview: Preview | None = None,
    time_zone: str | None = None,
) -> Exchange:
    """Store a message and queue its reply. The same `message_id` again gives the same pair.

    The message follows `parent_id`: by default the end of the current branch, with None nothing.
    What its policy redacts by pattern is never stored. The classifier reads it in its turn.
    """
    seen = preview or chat_state.preview(user, conversation_id, asked)
    scanned = checks.scan(seen.turn.policy, content)
    redaction = cases.redaction(scanned)

    @races.retried
    def store() -> Exchange:
        chat = chat_state.lock(user, conversation_id)
        conversation = chat.conversation
        follows = conversation.leaf_id if parent_id is ... else parent_id
        near = _around(conversation, follows, message_id)
        if earlier := _stored_before(conversation, near.get(message_id), Role.USER):
            reply = earlier.children.order_by("created_at").first()
            if reply is None or not (earlier.content == scanned.text or earlier.moderation):
                raise ConflictError(_ID_TAKEN)
            return Exchange(earlier, reply)

        own = {key: row for key, row in near.items() if row.conversation_id == conversation.id}
        parent = access.required(own.get(follows), Message) if follows else None
        attached, bases = attaching.check(user, file_ids, base_ids)
        message = new_message(
            conversation, parent, message_id, role=Role.USER, content=scanned.text
        )
        message.moderation = redaction.stored() if redaction else None
        conversation.title = conversation.title or from_first_words(message.content)
        conversation.archived = False
        at_once = request_at_once(seen, chat, parent, has_files=bool(attached or bases))
        reply = queue_reply(user, chat, message, None, asked, seen.turn.limits, at_once, time_zone)
        Unchecked.objects.create(message=message, conversation=conversation)
        if attached:
            files.attach(message, attached)
        conversation.knowledge_bases.add(*bases)
        versions = [each.id for each in own.values() if each.parent_id == follows]
        return Exchange(message, reply, [*versions, message.id], list(dict.fromkeys(attached)))

    return store()


@races.retried
def regenerate(
    user: User,
    reply_id: UUID,
    asked: ReplySettings,
    *,
    new_id: UUID | None = None,
    time_zone: str | None = None,
    read_all: bool = False,
) -> Message:
    """Queue another reply to the same message, beside the old one.

    With `read_all`, it reads all of the files of which the old one read a part.
    """
    chat, old = _locked_reply(user, reply_id)
    named = Message.objects.filter(id=new_id).first() if new_id else None
    if earlier := _stored_before(chat.conversation, named, Role.ASSISTANT):
        return earlier
    if old.parent is None:
        raise ConflictError("This reply answers no message, so it cannot be written again.")
    unread = _partly_read(user, old) if read_all else []
    limits = Meters(user).limits  # Meters are always locked before slots, and `_stop` frees one.
    _stop(user, old)
    zone = time_zone or old.time_zone
    reply = queue_reply(user, chat, old.parent, new_id, asked, limits, time_zone=zone)
    if unread:
        keeping.wish(old.parent, reply, unread)
    return reply


def _partly_read(user: User, reply: Message) -> list[File]:
    covered = Trace.model_validate(reply.trace or {}).coverage
    wanted = [each.file_id for each in covered if each.has_more]
    if found := list(readable_files(user).filter(pk__in=wanted)):
        return found
    raise ConflictError("This reply left no file partly read, or that file is gone.")


@races.retried
def resume(user: User, reply_id: UUID) -> Message:
    """Continue or retry: have a reply that ended go on from its last word."""
    chat, reply = _locked_reply(user, reply_id)
    if reply.is_live:
        return reply
    if reply.status == Status.BLOCKED or reply.parent is None:
        raise ConflictError("This reply cannot be continued.")
    if reply.children.exists():
        raise ConflictError("Other messages follow this reply. Regenerate it instead.")

    cooldowns.refuse_until(chat.cooldown_ends)
    admission.admit(user, reply.id, stores="")
    turn = Turn.objects.filter(reply=reply).first()
    if turn is None:  # an imported reply
        settings = settings_for(user, chat.conversation, ReplySettings()).chosen()
        turn = Turn(reply=reply, raw=reply.content, seed=new_seed(), reply_settings=settings)
        reply.tool_calls = steps.stored(steps.closed(steps.read(reply.tool_calls)))
    turn.raw_start, turn.failures = len(turn.raw), 0
    turn.asked_at = turn.due_at = timezone.now()
    turn.save()
    reply.status, reply.error, reply.finish_reason = Status.QUEUED, "", ""
    for name, value in uncited().items():  # it is cited anew, as a whole
        setattr(reply, name, value)
    reply.save(update_fields=["status", "error", "finish_reason", "tool_calls", *uncited()])
    announce(chat.conversation)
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
        slots.release(reply.id)
        # What waited for this reply now waits for whatever this one was waiting for.
        Turn.objects.filter(after=reply).update(after=Turn.objects.get(reply=reply).after_id)
        live.publish(user.pk, live.Hint("stopped", str(reply.id)))
        transaction.on_commit(runner.wake)  # a queued message may be next


def _locked_reply(user: User, reply_id: UUID) -> tuple[Locked, Message]:
    chat = chat_state.lock(user, access.message(user, reply_id).conversation_id)
    reply = access.message_in(chat.conversation, reply_id)
    if reply.role != Role.ASSISTANT:
        raise InvalidError("This is your own message. Give the id of a reply.")
    return chat, reply


def _around(
    conversation: Conversation, parent_id: UUID | None, chosen_id: UUID | None
) -> dict[UUID | None, Message]:
    """A new message's parent and siblings, oldest first, by ids that may be anyone's."""
    siblings = Q(parent=parent_id) if parent_id else Q(conversation=conversation, depth=0)
    named = Q(id__in=[key for key in (parent_id, chosen_id) if key])
    rows = Message.objects.filter(siblings | named).select_related("turn__after")
    return {row.id: row for row in rows.order_by("created_at", "id")}


def _stored_before(conversation: Conversation, named: Message | None, role: Role) -> Message | None:
    """The message that an earlier copy of this request made."""
    if named and (named.conversation_id, named.role) != (conversation.id, role):
        raise ConflictError(_ID_TAKEN)
    return named
