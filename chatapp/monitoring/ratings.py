"""Thumbs. The dashboard counts one for each reply that is rated here, not imported."""

from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.errors import InvalidError
from chatapp.conversations import access
from chatapp.conversations.changes import scrub_soon
from chatapp.conversations.models import Feedback, Message, Role
from chatapp.monitoring.models import Rating


@races.retried
def rate(user: User, message_id: UUID, rating: str, comment: str) -> Message:
    message = access.message(user, message_id)
    if message.role != Role.ASSISTANT:
        raise InvalidError("Only a reply can be rated.")
    Feedback.objects.update_or_create(
        message=message, defaults={"rating": rating, "comment": comment}
    )
    Rating.objects.update_or_create(
        id=message.id, defaults={"model": message.model, "rating": rating}
    )
    return message


def unrate(user: User, message_id: UUID) -> Message:
    message = access.message(user, message_id)
    Feedback.objects.filter(message=message).delete()
    Rating.objects.filter(id=message.id).delete()
    scrub_soon()
    return message
