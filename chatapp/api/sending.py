"""A new message, as the socket and the REST route both take it."""

from uuid import UUID

from chatapp.accounts.models import User
from chatapp.api import present, schemas
from chatapp.database import query
from chatapp.tools import toolbox
from chatapp.turns import actions, limits


async def send(user: User, conversation_id: UUID, new: schemas.NewMessage) -> schemas.Sent:
    order = await query(actions.preview, user, conversation_id, new)
    await limits.check_model(order.policy, new.model)
    if new.tool:
        await query(toolbox.check_choice, order.policy, new.tool)
    await limits.check_length(order, new.content)
    return await query(_store, user, conversation_id, new)


def _store(user: User, conversation_id: UUID, new: schemas.NewMessage) -> schemas.Sent:
    parent_id = new.parent_id if "parent_id" in new.model_fields_set else ...
    return present.sent(
        actions.send(
            user,
            conversation_id,
            new.content,
            new,
            message_id=new.id,
            parent_id=parent_id,
            file_ids=new.file_ids,
            base_ids=new.vector_store_ids,
        )
    )
