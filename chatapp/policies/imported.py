"""Imported messages are stored whole, and redacted on their way to a model or another person."""

from collections.abc import Sequence
from copy import copy
from functools import partial

from chatapp.accounts.models import User
from chatapp.conversations import steps
from chatapp.conversations.models import Message
from chatapp.policies import checks
from chatapp.policies.access import for_user
from chatapp.policies.models import Policy


def redacted(messages: Sequence[Message]) -> list[Message]:
    """For messages of one conversation. Those that were imported are copies, not to be saved."""
    if not any(message.is_imported for message in messages):
        return list(messages)
    owner = User.objects.filter(conversations=messages[0].conversation_id).first()
    policy = for_user(owner) if owner else Policy()  # It may have been deleted meanwhile.
    return [_redacted(policy, each) if each.is_imported else each for each in messages]


def _redacted(policy: Policy, message: Message) -> Message:
    cleaned = partial(checks.redacted_json, policy)
    message = copy(message)
    message.content = checks.scan(policy, message.content).text
    message.tool_calls = steps.stored(
        step.model_copy(
            update={"arguments": cleaned(step.arguments), "result": cleaned(step.result)}
        )
        for step in steps.read(message.tool_calls)
    )
    return message
