"""What a published answer was written from, as it goes into somebody's chat."""

from collections.abc import Sequence

from django.db import transaction

from chatapp.accounts.models import User
from chatapp.answers.store import Answer
from chatapp.conversations.models import Message
from chatapp.knowledge import access, sources
from chatapp.knowledge.models import Source
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about

_KIND = "published"
_MOST_TOKENS = 3000


@transaction.atomic
def adopt(user: User, message: Message, answer: Answer) -> list[Source]:
    """Leave the chat as if it had searched the answer's knowledge base itself.

    Follow-ups and fresh answers then draw on it, and deleting a file finds these citations.
    """
    base = access.bases(user).filter(pk=answer.base_id).first()
    if base is None:
        return []
    sources.drop(message, message.sources.exclude(file=None))
    rows = sources.keep(message.id, [Source(kind="passage", **row) for row in answer.passages])
    if rows:
        base.conversations.add(message.conversation)
    return rows


@transaction.atomic
def lend(
    user: User, message: Message, answer: Answer, found: Sequence[Source], model: ModelCard
) -> list[Source]:
    """For a fresh reply to a near question. A draft only makes a reply faster, so without these
    the model would invent. What the chat's own search `found` is not replaced.
    """
    take_back(message)
    has_searched = any(row.file_id for row in sources.texts(found))
    rows = adopt(user, message, answer) if answer.base_id and not has_searched else []
    if answer.source:
        fits = about(answer.source) <= min(model.context_length // 4, _MOST_TOKENS)
        text = answer.source if fits else answer.text
        rows += sources.keep(message.id, [Source(kind=_KIND, title=answer.question, text=text)])
    return rows


def take_back(message: Message) -> None:
    """Before another reply, since an admin may have changed or withdrawn them."""
    message.sources.filter(kind=_KIND).delete()
