"""Conversations as Markdown, for reading. Each gives its current branch."""

import re
from collections import defaultdict
from collections.abc import Mapping
from urllib.parse import quote

from chatapp.conversations.models import Conversation, Role
from chatapp.conversations.tree import branch
from chatapp.knowledge.models import Attachment
from chatapp.llm.text import replace_reasoning

_UNTITLED = "Untitled"
_MARKUP = re.compile(r"[\\`*_\[\]<>#&]")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)


def as_markdown(conversation: Conversation, paths: Mapping[str, str] | None = None) -> str:
    """Attached files are named, and are links if they have a path."""
    attached = defaultdict(list)
    rows = Attachment.objects.filter(message__conversation=conversation).order_by("pk")
    for message_id, file_id, name in rows.values_list("message", "file", "file__name"):
        path = (paths or {}).get(file_id)
        label = f"[{_plain(name)}]({quote(path)})" if path else _plain(name)
        attached[message_id].append(f"File: {label}")
    sections = [f"# {_plain(conversation.title or _UNTITLED)}"]
    for message in branch(conversation.leaf_id) if conversation.leaf_id else []:
        if message.role == Role.USER:
            sections += ["## You", _closed(message.content)]
        elif message.content or attached[message.id]:
            sections += ["## Assistant", _closed(replace_reasoning(message.content, _quoted))]
        sections += attached[message.id]
    return "\n\n".join(filter(None, sections)) + "\n"


def file_stem(conversation: Conversation) -> str:
    """Safe on any file system and in a header."""
    words = "-".join(re.findall(r"\w+", conversation.title))[:50].strip("-")
    return f"{conversation.created_at:%Y-%m-%d}-{words or _UNTITLED}"


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _quoted(reasoning: str) -> str:
    lines = ["**Reasoning**", "", *reasoning.strip().splitlines()]
    return "\n".join(f"> {line}".rstrip() for line in lines) + "\n\n"


def _closed(text: str) -> str:
    """A reply that stopped inside a code block would swallow the rest of the file."""
    open_fence = ""
    for fence, rest in _FENCE.findall(text):
        if not open_fence:
            open_fence = fence
        elif fence.startswith(open_fence) and not rest.strip():
            open_fence = ""
    return f"{text.rstrip()}\n{open_fence}".rstrip()
