"""A new message, as the socket and the REST route both take it."""

from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base.database import query
from chatapp.conversations import access
from chatapp.knowledge import choices
from chatapp.tools import toolbox
from chatapp.turns import actions, early_moderation, preflight
from chatapp.turns.request import TurnRequest, request_for
from chatapp.web.api import present, schemas


async def send(user: User, conversation_id: UUID, new: schemas.NewMessage) -> schemas.Sent:
    turn, said = await query(_preview, user, conversation_id, new)
    if said:
        early_moderation.begin(turn, said)
    await preflight.check_model(turn.policy, new.model)
    if new.tool:
        await query(toolbox.check_choice, turn.policy, new.tool)
    await preflight.check_length(turn, new.content)
    return await query(_store, user, conversation_id, new)


def _preview(
    user: User, conversation_id: UUID, new: schemas.NewMessage
) -> tuple[TurnRequest, early_moderation.ModerationInput | None]:
    conversation = access.conversation(user, conversation_id)
    turn = request_for(user, conversation, new)
    is_at_end = "parent_id" not in new.model_fields_set or new.parent_id == conversation.leaf_id
    return turn, early_moderation.expect(turn, conversation, new.content) if is_at_end else None


def _store(user: User, conversation_id: UUID, new: schemas.NewMessage) -> schemas.Sent:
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
        )
    )
