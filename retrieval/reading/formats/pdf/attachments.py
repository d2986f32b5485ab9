"""What a PDF holds beside its pages: other files, and forms in XFA."""

import ctypes
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from retrieval.reading.formats.pdf.annotations import annotations_of
from retrieval.reading.limits import UnreadableError
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Heading, Page, Part, Source

_DEEPEST = 3
_SETTINGS = ".joboptions"  # Distiller's own, which it puts into what it makes


def read(document: pdfium.PdfDocument, pages: Iterable[int], source: Source) -> Iterator[Part]:
    """`pages` are those to which files are pinned."""
    # Such a form's pages only ask for another viewer. Other XFA forms repeat their pages' fields.
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        source.omit(Omitted.OBJECT)
    for index in range(document.count_attachments()):
        yield from _read(raw.FPDFDoc_GetAttachment(document, index), document, source)
    for index in pages:
        page = document[index]
        for annotation in annotations_of(page):
            if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_FILEATTACHMENT:
                yield from _read(raw.FPDFAnnot_GetFileAttachment(annotation), document, source)
        page.close()


def _read(handle: object, document: pdfium.PdfDocument, source: Source) -> Iterator[Part]:
    size = ctypes.c_ulong()
    if source.depth >= _DEEPEST or not raw.FPDFAttachment_GetFile(handle, None, 0, size):
        source.omit(Omitted.ATTACHMENT)
        return
    attachment = pdfium.PdfAttachment(handle, document)
    if (name := attachment.get_name()).endswith(_SETTINGS):
        return
    yield Page(None)
    yield Heading(f"Attachment: {name}", source.depth - _DEEPEST)
    with tempfile.NamedTemporaryFile() as file:
        inner = replace(
            source,
            path=Path(file.name),
            name=name,
            depth=source.depth + 1,
            report=lambda _: source.report(0),
        )
        try:
            source.limits.check_size(size.value)
            file.write(attachment.get_data())
            file.flush()
            # Its pages are not this file's, and a citation would open the wrong one.
            yield from (p for p in source.read_attachment(inner) if not isinstance(p, Page))
        except UnreadableError:
            source.omit(Omitted.ATTACHMENT)
