"""Finds the JSON in an upload, which is either that JSON or a ZIP around it."""

import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from chatapp.transfer import limits
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.reading.json_stream import read_items
from retrieval.reading.encodings import encoding_of

OWN_JSON = "hearth-export.json"  # in a ZIP that Hearth made

_CHUNK_BYTES = 1 << 18
_EXPORT_NAME = re.compile(
    r"(conversations([-_ ]?\(?\d+\)?)?|(all-)?chats?-export.*|hearth-.*)\.json", re.IGNORECASE
)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
_ENCRYPTED = 0x1
# Only for deflate does zipfile bound what a single read unpacks.
_BOUNDED_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
_DAMAGED_MEMBER = "It is damaged in the ZIP."


class ExportFile:
    """An export that can be read through any number of times."""

    def __init__(self, file: IO[bytes], *, any_size: bool = False) -> None:
        self.notes: set[str] = set()
        self._file = file
        self._any_size = any_size
        self._encodings: dict[zipfile.ZipInfo | None, str] = {}  # finding one may read it all
        self._bytes_read = 0
        self._size = file.seek(0, io.SEEK_END)
        if not any_size:
            check_file_size(self._size)
        self._room = max(limits.PACKING_RATIO_FROM_BYTES, self._size * limits.MAX_PACKING_RATIO)
        file.seek(0)
        self._zip = _open_zip(file) if file.read(2) == b"PK" else None
        self._members = _find_exports(self._zip) if self._zip else []
        if self._members:
            self._size = sum(member.file_size for member in self._members)

    @property
    def share_read(self) -> float:
        return self._bytes_read / max(self._size, 1)

    def items(self) -> Iterator[object]:
        """Each conversation's JSON, and the header of a format that has one."""
        self._bytes_read = 0
        if self._zip is None:
            self._file.seek(0)
            yield from self._read(self._file)
            return
        for member in self._members:
            try:
                with self._zip.open(member) as content:
                    yield from self._read(content, member)
            except UnreadableError as error:
                raise UnreadableError(f"{member.filename}: {error}") from error
            except (*_ZIP_FAULTS, NotImplementedError) as error:
                raise _damaged(error) from error

    def others(self) -> dict[str, zipfile.ZipInfo]:
        """A ZIP's files, by their path from the folder of its conversations."""
        if self._zip is None:
            return {}
        folder = _path(self._members[0]).parent
        paths = {_path(member): member for member in self._zip.infolist() if not member.is_dir()}
        return {
            str(path.relative_to(folder) if path.is_relative_to(folder) else path): member
            for path, member in paths.items()
        }

    @contextmanager
    def unpacked(self, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        """One of the `others`."""
        assert self._zip
        if member.flag_bits & _ENCRYPTED or member.compress_type not in _BOUNDED_METHODS:
            raise UnreadableError("It has a password, or is packed in an unusual way.")
        if member.file_size > self._room:
            raise UnreadableError(
                f"The ZIP's files unpack to more than {limits.MAX_PACKING_RATIO} times its size."
            )
        self._room -= member.file_size
        try:
            content = self._zip.open(member)
        except (*_ZIP_FAULTS, NotImplementedError) as error:
            raise UnreadableError(_DAMAGED_MEMBER) from error
        with content:
            try:
                yield content
            except (zipfile.BadZipFile, zlib.error, EOFError) as error:
                raise UnreadableError(_DAMAGED_MEMBER) from error

    def _read(self, content: IO[bytes], member: zipfile.ZipInfo | None = None) -> Iterator[object]:
        encoding = self._encodings[member] = self._encodings.get(member) or encoding_of(content)
        if not encoding.startswith("utf"):
            self.notes.add(f"The file is not valid UTF-8, so it was read as {encoding}.")
        text = codecs.iterdecode(self._chunks(content), encoding, "replace")
        return read_items(text, any_size=self._any_size)

    def _chunks(self, content: IO[bytes]) -> Iterator[bytes]:
        while chunk := content.read(_CHUNK_BYTES):
            self._bytes_read += len(chunk)
            yield chunk


def check_file_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise UnreadableError(
            f"The file is larger than {limits.MAX_FILE_BYTES >> 30} GB, which is the limit. "
            "An admin can import a file of any size, with `hearth import`."
        )


def _open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except (*_ZIP_FAULTS, NotImplementedError) as error:
        raise _damaged(error) from error


def _damaged(error: Exception) -> UnreadableError:
    return UnreadableError(f"The ZIP is damaged or cut short ({error}). Download the export again.")


def _path(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _find_exports(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    if len(archive.infolist()) > limits.MAX_ARCHIVE_ENTRIES:
        raise UnreadableError(
            f"The ZIP holds more than {limits.MAX_ARCHIVE_ENTRIES:,} files, which is the limit."
        )
    files = [
        (path.name, member)
        for member in sorted(archive.infolist(), key=lambda member: member.filename)
        if "__MACOSX" not in (path := _path(member)).parts and not path.name.startswith("._")
    ]
    members = [member for name, member in files if _EXPORT_NAME.fullmatch(name)]
    if own := [member for name, member in files if name == OWN_JSON]:
        # The others are files that the person had uploaded.
        members = [min(own, key=lambda member: len(_path(member).parts))]
    documents = [member for name, member in files if name.lower().endswith(".json")]
    if not members and len(documents) == 1:
        members = documents
    if not members:
        nested = any(name.lower().endswith(".zip") for name, _ in files)
        advice = " It holds another ZIP: unpack this one and import that." if nested else ""
        if not nested and any(name.endswith(".md") for name, _ in files):
            advice = " If it is Markdown from Hearth 0.1.0, import that version's JSON export."
        raise UnreadableError(f"The ZIP holds no conversations.json.{advice}")
    _check_unpacking(members)
    return members


def _check_unpacking(members: list[zipfile.ZipInfo]) -> None:
    """zipfile reads no more of a member than its stated size, so that size can be trusted."""
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise UnreadableError("The ZIP has a password. Unpack it and import conversations.json.")
    if {member.compress_type for member in members} - _BOUNDED_METHODS:
        raise UnreadableError(
            "The ZIP uses an unusual compression method. Unpack it and import conversations.json."
        )
    unpacked = sum(member.file_size for member in members)
    packed = sum(member.compress_size for member in members)
    if unpacked > limits.MAX_UNPACKED_BYTES:
        raise UnreadableError(
            f"The conversations unpack to more than {limits.MAX_UNPACKED_BYTES >> 30} GB, "
            "which is the limit."
        )
    if unpacked > max(limits.PACKING_RATIO_FROM_BYTES, packed * limits.MAX_PACKING_RATIO):
        raise UnreadableError(
            f"The ZIP unpacks to more than {limits.MAX_PACKING_RATIO} times its size, which is "
            "the limit. If it is a real export, unpack it and import conversations.json."
        )
