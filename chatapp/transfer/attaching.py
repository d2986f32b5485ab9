"""Tying imported messages to their files. A file that did not come leaves a mark."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

from chatapp.conversations import steps
from chatapp.conversations.models import Message
from chatapp.conversations.values import Citation
from chatapp.history.models import Embedding
from chatapp.knowledge import files, sources
from chatapp.knowledge.models import Attachment, File, Source
from chatapp.sharing import shares
from chatapp.transfer.files import Found
from chatapp.transfer.formats.foreign import ForeignConversation
from chatapp.transfer.records import ConversationRecord, FileRecord, MessageRecord

_MARKS = re.compile(r"^\[(?:Image not imported|File not imported: .*)\]$", re.MULTILINE)
_ROWS_AT_ONCE = 200

Files = Mapping[str, Found]


def files_of(record: ConversationRecord) -> Iterator[FileRecord]:
    """Every file that it refers to. Hearth's list of files, where there is one, says more."""
    if isinstance(record, ForeignConversation):
        yield from record.files
        return
    for message in record.messages:
        names = dict.fromkeys(message.file_ids, "file")
        names |= {each.file_id: each.filename for each in message.passages if each.file_id}
        for step in steps.read(message.tool_calls):
            names |= {made.file_id: made.name for made in step.files if made.file_id}
        yield from (FileRecord(id=key, name=name) for key, name in names.items())


def resolve(row: Message, message: MessageRecord, found: Files) -> None:
    """Gives the row the ids that its files have here. No id from the export is kept."""
    missing = [_mark(found[key].name) for key in _attached(message) if not found[key].file]
    row.content = "\n\n".join(filter(None, [message.content, *missing])) or _wordless(
        message, found
    )
    row.citations = _citations(message.citations, found)
    row.passages_read = message.passages_read and _citations(message.passages_read, found)
    row.tool_calls = [_call(call, found) for call in message.tool_calls]


def attach(batch: Sequence[tuple[Message, MessageRecord]], found: Files) -> None:
    for row, message in batch:
        if attached := _present(_attached(message), found):
            files.attach(row, attached)
        # Deleting a file erases its citations, which it finds by such rows.
        cited = _present([each.file_id for each in message.passages], found)
        for file in cited:
            Source.objects.get_or_create(message=row, kind=sources.CITED, file=file)


def fill_in(old: Mapping[UUID, MessageRecord], found: Files, *, reread: bool) -> bool:
    """Gives messages that are here already what an earlier import of them lacked.

    With `reread`, that includes text and steps which Hearth could not read at the time.
    Returns whether any changed.
    """
    wanted = [key for key, m in old.items() if reread or _attached(m) or m.passages]
    changed = False
    for start in range(0, len(wanted), _ROWS_AT_ONCE):
        keys = wanted[start : start + _ROWS_AT_ONCE]
        attached = set(Attachment.objects.filter(message__in=keys).values_list("message", "file"))
        for row in Message.objects.filter(pk__in=keys):
            message, before = old[row.id], row.content
            present = _present(_attached(message), found)
            gained = [file for file in present if (row.id, file.pk) not in attached]
            if reread and _reads_better(row, message):
                resolve(row, message, found)
            elif gained or _cited(_citations(message.passages, found)) - _cited(_passages(row)):
                _unmark(row, message, gained, found)
            else:
                continue
            row.save(update_fields=["content", "citations", "passages_read", "tool_calls"])
            shares.preserve(row, before)
            Embedding.objects.filter(message=row).delete()
            attach([(row, message)], found)
            changed = True
    return changed


def _passages(row: Message) -> list[dict[str, Any]]:
    return [*row.citations, *(row.passages_read or ())]


def _reads_better(row: Message, message: MessageRecord) -> bool:
    """Never for a message that has changed here, nor at the cost of any of its words."""
    if row.role != "assistant" or row.trace or row.moderation or row.status != message.status:
        return False
    if (message.tool_calls and not row.tool_calls) or (message.citations and not row.citations):
        return True
    before, after = (_MARKS.sub("", text).strip() for text in (row.content, message.content))
    rest = iter(after)
    return len(after) > len(before) and all(character in rest for character in before)


def _unmark(row: Message, message: MessageRecord, gained: Sequence[File], found: Files) -> None:
    for file in gained:
        marks = [_mark(file.name), *([_mark("")] if file.kind == File.Kind.IMAGE else [])]
        if mark := next((mark for mark in marks if mark in row.content), None):
            before, _, after = row.content.rpartition(mark)
            sides = [before.removesuffix("\n\n"), after.removeprefix("\n\n")]
            row.content = "\n\n".join(filter(None, sides)) or _wordless(message, found)
    if _cited(citations := _citations(message.citations, found)) - _cited(row.citations):
        row.citations = citations
    read = _citations(message.passages_read or [], found)
    if _cited(read) - _cited(row.passages_read or []):
        row.passages_read = read
    # A reply that went on here has more steps than the export knows.
    calls = [_call(call, found) for call in message.tool_calls]
    row.tool_calls = calls + row.tool_calls[len(calls) :]


def _wordless(message: MessageRecord, found: Files) -> str:
    """A person's message is never blank in Hearth, and a prompt would skip it with its files."""
    return ", ".join(
        file.name for file in _present(message.file_ids, found) if message.role == "user"
    )


def _cited(citations: Sequence[dict[str, Any]]) -> set[str]:
    return {each["file_id"] for each in citations} - {""}


def _attached(message: MessageRecord) -> list[str]:
    made = [each.file_id for step in steps.read(message.tool_calls) for each in step.files]
    return list(dict.fromkeys(filter(None, [*message.file_ids, *made])))


def _present(keys: Sequence[str], found: Files) -> list[File]:
    return [file for key in dict.fromkeys(keys) if key in found and (file := found[key].file)]


def _mark(name: str) -> str:
    return f"[File not imported: {name}]" if name else "[Image not imported]"


def _citations(given: Sequence[Citation], found: Files) -> list[dict[str, Any]]:
    stored = []
    for citation in given:
        values = citation.model_dump()
        if citation.file_id and (file := found[citation.file_id].file):
            values["file_id"] = file.pk
        elif citation.file_id:
            values |= {"file_id": "", "filename": f"{citation.filename} (not imported)"}
        stored.append(values)
    return stored


def _call(call: dict[str, Any], found: Files) -> dict[str, Any]:
    for step in steps.read([call]):
        made = [each for each in step.files if not each.file_id] + [
            steps.MadeFile(name=f.name, media_type=f.media_type, size=f.size, file_id=f.pk)
            for f in _present([each.file_id or "" for each in step.files], found)
        ]
        read = [file.pk for file in _present(step.read_file_ids, found)]
        return steps.stored([step.model_copy(update={"files": made, "read_file_ids": read})])[0]
    return call
