"""Excel encrypts a workbook that is only protected against changes, and opens it unasked."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from retrieval.reading.limits import locked
from retrieval.reading.parts import Source

_DEFAULT_PASSWORD = "VelvetSweatshop"  # as the format's specification gives it


@contextmanager
def unprotected(source: Source, what: str) -> Iterator[Source]:
    """A file that has a password of its own is refused."""
    from msoffcrypto import OfficeFile

    with tempfile.NamedTemporaryFile() as plain:
        try:
            file = OfficeFile(io.BytesIO(source.path.read_bytes()))
            options = {"verify_password": True} if file.format == "ooxml" else {}
            file.load_key(password=_DEFAULT_PASSWORD, **options)
        except MemoryError:
            raise
        except Exception as error:  # another password, or a kind of encryption that it lacks
            raise locked(what) from error
        file.decrypt(plain)
        plain.flush()
        yield replace(source, path=Path(plain.name))
