"""What a turn may draw on: the chat's files and knowledge bases, and what has been said."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from chatapp.conversations import tree
from chatapp.conversations.models import Role, Status
from chatapp.knowledge import access, choices, sources
from chatapp.knowledge.models import File, Source
from chatapp.policies import imported
from chatapp.turns.request import TurnRequest
from chatapp.turns.rewriting import delivery
from inference.protocol import Message

_RECENT_MESSAGES = 10


@dataclass(frozen=True)
class Evidence:
    files: list[File]  # those that the person attached or had rewritten, oldest first
    newest: list[File]  # those of the person's last message that had any
    base_ids: Sequence[str]
    are_new: bool = False  # that message is this one
    lost_base: bool = False  # another was chosen, which can no longer be read
    rewritten: Collection[File] = ()  # those of `files` that a model wrote

    @property
    def new(self) -> list[File]:
        return self.newest if self.are_new else []


def of(turn: TurnRequest) -> Evidence:
    user, leaf = turn.user, turn.leaf
    if leaf is None:
        own = readable(turn, turn.file_ids)
        base_ids = choices.readable(user, turn.base_ids)
        lost = len(base_ids) < len(set(turn.base_ids))
        return Evidence(own, own, base_ids, are_new=True, lost_base=lost)
    attached = access.attachments(user, leaf)
    usable = [row for row in attached if row.message.role == Role.USER or delivery.is_result(row)]
    rows = [row for row in usable if row.message.role == Role.USER]
    newest = [row.file for row in rows if row.message_id == rows[-1].message_id]
    base_ids, lost = choices.of_chat(user, leaf.conversation_id)
    return Evidence(
        list(dict.fromkeys(row.file for row in usable)),
        newest,
        base_ids,
        are_new=bool(rows) and rows[-1].message_id == leaf.id,
        lost_base=lost,
        rewritten={row.file for row in usable} - {row.file for row in rows},
    )


def readable(turn: TurnRequest, file_ids: Sequence[str]) -> list[File]:
    found = access.files(turn.user).in_bulk(file_ids)
    return [found[key] for key in dict.fromkeys(file_ids) if key in found]


def shelved(turn: TurnRequest, evidence: Evidence) -> list[File]:
    """The knowledge bases' files that can be searched, less those that are also attached."""
    if not evidence.base_ids:
        return []
    bases = access.bases(turn.user).filter(pk__in=evidence.base_ids)
    files = File.objects.filter(entries__base__in=bases, status=File.Status.READY)
    listed = files.only("name", "status", "tokens", "pages").order_by("created_at", "pk")
    attached = set(evidence.files)
    return [file for file in dict.fromkeys(listed) if file not in attached]


def said(turn: TurnRequest) -> list[Message]:
    """The last messages, up to this one. Read again, since moderation may have redacted it."""
    if turn.leaf is None:
        return [Message(role=m.role, content=m.content) for m in turn.unsaved[-_RECENT_MESSAGES:]]
    recent = [
        Message(role="user" if each.role == Role.USER else "assistant", content=each.content)
        for each in imported.redacted(tree.branch(turn.leaf.id, _RECENT_MESSAGES))
        if each.status != Status.BLOCKED and each.content
    ]
    return recent or [Message(role="user", content=turn.question)]


def carried(turn: TurnRequest) -> dict[str | None, list[Source]]:
    """By file, what an earlier message showed whole under this policy: its text, then its account.

    The engine has read these already, and they need not be stored again.
    """
    if turn.leaf is None or turn.leaf.parent_id is None:
        return {}
    earlier = [message.id for message in tree.branch(turn.leaf.parent_id, _RECENT_MESSAGES)]
    accounts = Source.objects.filter(message__in=earlier, kind=sources.ACCOUNT)
    rows = list(accounts.order_by("message__depth"))
    whole = [
        row
        for row in rows
        if row.message_id == rows[-1].message_id
        and row.data.get("policy") == turn.policy.fingerprint
    ]
    texts = sources.held_for(whole)
    return {row.file_id: [*texts[row.pk], row] for row in whole if texts[row.pk]}
