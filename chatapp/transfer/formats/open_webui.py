"""Open WebUI's chat export."""

import html
import re

from django.utils import timezone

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
from chatapp.transfer.records import ConversationRecord, FeedbackRecord

_REASONING_START = re.compile(
    r'\s*<details type="reasoning"[^<>]*>\s*(?:<summary>[^<]*</summary>)?'
)
_QUOTE_MARK = re.compile(r"^> ?", re.MULTILINE)


def read_conversation(item: Json) -> ConversationRecord:
    chat = item.get("chat", item)
    if not isinstance(chat, dict):
        raise UnreadableError("its `chat` is not an object")
    history = as_object(chat.get("history"))
    nodes = _read_nodes(history.get("messages") or chat.get("messages") or [])
    times = [node.created_at for node in nodes if node.created_at]
    started = as_time(item.get("created_at") or chat.get("timestamp"))
    started = started or min(times, default=timezone.now())
    messages, current_id = build_tree(nodes, as_id(history.get("currentId")), started)
    title = as_text(chat.get("title") or item.get("title"))
    return ConversationRecord(
        id=as_id(item.get("id") or chat.get("id")) or fingerprint(title, messages),
        title=title,
        created_at=started,
        updated_at=as_time(item.get("updated_at")) or max(times, default=started),
        pinned=item.get("pinned") is True,
        archived=item.get("archived") is True,
        current_id=current_id,
        messages=messages,
    )


def _read_nodes(messages: object) -> list[Node]:
    if isinstance(messages, dict):
        return [_read_node(as_id(key), "", message) for key, message in messages.items()]
    if not isinstance(messages, list):
        raise UnreadableError("its `messages` are neither an object nor a list")
    # Early versions kept one branch, as a list.
    nodes: list[Node] = []
    for position, message in enumerate(messages):
        node_id = as_id(as_object(message).get("id")) or str(position)
        nodes.append(_read_node(node_id, nodes[-1].id if nodes else "", message))
    return nodes


def _read_node(node_id: str, previous_id: str, message: object) -> Node:
    if not isinstance(message, dict):
        raise UnreadableError(f"its message {node_id[:40]} is not an object")
    parent_id = as_id(message.get("parentId", previous_id))
    role = as_role(message.get("role"))
    created_at = as_time(message.get("timestamp"))
    text = _joined(message.get("content"))
    if role == "user":
        text = "\n\n".join(filter(None, [text, *_attachments(message)]))
        return Node(node_id, parent_id, "user", text, created_at=created_at)
    if role != "assistant":
        return Node(node_id, parent_id)
    reasoning, text = _split_reasoning(text)
    return Node(
        node_id,
        parent_id,
        text=text if text.strip() else _output(message, reasoning=False),
        reasoning=reasoning or _output(message, reasoning=True),
        created_at=created_at,
        model=as_text(message.get("model")),
        feedback=_feedback(as_object(message.get("annotation"))),
    )


def _joined(content: object) -> str:
    parts = [as_text(as_object(part).get("text", part)) for part in as_list(content)]
    return as_text(content) or "\n\n".join(filter(None, parts))


def _output(message: Json, *, reasoning: bool) -> str:
    texts = [
        _joined(part.get("content") or part.get("summary"))
        for part in as_objects(message.get("output"))
        if (part.get("type") == "reasoning") == reasoning
    ]
    return "\n\n".join(filter(None, texts))


def _split_reasoning(content: str) -> tuple[str, str]:
    start = _REASONING_START.match(content)
    if not start:
        return "", content
    quoted, _, text = content[start.end() :].partition("</details>")
    return _QUOTE_MARK.sub("", html.unescape(quoted)).strip(), text.lstrip()


def _attachments(message: Json) -> list[str]:
    return [
        f"[File not imported: {name}]"
        if (name := as_text(file.get("name")))
        else "[Image not imported]"
        for file in as_objects(message.get("files"))
    ]


def _feedback(annotation: Json) -> FeedbackRecord | None:
    rating = annotation.get("rating")
    if rating not in (1, -1, "1", "-1"):
        return None
    return FeedbackRecord(
        rating="up" if rating in (1, "1") else "down",
        comment=as_text(annotation.get("comment")),
    )
