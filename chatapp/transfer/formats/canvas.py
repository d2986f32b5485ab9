"""ChatGPT's canvas: documents that one tool call writes, and later ones change by patterns."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import re2

from chatapp.base.text import paragraphs
from chatapp.transfer.formats.citations import escaped
from chatapp.transfer.formats.foreign import fenced
from chatapp.transfer.formats.values import Json, as_list, as_object, as_objects, as_text, parsed

TOOL = "canmore."

# Each change shows the whole document again, so a small file could otherwise fill a disk.
_MOST_CHARACTERS = 8 << 20  # of all versions in one conversation
_MOST_MATCHES = 1000
_EVERYTHING = re.compile(r"(\(\?s\))?\^?\.[*+]\$?")
_ESCAPE = re.compile(r"\\(?:([1-9]\d?)|g<(\d{1,2})>|([nt\\]))")
_ESCAPED = {"n": "\n", "t": "\t", "\\": "\\"}


@dataclass(frozen=True)
class _Document:
    id: str
    name: str
    kind: str  # "document", or "code/" and a language
    text: str

    def shown(self, text: str) -> str:
        return fenced(text, self.kind[5:]) if self.kind.startswith("code/") else text

    def titled(self, text: str) -> str:
        return paragraphs([self.name and f"**{escaped(self.name)}**", text])


def versions(messages: Mapping[str, Json], parents: Mapping[str, str]) -> dict[str, str]:
    """What each call to the canvas left in it, as Markdown. Every branch has its own history."""
    children = defaultdict(list)
    for key, parent in parents.items():
        children[parent if parent in messages else None].append(key)
    shown: dict[str, str] = {}
    room = _MOST_CHARACTERS
    # The document that was written to last comes first.
    pending: list[tuple[str, list[_Document]]] = [(root, []) for root in children[None]]
    while pending:
        key, documents = pending.pop()
        if as_text(messages[key].get("recipient")).startswith(TOOL):
            answers = (as_object(messages[child].get("metadata")) for child in children[key])
            answer = as_object(next(answers, {}).get("canvas"))
            if not answer.get("is_failure"):
                documents, shown[key] = _call(_request(messages[key]), answer, documents, room)
                room -= len(shown[key])
        pending += ((child, documents) for child in children[key])
    return shown


def _request(message: Json) -> Json:
    content = as_object(message.get("content"))
    text = as_text(content.get("text")) or "".join(map(as_text, as_list(content.get("parts"))))
    return as_object(parsed(text))


def _call(
    request: Json, answer: Json, documents: list[_Document], room: int
) -> tuple[list[_Document], str]:
    key = as_text(answer.get("textdoc_id"))
    if text := as_text(request.get("content")):
        new = _Document(key, as_text(request.get("name")), as_text(request.get("type")), text)
        return [new, *documents], new.titled(new.shown(text))
    if comments := [as_text(each.get("comment")) for each in as_objects(request.get("comments"))]:
        return documents, "\n".join(f"- {comment}" for comment in comments if comment)
    updates = as_objects(request.get("updates"))
    if not updates:
        return documents, ""

    unknown = _Document(key, as_text(answer.get("title")), as_text(answer.get("textdoc_type")), "")
    meant = (each for each in documents if not (key and each.id) or each.id == key)
    document = next(meant, unknown)
    text, unplaced = document.text, []
    for update in updates:
        changed = _updated(text, update, room)
        room -= len(text)
        if changed is None:
            unplaced.append(document.shown(as_text(update.get("replacement"))))
        else:
            text = changed
    sections = [document.shown(text)] if len(unplaced) < len(updates) else []
    if unplaced:
        sections += ["*Changes whose place in the document could not be found:*", *unplaced]
    others = [each for each in documents if each is not document]
    return [replace(document, text=text), *others], document.titled(paragraphs(sections))


def _updated(text: str, update: Json, room: int) -> str | None:
    """None if it cannot be done. RE2 takes linear time, whatever pattern a file holds."""
    pattern, replacement = as_text(update.get("pattern")), as_text(update.get("replacement"))
    if _EVERYTHING.fullmatch(pattern):
        return replacement
    if len(text) > room:
        return None
    options = re2.Options()
    options.log_errors, options.dot_nl = False, True
    try:
        matches = re2.compile(f"(?m){pattern}", options).finditer(text)
    except re2.error:
        return None
    pieces: list[str] = []
    end = 0
    for match in matches:
        new = _expanded(replacement, match, room)
        room -= len(new)
        if room < 0 or len(pieces) > 2 * _MOST_MATCHES:
            return None
        pieces += [text[end : match.start()], new]
        end = match.end()
        if not update.get("multiple"):
            break
    return "".join([*pieces, text[end:]]) if pieces else None


def _expanded(replacement: str, match: Any, room: int) -> str:
    """As Python's `Match.expand`, which ChatGPT uses, but it stops growing past `room`."""
    groups = [match.group(), *match.groups()]

    def value(escape: re.Match[str]) -> str:
        nonlocal room
        if escape[3]:
            return _ESCAPED[escape[3]]
        number = int(escape[1] or escape[2])
        text = (groups[number] or "") if number < len(groups) and room >= 0 else escape[0]
        room -= len(text)
        return text

    return _ESCAPE.sub(value, replacement)
