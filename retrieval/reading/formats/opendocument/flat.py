"""The flat form of OpenDocument, which is one XML file."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from retrieval.reading.parts import Source

_ROOT = re.compile(rb"<(\w+:)?document\s[^>]*urn:oasis:names:tc:opendocument:xmlns:office:")
_PROLOGUE = re.compile(rb"(\xef\xbb\xbf)?(\s|<\?[^>]*>|<!--(?:(?!-->).)*-->)*+", re.DOTALL)


def is_flat(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(16384)
    prologue = _PROLOGUE.match(head)
    return bool(prologue and _ROOT.match(head, prologue.end()))


@contextmanager
def packed(source: Source) -> Iterator[Source]:
    """As a package with only its content, which may then hold the styles too."""
    with tempfile.NamedTemporaryFile() as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            archive.write(source.path, "content.xml")
        file.flush()
        yield replace(source, path=Path(file.name))
