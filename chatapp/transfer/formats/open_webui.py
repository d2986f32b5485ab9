"""Open WebUI's chat export."""

from django.utils import timezone

from chatapp.transfer.formats import open_webui_parts
from chatapp.transfer.formats.foreign import Extras, ForeignConversation
from chatapp.transfer.formats.tree import Node, build_tree
from chatapp.transfer.formats.values import (
    Json,
    as_id,
    as_list,
    as_object,
    as_role,
    as_text,
    as_time,
    fingerprint,
    words_in,
)
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.records import ConversationRecord, FeedbackRecord


def read_conversation(item: Json) -> ConversationRecord:
    chat = item.get("chat", item)
    if not isinstance(chat, dict):
        raise UnreadableError("its `chat` is not an object")
    history = as_object(chat.get("history"))
    extras = Extras()
    nodes = _read_nodes(history.get("messages") or chat.get("messages") or [], extras)
    prompt = chat.get("system") or as_object(chat.get("params")).get("system")
    extras.left_out["System prompts"] += bool(prompt)
    extras.left_out["Tags"] += len(as_list(as_object(item.get("meta")).get("tags")))
    extras.left_out["Places in folders, which the export does not name"] += bool(
        item.get("folder_id")
    )
    times = [node.created_at for node in nodes if node.created_at]
    started = as_time(item.get("created_at") or chat.get("timestamp"))
    started = started or min(times, default=timezone.now())
    messages, current_id = build_tree(nodes, as_id(history.get("currentId")), started)
    title = as_text(chat.get("title") or item.get("title"))
    return ForeignConversation(
        id=as_id(item.get("id") or chat.get("id")) or fingerprint(title, messages),
        title=title,
        created_at=started,
        updated_at=as_time(item.get("updated_at")) or max(times, default=started),
        pinned=item.get("pinned") is True,
        archived=item.get("archived") is True,
        current_id=current_id,
        messages=messages,
        files=list(extras.files.values()),
        left_out=extras.left_out,
    )


def _read_nodes(messages: object, extras: Extras) -> list[Node]:
    if isinstance(messages, dict):
        return [_read_node(as_id(key), "", message, extras) for key, message in messages.items()]
    if not isinstance(messages, list):
        raise UnreadableError("its `messages` are neither an object nor a list")
    # Early versions kept one branch, as a list.
    nodes: list[Node] = []
    for position, message in enumerate(messages):
        node_id = as_id(as_object(message).get("id")) or str(position)
        nodes.append(_read_node(node_id, nodes[-1].id if nodes else "", message, extras))
    return nodes


def _read_node(node_id: str, previous_id: str, message: object, extras: Extras) -> Node:
    if not isinstance(message, dict):
        raise UnreadableError(f"its message {node_id[:40]} is not an object")
    parent_id = as_id(message.get("parentId", previous_id))
    role = as_role(message.get("role"))
    created_at = as_time(message.get("timestamp"))
    if role == "user":
        parts = open_webui_parts.of_user(message, extras)
        return Node(node_id, parent_id, "user", parts, created_at=created_at)
    if role == "system":
        extras.left_out["System prompts"] += bool(message.get("content"))
        return Node(node_id, parent_id)
    if role == "tool":
        return Node(node_id, parent_id, parts=open_webui_parts.of_result(message), is_step=True)
    return Node(
        node_id,
        parent_id,
        parts=open_webui_parts.of_assistant(message, extras),
        created_at=created_at,
        model=as_text(message.get("model")),
        error=words_in(message.get("error")),
        feedback=_feedback(as_object(message.get("annotation"))),
    )


def _feedback(annotation: Json) -> FeedbackRecord | None:
    rating = annotation.get("rating")
    if rating not in (1, -1, "1", "-1"):
        return None
    return FeedbackRecord(
        rating="up" if rating in (1, "1") else "down",
        comment=as_text(annotation.get("comment")),
    )
