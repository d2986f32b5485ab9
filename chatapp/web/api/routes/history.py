from datetime import datetime
from uuid import UUID

from ninja import Router

from chatapp.conversations import access
from chatapp.conversations.values import Value
from chatapp.history import compactions
from chatapp.web.api.auth import SignedIn

router = Router(tags=["history"])


class Compaction(Value):
    id: str
    through_id: UUID
    summary: str
    kept: list[str]
    created_at: datetime


class CompactionList(Value):
    items: list[Compaction]


@router.get("/conversations/{conversation_id}/compactions", response=CompactionList)
def list_compactions(request: SignedIn, conversation_id: UUID) -> CompactionList:
    conversation = access.conversation(request.auth, conversation_id)
    items = [
        Compaction(
            id=str(row.pk),
            through_id=row.through_id,
            summary=row.summary_text,
            kept=row.kept,
            created_at=row.created_at,
        )
        for row in compactions.on_current_branch(conversation)
    ]
    return CompactionList(items=items)
