"""ChatGPT's conversations.json. It has no published schema; this follows real exports."""

import re
from typing import Literal

from django.utils import timezone

from chatapp.transfer.formats import canvas, chatgpt_parts
from chatapp.transfer.formats.foreign import Extras, ForeignConversation, Reasoning, ToolUse
from chatapp.transfer.formats.tree import Node, build_tree
from chatapp.transfer.formats.values import (
    Json,
    as_id,
    as_list,
    as_object,
    as_objects,
    as_role,
    as_text,
    as_time,
    fingerprint,
    parsed,
)
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.records import ConversationRecord, FeedbackRecord

THUMBS = "message_feedback.json"

_RATINGS: dict[str, Literal["up", "down"]] = {"thumbsup": "up", "thumbsdown": "down"}
_PROFILE_IN_PREAMBLE = re.compile(r"```(.*)```", re.DOTALL)


def read_conversation(item: Json) -> ConversationRecord:
    mapping = item["mapping"]
    if not isinstance(mapping, dict):
        raise UnreadableError("its `mapping` is not an object")
    held = {as_id(key): _message(as_id(key), entry) for key, entry in mapping.items()}
    parents, extras = _parents(mapping), Extras()
    written = canvas.versions(held, parents)
    nodes = [
        _read_node(key, parents[key], message, written.get(key, ""), extras)
        for key, message in held.items()
    ]
    if as_text(item.get("gizmo_id")).startswith("g-p-"):
        extras.left_out["Places in projects, which the export does not name"] += 1
    times = [node.created_at for node in nodes if node.created_at]
    started = as_time(item.get("create_time")) or min(times, default=timezone.now())
    messages, current_id = build_tree(nodes, as_id(item.get("current_node")), started)
    title = as_text(item.get("title"))
    return ForeignConversation(
        id=as_id(item.get("conversation_id") or item.get("id")) or fingerprint(title, messages),
        title=title,
        created_at=started,
        updated_at=as_time(item.get("update_time")) or max(times, default=started),
        pinned=bool(item.get("is_starred") or item.get("pinned_time")),
        archived=item.get("is_archived") is True,
        current_id=current_id,
        messages=messages,
        files=list(extras.files.values()),
        left_out=extras.left_out,
    )


def read_instructions(item: Json) -> str:
    """The custom instructions that were in force in this conversation."""
    for entry in as_object(item.get("mapping")).values():
        message = as_object(as_object(entry).get("message"))
        content = as_object(message.get("content"))
        if content.get("content_type") != "user_editable_context":
            continue
        typed = as_object(as_object(message.get("metadata")).get("user_context_message_data"))
        parts = [
            as_text(typed.get("about_user_message")) or _unwrap(content.get("user_profile")),
            as_text(typed.get("about_model_message")) or _unwrap(content.get("user_instructions")),
        ]
        return "\n\n".join(part.strip() for part in parts if part.strip())
    return ""


def read_thumbs(listed: object) -> dict[str, FeedbackRecord]:
    """By the id of the reply that each was given to."""
    return {
        as_id(each.get("message_id") or each.get("id")): FeedbackRecord(
            rating=rating,
            comment=as_text(as_object(parsed(each.get("content"))).get("text")),
            created_at=as_time(each.get("create_time")),
        )
        for each in as_objects(listed)
        if (rating := _RATINGS.get(as_text(each.get("rating")).replace("_", "").lower()))
    }


def _unwrap(value: object) -> str:
    """ChatGPT puts what the person typed in a fence, after a preamble of its own."""
    text = as_text(value)
    fenced = _PROFILE_IN_PREAMBLE.search(text) if text.startswith("The user provided") else None
    return fenced[1] if fenced else text


def _message(node_id: str, entry: object) -> Json:
    if not isinstance(entry, dict | None):
        raise UnreadableError(f"its node {node_id[:40]} is not an object")
    message = as_object(entry).get("message")
    if not isinstance(message, dict | None):
        raise UnreadableError(f"its message {node_id[:40]} is not an object")
    return message or {}


def _parents(mapping: Json) -> dict[str, str]:
    entries = {as_id(key): as_object(entry) for key, entry in mapping.items()}
    listed_under = {
        as_id(child): key
        for key, entry in entries.items()
        for child in as_list(entry.get("children"))
    }
    return {
        key: as_id(entry["parent"]) if "parent" in entry else listed_under.get(key, "")
        for key, entry in entries.items()
    }


def _read_node(node_id: str, parent_id: str, message: Json, written: str, extras: Extras) -> Node:
    metadata = as_object(message.get("metadata"))
    role = as_role(as_object(message.get("author")).get("role"))
    hidden = metadata.get("is_visually_hidden_from_conversation") is True
    reports = list(chatgpt_parts.reports(message, extras))
    if not message or role == "system" or (hidden and not written):
        if role == "system" and not hidden and chatgpt_parts.has_words(message):
            extras.left_out["System prompts"] += 1
        return Node(node_id, parent_id, parts=reports, is_step=True)

    created_at = as_time(message.get("create_time"))
    if role == "user":
        parts = chatgpt_parts.of_user(message, extras)
        return Node(node_id, parent_id, "user", parts, created_at=created_at)
    if role == "tool":
        parts = chatgpt_parts.of_result(message, extras)
    elif message.get("recipient") not in (None, "all"):
        parts = chatgpt_parts.of_call(message, written)
    else:
        parts = chatgpt_parts.of_assistant(message, extras)
    is_work = any(isinstance(part, ToolUse | Reasoning) for part in parts)
    return Node(
        node_id,
        parent_id,
        parts=[*parts, *reports],
        is_step=role == "tool" or is_work,
        created_at=created_at,
        model=as_text(metadata.get("model_slug")),
    )
