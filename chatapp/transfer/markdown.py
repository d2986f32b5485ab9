"""Conversations as Markdown, for reading. Each gives its current branch."""

import re
import zipfile
from typing import IO

from chatapp.accounts.models import User
from chatapp.conversations import access
from chatapp.conversations.models import Conversation, Role
from chatapp.conversations.tree import branch
from chatapp.knowledge.exporting import add_files

_UNTITLED = "Untitled"
_MARKUP = re.compile(r"[\\`*_\[\]<>#&]")
_REASONING = re.compile(r"\A\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)
_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)


def as_markdown(conversation: Conversation) -> str:
    title = _MARKUP.sub(r"\\\g<0>", conversation.title or _UNTITLED)
    sections = [f"# {title}"]
    for message in branch(conversation.leaf_id) if conversation.leaf_id else []:
        if message.role == Role.USER:
            sections += ["## You", _closed(message.content)]
        elif message.content:
            sections += ["## Assistant", _closed(_REASONING.sub(_quoted, message.content))]
    return "\n\n".join(sections) + "\n"


def write_archive(user: User, target: IO[bytes]) -> None:
    """With the files that the person uploaded."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        add_files(user, archive)
        for conversation in access.conversations(user):
            name = f"{file_stem(conversation)}-{conversation.id.hex[:8]}.md"
            archive.writestr(name, as_markdown(conversation))


def file_stem(conversation: Conversation) -> str:
    """Safe on any file system and in a header."""
    words = "-".join(re.findall(r"\w+", conversation.title))[:50].strip("-")
    return f"{conversation.created_at:%Y-%m-%d}-{words or _UNTITLED}"


def _quoted(reasoning: re.Match[str]) -> str:
    lines = ["**Reasoning**", "", *reasoning[1].strip().splitlines()]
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
