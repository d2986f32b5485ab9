"""ChatGPT's conversations.json. It has no published schema; this follows real exports."""

import re

from django.utils import timezone

from chatapp.transfer.formats.citations import resolve_citations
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
)
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.records import ConversationRecord

_PROFILE_IN_PREAMBLE = re.compile(r"```(.*)```", re.DOTALL)


def read_conversation(item: Json) -> ConversationRecord:
    mapping = item["mapping"]
    if not isinstance(mapping, dict):
        raise UnreadableError("its `mapping` is not an object")
    listed_under = {
        as_id(child): as_id(key)
        for key, entry in mapping.items()
        for child in as_list(as_object(entry).get("children"))
    }
    nodes = [_read_node(as_id(key), entry, listed_under) for key, entry in mapping.items()]
    times = [node.created_at for node in nodes if node.created_at]
    started = as_time(item.get("create_time")) or min(times, default=timezone.now())
    messages, current_id = build_tree(nodes, as_id(item.get("current_node")), started)
    title = as_text(item.get("title"))
    return ConversationRecord(
        id=as_id(item.get("conversation_id") or item.get("id")) or fingerprint(title, messages),
        title=title,
        created_at=started,
        updated_at=as_time(item.get("update_time")) or max(times, default=started),
        pinned=bool(item.get("is_starred") or item.get("pinned_time")),
        archived=item.get("is_archived") is True,
        current_id=current_id,
        messages=messages,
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


def _unwrap(value: object) -> str:
    """ChatGPT puts what the person typed in a fence, after a preamble of its own."""
    text = as_text(value)
    fenced = _PROFILE_IN_PREAMBLE.search(text) if text.startswith("The user provided") else None
    return fenced[1] if fenced else text


def _read_node(node_id: str, entry: object, listed_under: dict[str, str]) -> Node:
    if not isinstance(entry, dict | None):
        raise UnreadableError(f"its node {node_id[:40]} is not an object")
    fields = entry or {}
    parent_id = as_id(fields["parent"]) if "parent" in fields else listed_under.get(node_id, "")
    if not isinstance(fields.get("message"), dict | None):
        raise UnreadableError(f"its message {node_id[:40]} is not an object")
    message = as_object(fields.get("message"))
    metadata = as_object(message.get("metadata"))
    role = as_role(as_object(message.get("author")).get("role"))
    hidden = metadata.get("is_visually_hidden_from_conversation") is True
    if hidden or not message or role == "system":
        return Node(node_id, parent_id)

    content = message.get("content")
    content = {"parts": [content]} if isinstance(content, str) else as_object(content)
    kind = as_text(content.get("content_type"))
    for_a_tool = message.get("recipient") not in (None, "all")
    text = _text(content, role, for_a_tool)
    if role == "user":
        text = "\n\n".join(filter(None, [text, *_attachments(metadata)]))
    elif kind not in ("code", "execution_output"):
        text = resolve_citations(text, metadata)
    return Node(
        node_id,
        parent_id,
        role="user" if role == "user" else "assistant",
        text=text,
        reasoning=_reasoning(content),
        is_step=role != "user" and (role == "tool" or for_a_tool or kind == "thoughts"),
        created_at=as_time(message.get("create_time")),
        model=as_text(metadata.get("model_slug")) if role != "user" else "",
    )


def _text(content: Json, role: str, for_a_tool: bool) -> str:
    kind = content.get("content_type")
    if kind in ("code", "execution_output"):
        return _fenced(as_text(content.get("text")), as_text(content.get("language")))
    parts = as_list(content.get("parts"))
    if role == "tool":
        # A tool's words are for the model (search results, notices); its pictures were shown.
        parts = as_objects(parts)
    text = "\n\n".join(filter(None, map(_part, parts)))
    if not parts and role != "tool":
        text = as_text(content.get("text"))
    return _fenced(text, "") if for_a_tool else text


def _part(part: object) -> str:
    if not isinstance(part, dict):
        return as_text(part)
    if part.get("content_type") == "image_asset_pointer":
        return "[Image not imported]"
    return as_text(part.get("text"))


def _attachments(metadata: Json) -> list[str]:
    return [
        f"[File not imported: {name}]"
        for attachment in as_objects(metadata.get("attachments"))
        if (name := as_text(attachment.get("name")))
        and not as_text(attachment.get("mime_type")).startswith("image/")
    ]


def _reasoning(content: Json) -> str:
    if content.get("content_type") != "thoughts":
        return ""
    thoughts = [
        as_text(thought.get("content")) or as_text(thought.get("summary"))
        for thought in as_objects(content.get("thoughts"))
    ]
    return "\n\n".join(filter(None, thoughts))


def _fenced(code: str, language: str) -> str:
    if not code.strip():
        return ""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    label = language if language.isalnum() and language != "unknown" else ""
    return f"{fence}{label}\n{code}\n{fence}"
