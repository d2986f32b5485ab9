"""Files within a document: a pasted workbook, say, or an attached PDF."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import olefile

from retrieval.reading.formats.nesting import without_headings
from retrieval.reading.formats.package import Package
from retrieval.reading.limits import UnreadableError
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import END_OF_TABLE, Part, Source

_DEEPEST = 5
_WHOLE_FILES = ("Package", "package_stream", "CONTENTS")  # of Office, LibreOffice and Acrobat
_ATTACHED = "\x01Ole10Native"


def embedded(package: Package, part: str) -> Iterator[Part]:
    with package.open(part) as content:
        yield from read_object(package.source, content, Path(part).name)


def read_object(source: Source, content: IO[bytes], name: str) -> Iterator[Part]:
    """It has no pages or sections of its own. One that cannot be read is counted."""
    with tempfile.NamedTemporaryFile() as file:
        shutil.copyfileobj(content, file)
        file.flush()
        path = Path(file.name)
        yield END_OF_TABLE
        if (unwrapped := _unwrap(path, name, source)) is None:
            return
        inner = replace(source, path=path, name=unwrapped, depth=source.depth + 1)
        try:
            source.limits.check_size(path.stat().st_size)
            inner = replace(inner, report=lambda _: source.report(0))
            yield from without_headings(source.read_attachment(inner))
        except UnreadableError:
            source.omit(Omitted.OBJECT)
        yield END_OF_TABLE


def _unwrap(path: Path, name: str, source: Source) -> str | None:
    """Replaces an OLE container by the file in it, and names that. Counts what it refuses."""
    if source.depth >= _DEEPEST:
        source.omit(Omitted.OBJECT)
        return None
    if not olefile.isOleFile(str(path)):
        return name
    try:
        with olefile.OleFileIO(str(path)) as container:
            if container.exists("Equation Native"):
                source.omit(Omitted.EQUATION)
                return None
            streams = (*_WHOLE_FILES, _ATTACHED)
            stream = next((s for s in streams if container.get_type(s) == olefile.STGTY_STREAM), "")
            if not stream:  # an old Word or Excel file is its own container
                return name
            content = container.openstream(stream).read()
        if stream == _ATTACHED:
            name, content = _attached(content)
    except (OSError, ValueError, IndexError):
        source.omit(Omitted.OBJECT)
        return None
    path.write_bytes(content)
    return name


def _attached(record: bytes) -> tuple[str, bytes]:
    """Its label and first path, two numbers, its temporary path, and the file after its size."""
    if record[4:6] != b"\x02\x00":
        raise ValueError("Only the program that made this object can read it.")
    label, _, rest = record[6:].split(b"\0", 2)
    start = 8 + int.from_bytes(rest[4:8], "little") + 4
    size = int.from_bytes(rest[start - 4 : start], "little")
    return label.decode("cp1252", "replace"), rest[start : start + size]
