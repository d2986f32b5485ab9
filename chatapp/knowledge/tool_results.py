"""A deleted file takes along the results of code that could read it, and of queries."""

from typing import Any

from django.db.models import QuerySet

from chatapp.conversations import steps
from chatapp.conversations.models import Message
from chatapp.conversations.steps import Step
from chatapp.knowledge.models import Attachment, File, Source

_REMOVED = "This result was removed with a file that has been deleted."


def file_deleted(instance: File, **_: Any) -> None:
    attached = Attachment.objects.filter(file=instance).values("message__conversation")
    shown = Source.objects.filter(file=instance).values("message__conversation")
    forget_file(Message.objects.filter(conversation__in=attached), instance.pk)
    forget_file(Message.objects.filter(conversation__in=shown), instance.pk)


def forget_file(messages: QuerySet[Message], file_id: str) -> None:
    replies = messages.exclude(tool_calls=[])
    for reply_id, stored in replies.values_list("id", "tool_calls"):
        before = steps.read(stored)
        if (after := [_without(step, file_id) for step in before]) != before:
            Message.objects.filter(id=reply_id).update(tool_calls=steps.stored(after))


def _without(step: Step, file_id: str) -> Step:
    files = [made for made in step.files if made.file_id != file_id]
    if file_id not in step.read_file_ids:
        return step.model_copy(update={"files": files})
    arguments = {} if step.name == steps.QUERY else step.arguments
    return step.model_copy(update={"files": files, "result": _REMOVED, "arguments": arguments})
