"""The first reading of an export, which writes nothing: is it whole, and what does it hold?"""

from collections.abc import Callable
from dataclasses import dataclass

from chatapp.transfer import limits
from chatapp.transfer.contents import Contents
from chatapp.transfer.formats import chatgpt, hearth
from chatapp.transfer.formats.detection import Source, read_conversation, source_of
from chatapp.transfer.formats.values import as_object, as_time
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.reading.export_file import ExportFile
from chatapp.transfer.reading.json_stream import Header
from chatapp.transfer.records import FORMAT, AccountRecord


@dataclass(frozen=True)
class Survey:
    source: Source | None  # None if there is nothing in it
    total: int
    account: AccountRecord


def survey(
    file: ExportFile, on_progress: Callable[[float], None], contents: Contents | None = None
) -> Survey:
    """The content of files that the JSON itself holds is set aside in `contents`."""
    source: Source | None = None
    total = 0
    account = AccountRecord()
    newest_instructions = 0.0
    cause = ""  # stays set only while every conversation so far is damaged
    for item in file.items():
        if isinstance(item, Header):
            if item.fields.get("format") == FORMAT:
                source, account = "hearth", hearth.read_account(item.fields)
            continue
        if hearth.is_content(item):
            if contents:
                contents.add(hearth.read_content(as_object(item)))
            on_progress(file.share_read)
            continue
        total += 1
        if total > limits.MAX_CONVERSATIONS:
            raise UnreadableError(
                f"The file lists more than {limits.MAX_CONVERSATIONS:,} conversations, "
                "which is the limit."
            )
        source = source or source_of(item)
        if total == 1 or cause:
            cause = _damage(item)
        if source == "chatgpt" and (instructions := chatgpt.read_instructions(as_object(item))):
            started = as_time(as_object(item).get("create_time"))
            if (when := started.timestamp() if started else 0) >= newest_instructions:
                newest_instructions, account = when, AccountRecord(instructions=instructions)
        on_progress(file.share_read)
    if total and source is None:
        raise UnreadableError(
            "This JSON is not an export from ChatGPT, Open WebUI or Hearth: "
            "nothing in it is a conversation."
        )
    if cause:
        raise UnreadableError(f"No conversation in the file could be read. Of the last, {cause}.")
    return Survey(source, total, account)


def _damage(item: object) -> str:
    try:
        read_conversation(item)
    except UnreadableError as error:
        return str(error)
    return ""
