"""An export as a ZIP: Markdown and files for a person to open, and the JSON that imports them."""

import re
import zipfile
from pathlib import PurePosixPath
from typing import IO

from chatapp.accounts.models import User
from chatapp.conversations import access
from chatapp.knowledge import files
from chatapp.transfer.exporting import Named, export_account
from chatapp.transfer.files import live_files
from chatapp.transfer.markdown import as_markdown, file_stem
from chatapp.transfer.reading.export_file import OWN_JSON

_UNSAFE = re.compile(r'[\\:*?"<>|]')
_NAME_CHARACTERS = 80


def write(user: User, target: IO[bytes], *, with_files: bool = True) -> None:
    carrier = Named()
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        if with_files:
            _add_files(user, archive, carrier)
        for conversation in access.conversations(user):
            name = f"{file_stem(conversation)}-{conversation.id.hex[:8]}.md"
            archive.writestr(name, as_markdown(conversation, carrier.paths))
        with archive.open(OWN_JSON, "w", force_zip64=True) as document:
            document.writelines(export_account(user, carrier))
        if carrier.lost:
            names = "".join(f"{file.name}\n" for file in carrier.lost.values())
            archive.writestr("missing-files.txt", f"The server's storage has lost:\n{names}")


def _add_files(user: User, archive: zipfile.ZipFile, carrier: Named) -> None:
    """Under `files/`, in a folder for each knowledge base."""
    taken: set[str] = set()
    for file in live_files(user).prefetch_related("entries__base").order_by("created_at"):
        for folder in {entry.base.name for entry in file.entries.all()} or {""}:
            path = PurePosixPath("files", *map(_safe, f"{folder}/{file.name}".split("/")))
            if str(path).casefold() in taken:
                path = path.with_stem(f"{path.stem} {file.pk}")
            taken.add(str(path).casefold())
            try:
                with files.on_disk(file) as content:
                    archive.write(content, str(path), zipfile.ZIP_STORED)
                carrier.paths[file.pk] = str(path)
            except FileNotFoundError:
                carrier.lost[file.pk] = file


def _safe(part: str) -> str:
    return _UNSAFE.sub("_", part)[-_NAME_CHARACTERS:].strip(". ")
