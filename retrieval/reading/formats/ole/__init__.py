"""Office's formats from before 2007, and Outlook's. Each is a set of streams in an OLE file."""

from collections.abc import Iterator

import olefile

from retrieval.reading.formats.ole import doc, graph, msg, ppt, xls
from retrieval.reading.formats.ole.msg.properties import PROPERTIES
from retrieval.reading.formats.ole.protection import unprotected
from retrieval.reading.formats.ole.storage import Storage
from retrieval.reading.limits import locked, unknown_kind
from retrieval.reading.parts import Part, Source


def read(source: Source) -> Iterator[Part]:
    with olefile.OleFileIO(str(source.path)) as file:
        root = Storage(file, file.root)
        # A new file with a password is kept in this container, as is one with restricted rights.
        if "\tDRMContent" in root:
            raise locked("Office file")
        if "EncryptedPackage" in root:
            with unprotected(source, "Office file") as plain:
                yield from source.read_attachment(plain)
        elif "WordDocument" in root:
            yield from doc.read(source, root)
        elif "PowerPoint Document" in root:
            yield from ppt.read(source, root)
        elif PROPERTIES in root:
            yield from msg.read(source, root)
        elif graph.is_chart(root.stream("Workbook")):
            yield from graph.read(source, root.stream("Workbook"))
        elif "Workbook" in root or "Book" in root:
            yield from xls.read(source, root)
        else:
            raise unknown_kind()
