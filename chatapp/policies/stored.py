"""What verdicts do to stored messages."""

from copy import copy
from dataclasses import dataclass
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base import commits, races
from chatapp.base.errors import ConflictError
from chatapp.conversations import tree
from chatapp.conversations.changes import announce
from chatapp.conversations.models import Conversation, Message, Role, Status, uncited
from chatapp.conversations.titles import from_first_words
from chatapp.conversations.values import Moderation
from chatapp.policies import cases, checks
from chatapp.policies.models import Policy, Unchecked
from safety import Action, Verdict
from safety.categories import CLASSIFIED

_RULED_FIELDS = ("content", "status", "moderation")
_UNFINISHED = (Status.STOPPED, Status.FAILED)
_UNSEEN = (
    "Your policy would now remove part of this message. Edit it and send it again, to see what "
    "would go."
)


@dataclass(frozen=True)
class Ruling:
    blocked: bool = False
    notice: Moderation | None = None  # if there is one, it takes the place of the model's answer


def unchecked_above(leaf: Message) -> list[Message]:
    """Earlier messages whose own turns ended before their check."""
    unchecked = Message.objects.filter(unchecked__conversation=leaf.conversation_id)
    return list(unchecked.filter(depth__lt=leaf.depth).order_by("depth"))


def said_before(parent_id: UUID | None) -> list[str]:
    """The person's last few messages that the model will read with one that follows `parent_id`."""
    above = tree.branch(parent_id, 4 * checks.CONTEXT_TURNS) if parent_id else []
    return [m.content for m in above if m.role == Role.USER and m.status != Status.BLOCKED]


def rule_on_message(
    user: User, policy: Policy, message: Message, verdict: Verdict, attempt: UUID
) -> Ruling:
    """`message` changes only once its row has, or a second try would find nothing to store."""
    is_clean = verdict.action == Action.ALLOW and not cases.needs_review(verdict)
    if is_clean and message.status == Status.COMPLETE:
        with commits.unsynced():  # after a power cut it is checked again
            was_unchecked, _ = Unchecked.objects.filter(message=message).delete()
        if was_unchecked:  # or it may have been deleted
            return Ruling()
    ruling, ruled = _rule_on_copy(user, policy, message, verdict, attempt)
    for name in _RULED_FIELDS:
        setattr(message, name, getattr(ruled, name))
    return ruling


@races.retried
def _rule_on_copy(
    user: User, policy: Policy, message: Message, verdict: Verdict, attempt: UUID
) -> tuple[Ruling, Message]:
    conversation, message = _locked(message), copy(message)
    if conversation is None:
        return Ruling(blocked=True), message
    is_new, _ = Unchecked.objects.filter(message=message).delete()
    case = None
    if cases.needs_review(verdict):
        case = cases.of_message(user, policy, message, verdict, attempt)
    stands = not (case and case.is_cleared)
    blocked = stands and verdict.blocked
    notice = cases.notice(verdict, case) if blocked or (stands and verdict.self_harm) else None

    before = (message.content, message.status)
    message.status = Status.BLOCKED if blocked else Status.COMPLETE
    # What a scan finds went when the message was stored. Its marks are not to be redacted again.
    # From an imported message it goes on the way to the model.
    is_scanned = message.moderation or message.is_imported
    cut = any(verdict.actions.get(category) == Action.REDACT for category in CLASSIFIED)
    if verdict.action == Action.REDACT and (cut or not is_scanned):
        if not (is_new or message.moderation):
            raise ConflictError(_UNSEEN)
        message.content = verdict.text
        message.moderation = Moderation(action="redacted", reason=verdict.reason).stored()
    if (message.content, message.status) != before:
        message.save(update_fields=_RULED_FIELDS)
        if not conversation.title_is_final and conversation.title == from_first_words(before[0]):
            conversation.title = "" if blocked else from_first_words(message.content)
            conversation.save(update_fields=["title"])
    if case or (message.content, message.status) != before:
        announce(conversation)
    if blocked and notice:
        unanswered = message.children.filter(status__in=_UNFINISHED, content="")
        unanswered.update(status=Status.BLOCKED, error=notice.reason, moderation=notice.stored())
    return Ruling(blocked, notice), message


@races.retried
def rule_on_reply(
    user: User, policy: Policy, reply_id: UUID, verdict: Verdict
) -> Moderation | None:
    reply = Message.objects.filter(id=reply_id).first()
    if reply is None or (conversation := _locked(reply)) is None:
        return cases.notice(verdict, None, of_reply=True)
    case = cases.of_message(user, policy, reply, verdict, reply_id)
    notice = cases.notice(verdict, case, of_reply=True)
    if verdict.blocked and notice:
        # A live reply is left to the holder of its lease.
        Message.objects.filter(id=reply_id, status__in=_UNFINISHED).update(
            content="",
            status=Status.BLOCKED,
            error=notice.reason,
            moderation=notice.stored(),
            **uncited(),
        )
    if reply.status in _UNFINISHED:
        announce(conversation)
    return notice


def _locked(message: Message) -> Conversation | None:
    """Its conversation, or None if the message has been deleted."""
    found = Conversation.objects.select_for_update().filter(id=message.conversation_id).first()
    return found if found and tree.exists(message.id) else None
