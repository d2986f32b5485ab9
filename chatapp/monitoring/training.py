"""Rated replies as training data, from the people who allow it. No line says whose it is."""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from chatapp.conversations import tree
from chatapp.conversations.models import Feedback, Message, Status
from chatapp.policies import imported

Turns = list[dict[str, str]]


def rated(rating: Feedback.Rating) -> QuerySet[Message]:
    """A reply that was cut short can be a bad example, but never a good one."""
    replies = Message.objects.filter(
        conversation__owner__consent__isnull=False, feedback__rating=rating, parent__isnull=False
    ).exclude(content="")
    if rating == Feedback.Rating.DOWN:
        return replies.filter(status__in=(Status.COMPLETE, Status.STOPPED))
    return replies.filter(status=Status.COMPLETE).exclude(finish_reason="length")


def preferred() -> QuerySet[Message]:
    """Replies rated up, where another reply to the same message was rated down."""
    worse = rated(Feedback.Rating.DOWN).filter(parent=OuterRef("parent"))
    return rated(Feedback.Rating.UP).filter(Exists(worse))


def fine_tuning() -> Iterator[bytes]:
    for reply in rated(Feedback.Rating.UP).order_by("created_at").iterator():
        if prompt := _prompt(reply):
            yield _line(messages=prompt + _turns(reply))


def preferences() -> Iterator[bytes]:
    for chosen in preferred().order_by("created_at").iterator():
        others = rated(Feedback.Rating.DOWN).filter(parent=chosen.parent_id).order_by("created_at")
        if prompt := _prompt(chosen):
            for rejected in others.exclude(content=chosen.content):
                yield _line(prompt=prompt, chosen=_turns(chosen), rejected=_turns(rejected))


def _prompt(reply: Message) -> Turns:
    """The exchanges that led to a reply, less those that were blocked or never answered."""
    assert reply.parent_id is not None
    kept: list[Message] = []
    for message in tree.branch(reply.parent_id):
        if message.content and message.status != Status.BLOCKED:
            if kept and kept[-1].role == message.role:
                kept.pop()
            kept.append(message)
    return _turns(*kept) if kept and kept[-1].id == reply.parent_id else []


def _turns(*messages: Message) -> Turns:
    return [{"role": each.role, "content": each.content} for each in imported.redacted(messages)]


def _line(**fields: Any) -> bytes:
    """In ASCII, since some readers also break lines at U+2028."""
    return json.dumps(fields).encode() + b"\n"
