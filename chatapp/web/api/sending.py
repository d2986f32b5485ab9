"""A new message, as the socket and the REST route both take it."""

from dataclasses import replace
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.knowledge import choices
from chatapp.tools import toolbox
from chatapp.turns import actions, chat_state, preflight
from chatapp.web.api import present, schemas


async def send(user: User, conversation_id: UUID, new: schemas.NewMessage) -> schemas.Sent:
    parent_id = new.parent_id if "parent_id" in new.model_fields_set else ...
    preview = await query(chat_state.preview, user, conversation_id, new, new.content, parent_id)
    if new.tool:
        await query(toolbox.check_choice, preview.turn.policy, new.tool)
    catalog = await preflight.check(preview.turn, new.model, new.content)
    turn = replace(preview.turn, prefetched=replace(preview.turn.prefetched, catalog=catalog))

    def store() -> schemas.Sent:
        base_ids = choices.usable(user, conversation_id, new.vector_store_ids, new.skip_lost_bases)
        exchange = actions.send(
            user,
            conversation_id,
            new.content,
            new,
            message_id=new.id,
            parent_id=parent_id,
            file_ids=new.file_ids,
            base_ids=base_ids,
            preview=replace(preview, turn=turn),
            time_zone=new.time_zone,
        )
        return present.sent(exchange)

    return await query(store)
