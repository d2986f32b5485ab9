"""Where an export keeps the content of its files."""

import base64
import io
import json
import re
import tempfile
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZipInfo

from django.conf import settings

from chatapp.transfer.formats.foreign import ForeignFile
from chatapp.transfer.formats.values import Json, as_object, as_text
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.reading.export_file import ExportFile
from chatapp.transfer.records import ContentRecord, FileRecord
from retrieval.reading.encodings import decode

_CHATGPT_NAMES = "conversation_asset_file_names.json"
_LARGEST_INDEX = 16 << 20


class Contents:
    """Those in a ZIP, in a conversation's own JSON, and in the pieces at the end of Hearth's."""

    def __init__(self, export: ExportFile) -> None:
        self._export = export
        self._members = export.others()
        self._spool = _nameless_file()
        self._pieces: dict[str, list[tuple[int, int]]] = defaultdict(list)  # offsets and sizes
        self._damaged: set[str] = set()

    def close(self) -> None:
        self._spool.close()

    def add(self, piece: ContentRecord) -> None:
        try:
            data = base64.b64decode(piece.base64, validate=True)
        except ValueError:
            self._damaged.add(piece.file_id)
            data = b""
        self._pieces[piece.file_id].append((self._spool.tell(), self._spool.write(data)))

    def name(self, record: FileRecord) -> str:
        """ChatGPT's conversations do not name the pictures that it made, but its ZIP does."""
        if record.name or not (member := self._member(record)):
            return record.name
        stored = PurePosixPath(member.filename).name
        named = as_text(self._chatgpt_names.get(stored)) or stored.removeprefix(f"{record.id}-")
        return PurePosixPath(named).name

    @contextmanager
    def open(self, record: FileRecord) -> Iterator[IO[bytes]]:
        """Raises UnreadableError, with the reason."""
        if isinstance(record, ForeignFile) and record.content is not None:
            yield io.BytesIO(record.content)
        elif member := self._member(record):
            with self._export.unpacked(member) as content:
                yield content
        elif pieces := self._pieces.get(record.id):
            if record.id in self._damaged or record.size != sum(size for _, size in pieces):
                raise UnreadableError("It is damaged in the export.")
            with _nameless_file() as whole:
                for offset, size in pieces:
                    self._spool.seek(offset)
                    whole.write(self._spool.read(size))
                whole.seek(0)
                yield whole
        elif record.is_lost:
            raise UnreadableError("It was already missing when the export was made.")
        else:
            raise UnreadableError("The export does not hold it.")

    def beside(self, name: str) -> object:
        """A small JSON file in the ZIP, without which the conversations can still come."""
        if member := self._members.get(name):
            if member.file_size <= _LARGEST_INDEX:
                with (
                    suppress(UnreadableError, ValueError, RecursionError),
                    self._export.unpacked(member) as content,
                ):
                    return json.loads(decode(content.read()))
            self._export.notes.add(f"The ZIP's {name} could not be read, and was left out.")
        return None

    def _member(self, record: FileRecord) -> ZipInfo | None:
        if not isinstance(record, ForeignFile):
            return self._members.get(record.path)
        # ChatGPT stores it as ID-NAME or ID.dat, in any folder.
        names = self._by_name
        for at in range(bisect_left(names, (record.id,)), len(names)):
            name, path = names[at]
            if not name.startswith(record.id):
                break
            if re.match(r"[-.]|$", name[len(record.id) :]):
                return self._members[path]
        return None

    @cached_property
    def _by_name(self) -> list[tuple[str, str]]:
        return sorted((PurePosixPath(path).name, path) for path in self._members)

    @cached_property
    def _chatgpt_names(self) -> Json:
        return as_object(self.beside(_CHATGPT_NAMES))


def _nameless_file() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(1 << 18, dir=str(settings.CONFIG.data))
