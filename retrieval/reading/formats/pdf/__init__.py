"""PDF, a page at a time. A page without usable text goes through OCR."""

import logging
from collections.abc import Iterator

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from retrieval.reading.formats.pdf import attachments
from retrieval.reading.formats.pdf.pages import PageReader
from retrieval.reading.limits import damaged, locked
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Page, Part, Source

# PDFium keeps what it has parsed until the document is closed.
_PAGES_PER_OPENING = 100

# It warns that it cannot run XFA. The fields of such a form are read all the same.
logging.getLogger("pypdfium2").setLevel(logging.ERROR)


def read(source: Source) -> Iterator[Part]:
    with _open(source) as document:
        pages = len(document)
    source.limits.check_pages(pages)
    reader, failed = PageReader(source), 0
    for first in range(0, pages, _PAGES_PER_OPENING):
        with _open(source) as document:
            for index in range(first, min(first + _PAGES_PER_OPENING, pages)):
                yield Page(index + 1)
                try:
                    yield from reader.read(document, index)
                except pdfium.PdfiumError:
                    failed += 1
                    source.omit(Omitted.PAGE)
                source.report((index + 1) / pages)
    if failed == pages:
        raise damaged("PDF")
    yield from reader.held_back()
    with _open(source) as document:
        yield from attachments.read(document, reader.pages_with_files, source)


def _open(source: Source) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(source.path)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise locked("PDF") from None
        raise
    if document.get_formtype() in (raw.FORMTYPE_ACRO_FORM, raw.FORMTYPE_XFA_FOREGROUND):
        document.init_forms()
    return document
