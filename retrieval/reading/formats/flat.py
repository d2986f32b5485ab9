"""Office files that are one XML file. Read as text, they would show all that they hide."""

import base64
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from pathlib import Path

from retrieval.reading.encodings import decode
from retrieval.reading.parts import Source

WHOLE = "content.xml"

_ROOT = re.compile(r"(?:[\s\ufeff]|<\?[^>]*>|<!--.*?-->)*+<(?:\w+:)?(\w+)\s([^>]*)", re.DOTALL)


class Kind(Enum):
    """By the name of its root, and a namespace that the root declares."""

    OPENDOCUMENT = "document", "urn:oasis:names:tc:opendocument:xmlns:office:"
    PACKAGE = "package", "schemas.microsoft.com/office/2006/xmlPackage"
    EXCEL_2003 = "Workbook", "urn:schemas-microsoft-com:office:spreadsheet"
    WORD_2003 = "wordDocument", "schemas.microsoft.com/office/word/2003/wordml"


def kind_of(path: Path) -> Kind | None:
    with path.open("rb") as file:
        root = _ROOT.match(decode(file.read(16384)))
    kinds = (
        kind for kind in Kind if root and root[1] == kind.value[0] and kind.value[1] in root[2]
    )
    return next(kinds, None)


@contextmanager
def packed(source: Source, kind: Kind) -> Iterator[Source]:
    """As a package of its parts. If it has none, the one part is `WHOLE`."""
    with tempfile.NamedTemporaryFile() as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            if kind is Kind.PACKAGE:
                _add_parts(source, archive)
            else:
                archive.write(source.path, WHOLE)
        file.flush()
        yield replace(source, path=Path(file.name))


def _add_parts(source: Source, archive: zipfile.ZipFile) -> None:
    from lxml import etree

    from retrieval.reading.formats.package import SAFELY, attribute

    tag = f"{{http://{Kind.PACKAGE.value[1]}}}part"
    for _, part in etree.iterparse(source.path, tag=tag, **SAFELY):
        root, binary = part.find("{*}xmlData/*"), part.findtext("{*}binaryData", "")
        content = base64.b64decode(binary) if root is None else etree.tostring(root)
        archive.writestr((attribute(part, "name") or "").lstrip("/"), content)
        part.clear()
        source.report(0)
