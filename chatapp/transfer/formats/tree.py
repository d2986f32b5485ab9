"""From another app's loosely linked nodes to a sound tree of messages."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from chatapp.transfer.formats.foreign import Part, assemble
from chatapp.transfer.records import FeedbackRecord, MessageRecord

_TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class Node:
    """One that holds nothing is left out, and its children move up."""

    id: str
    parent_id: str
    role: Literal["user", "assistant"] = "assistant"
    parts: Sequence[Part] = ()
    is_step: bool = False  # work towards a reply, such as thinking or running code
    created_at: datetime | None = None
    model: str = ""
    error: str = ""
    feedback: FeedbackRecord | None = None


def build_tree(
    nodes: list[Node], current_id: str, started: datetime
) -> tuple[list[MessageRecord], str | None]:
    """The messages, parents first, and the id of the last one of the current branch."""
    children: dict[str, list[Node]] = defaultdict(list)
    for node in _without_cycles(nodes):
        children[node.parent_id].append(node)

    messages: list[MessageRecord] = []
    shown_as: dict[str, str | None] = {}
    # With each node go the steps that wait for the reply that they lead to.
    pending: list[tuple[Node, MessageRecord | None, list[Node]]] = [
        (root, None, []) for root in reversed(children[""])
    ]
    while pending:
        node, parent, steps = pending.pop()
        below = children[node.id]
        steps.append(node)
        unfinished = node.is_step or not any(node.parts)
        if unfinished and len(below) == 1 and below[0].role == "assistant":
            pending.append((below[0], parent, steps))
            continue
        held = assemble(node.id, [part for step in steps for part in step.parts])
        if held["content"].strip() or held["tool_calls"] or held["file_ids"] or node.error:
            # The tick keeps siblings without a time in the file's order.
            fallback = (parent.created_at if parent else started) + _TICK * len(messages)
            parent = MessageRecord(
                id=node.id,
                parent_id=parent.id if parent else None,
                role=node.role,
                created_at=node.created_at or fallback,
                model=node.model,
                status="failed" if node.error else "complete",
                error=node.error,
                feedback=node.feedback,
                **held,
            )
            messages.append(parent)
        shown_as.update((step.id, parent.id if parent else None) for step in steps)
        pending.extend((child, parent, []) for child in reversed(below))
    return messages, shown_as.get(current_id)


def _without_cycles(nodes: list[Node]) -> list[Node]:
    """Makes a root of each node whose parent is missing, and of the oldest node of each cycle."""
    by_id = {node.id: node for node in nodes if node.id}
    order = {node_id: position for position, node_id in enumerate(by_id)}
    roots = {node.id for node in by_id.values() if node.parent_id not in by_id}
    settled = set(roots)
    for start in by_id:
        walked: dict[str, int] = {}
        at = start
        while at not in settled and at not in walked:
            walked[at] = len(walked)
            at = by_id[at].parent_id
        if at in walked:
            cycle = [by_id[node_id] for node_id in list(walked)[walked[at] :]]
            roots.add(min(cycle, key=lambda node: (_age(node), order[node.id])).id)
        settled.update(walked)
    return [replace(node, parent_id="") if node.id in roots else node for node in by_id.values()]


def _age(node: Node) -> float:
    return node.created_at.timestamp() if node.created_at else 0
