"""Asking a model for the arguments of a tool that the person has chosen.

The request comes after the conversation, so all of that is read from the engine's cache. Offering
the tool in the usual way would change the system message, and with it every block.
"""

import json
from collections.abc import Sequence

from inference.protocol import Function, JsonSchema, Message, ResponseFormat


def followed_by(messages: Sequence[Message], request: str) -> list[Message]:
    last = messages[-1]
    if last.role != "user" or isinstance(last.content, list):
        return [*messages, Message(role="user", content=request)]
    return [*messages[:-1], Message(role="user", content=f"{last.text}\n\n{request}")]


def up_to_the_question(messages: Sequence[Message]) -> list[Message]:
    """Without what there is of the reply."""
    last = max(at for at, message in enumerate(messages) if message.role == "user")
    return list(messages[: last + 1])


def for_arguments(function: Function) -> str:
    described = json.dumps(function.model_dump(exclude_none=True), ensure_ascii=False)
    return f"Use this function for my request:\n{described}\nWrite only its arguments, as JSON."


def format_of(function: Function) -> ResponseFormat:
    schema = {"type": "object", **(function.parameters or {})}
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return ResponseFormat(type="json_schema", json_schema=JsonSchema(schema_=schema))
