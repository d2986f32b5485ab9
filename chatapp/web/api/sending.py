"""A new message, as the socket and the REST route both take it."""

from dataclasses import replace
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.knowledge import choices
from chatapp.tools import toolbox
from chatapp.turns import actions, chat_state, early_moderation, preflight
from chatapp.turns.chat_state import Preview
from chatapp.turns.request import Prefetched
from chatapp.web.api import present, schemas


async def send(user: User, conversation_id: UUID, new: schemas.NewMessage) -> schemas.Sent:
    preview, said = await query(_preview, user, conversation_id, new)
    if said:
        early_moderation.begin(preview.turn, said)
    if new.tool:
        await query(toolbox.check_choice, preview.turn.policy, new.tool)
    catalog = await preflight.check(preview.turn, new.model, new.content)
    turn = replace(preview.turn, prefetched=Prefetched(catalog, said.earlier if said else None))
    return await query(_store, user, replace(preview, turn=turn), new)


def _preview(
    user: User, conversation_id: UUID, new: schemas.NewMessage
) -> tuple[Preview, early_moderation.ModerationInput | None]:
    preview = chat_state.preview(user, conversation_id, new)
    leaf_id = preview.conversation.leaf_id
    is_at_end = "parent_id" not in new.model_fields_set or new.parent_id == leaf_id
    return preview, early_moderation.expect(preview, new.content) if is_at_end else None


def _store(user: User, preview: Preview, new: schemas.NewMessage) -> schemas.Sent:
    conversation_id = preview.conversation.id
    parent_id = new.parent_id if "parent_id" in new.model_fields_set else ...
    base_ids = choices.usable(user, conversation_id, new.vector_store_ids, new.skip_lost_bases)
    return present.sent(
        actions.send(
            user,
            conversation_id,
            new.content,
            new,
            message_id=new.id,
            parent_id=parent_id,
            file_ids=new.file_ids,
            base_ids=base_ids,
            preview=preview,
        )
    )
