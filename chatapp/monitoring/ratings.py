"""Thumbs as the dashboard counts them: one for each reply that is rated here, not imported."""

from chatapp.conversations.models import Message
from chatapp.monitoring.models import Rating


def give(reply: Message, rating: str) -> None:
    Rating.objects.update_or_create(id=reply.id, defaults={"model": reply.model, "rating": rating})


def take_back(reply: Message) -> None:
    Rating.objects.filter(id=reply.id).delete()
