"""Writing one imported conversation, or the part of it that is new."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID, uuid5

from django.db.models import Q

from chatapp.accounts.models import User
from chatapp.conversations import access
from chatapp.conversations.changes import announce
from chatapp.conversations.models import TITLE_LENGTH, Conversation, Feedback, Message
from chatapp.policies.models import Unchecked
from chatapp.transfer import attaching, knowledge_bases
from chatapp.transfer.files import Found, source_key
from chatapp.transfer.formats.detection import Source
from chatapp.transfer.records import COPIED, ConversationRecord, MessageRecord, without_case

Outcome = Literal["imported", "updated", "skipped", "empty"]

_MODEL_LENGTH = 500
_TITLE_FROM_TEXT = 60
_ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Links:
    """What a conversation may refer to, each by its id in the export."""

    projects: Mapping[str, UUID]
    bases: Mapping[str, str]
    files: Mapping[str, Found]


def store(
    user: User,
    source: Source,
    record: ConversationRecord,
    links: Links,
    on_added: Callable[[int], None],
) -> Outcome:
    """`on_added` hears of each run of messages, and may commit there.

    Parents are written first and the leaf is set last, so a second run finishes the work.
    """
    if not record.messages and source != "hearth":
        return "empty"
    source_id = source_key(record.source_id or f"{source}:{record.id}")
    # A conversation that began here is known by its own id, wherever it has been since.
    same = Q(source_id=source_id) | Q(pk=_as_uuid(source_id.removeprefix("hearth:")))
    existing = access.conversations(user).filter(same).first()
    conversation = existing or _create(user, source_id, record, links.projects)
    is_filled = knowledge_bases.link(conversation, record.knowledge_base_ids, links.bases)
    present = list(conversation.messages.only("created_at", "depth", "role")) if existing else []
    rows = _rows(conversation, record, present)
    present_ids = {message.id for message in present}
    new = [(rows[m.id], m) for m in record.messages if rows[m.id].id not in present_ids]
    old = {rows[m.id].id: m for m in record.messages if rows[m.id].id in present_ids}
    is_filled |= attaching.fill_in(old, links.files, reread=source != "hearth")
    if existing and (is_filled or new):
        announce(existing)  # It may be open.
    if existing and not new and (existing.leaf_id or not rows):
        return "updated" if is_filled else "skipped"

    for start in range(0, len(new), _ROWS_AT_ONCE):
        batch = new[start : start + _ROWS_AT_ONCE]
        for row, message in batch:
            attaching.resolve(row, message, links.files)
        Message.objects.bulk_create(row for row, _ in batch)
        attaching.attach(batch, links.files)
        Unchecked.objects.bulk_create(
            Unchecked(message=row, conversation=conversation)
            for row, message in batch
            if message.unchecked and message.role == "user"
        )
        Feedback.objects.bulk_create(
            Feedback(message=row, **message.feedback.model_dump(exclude_none=True))
            for row, message in batch
            if message.feedback
        )
        on_added(len(batch))
    if rows:
        _show_current_branch(conversation, record, rows)
    return "updated" if existing and existing.leaf_id else "imported"


def _as_uuid(text: str) -> UUID | None:
    try:
        return UUID(text)
    except ValueError:
        return None


def _create(
    user: User, source_id: str, record: ConversationRecord, projects: Mapping[str, UUID]
) -> Conversation:
    said = (m.content for m in record.messages if m.role == "user" and m.status != "blocked")
    opening = next(said, "")
    title = " ".join(record.title.split()) or " ".join(opening[:_TITLE_FROM_TEXT].split())
    return Conversation.objects.create(
        owner=user,
        source_id=source_id,
        title=title[:TITLE_LENGTH],
        title_is_final=bool(title),
        renamed_at=record.renamed_at,
        pinned=record.pinned,
        archived=record.archived,
        project_id=projects.get(record.project_id or ""),
        reply_settings=record.settings.chosen(),
        created_at=record.created_at,
        updated_at=record.updated_at,
    )


def _rows(
    conversation: Conversation, record: ConversationRecord, known: Sequence[Message]
) -> dict[str, Message]:
    """Each message's row, by its id in the file. The same message always gets the same id.

    Ids change when a conversation passes through another account, so a message that is here
    already is also known by its time and place.
    """
    known_ids = {row.id for row in known}

    def own_id(key: str) -> UUID:
        exported = _as_uuid(key)
        return exported if exported and exported in known_ids else uuid5(conversation.id, key)

    ids = {message.id: own_id(message.id) for message in record.messages}
    claimed = set(ids.values())
    unclaimed = {(r.created_at, r.depth, r.role): r.id for r in known if r.id not in claimed}

    rows: dict[str, Message] = {}
    for message in record.messages:
        parent = rows.get(message.parent_id) if message.parent_id is not None else None
        row = _row(conversation, message, parent)
        row.id = ids[message.id]
        if row.id not in known_ids:
            row.id = unclaimed.pop((row.created_at, row.depth, row.role), row.id)
        rows[message.id] = row
    return rows


def _row(conversation: Conversation, message: MessageRecord, parent: Message | None) -> Message:
    return Message(
        conversation=conversation,
        parent_id=parent.id if parent else None,
        depth=parent.depth + 1 if parent else 0,
        model=message.model[:_MODEL_LENGTH],
        moderation=message.moderation and without_case(message.moderation).stored(),
        **message.model_dump(include=COPIED),
    )


def _show_current_branch(
    conversation: Conversation, record: ConversationRecord, rows: Mapping[str, Message]
) -> None:
    """Unless the person has gone on with the conversation here."""
    parents = {row.parent_id for row in rows.values()}
    leaves = [row for row in rows.values() if row.id not in parents]
    newest = max(reversed(leaves), key=lambda row: row.created_at)
    leaf = rows.get(record.current_id or "", newest)
    if conversation.leaf_id is None or conversation.leaf_id in {row.id for row in rows.values()}:
        Conversation.objects.filter(pk=conversation.pk, leaf=conversation.leaf_id).update(
            leaf=leaf.id, updated_at=max(conversation.updated_at, record.updated_at)
        )
