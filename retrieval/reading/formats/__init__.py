"""One module for each format. Each is imported only when a file needs it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from retrieval.reading import signatures
from retrieval.reading.formats import flat
from retrieval.reading.limits import READABLE, UnreadableError, damaged, unknown_kind
from retrieval.reading.parts import Part, Source

if TYPE_CHECKING:
    from retrieval.reading.formats.package import Package


def read_parts(source: Source) -> Iterator[Part]:
    match signatures.media_type(source.path):
        case signatures.PDF:
            from retrieval.reading.formats import pdf

            with _blaming("PDF"):
                yield from pdf.read(source)
        case signatures.ZIP:
            with _blaming("file"):
                yield from _read_package(source)
        case signatures.TEXT if kind := flat.kind_of(source.path):
            with _blaming("file"):
                yield from _read_flat(source, kind)
        case signatures.RTF:
            from retrieval.reading.formats import rtf

            with _blaming("RTF file"):
                yield from rtf.read(source)
        case signatures.TEXT:
            from retrieval.reading.formats import text

            with _blaming("file"):
                yield from text.read(source)
        case signatures.OLE:
            from retrieval.reading.formats import ole

            with _blaming("Office file"):
                yield from ole.read(source)
        case "image/heic":
            raise UnreadableError("unsupported", "This is a HEIC picture. Save it as JPEG or PNG.")
        case signatures.UNKNOWN:
            raise unknown_kind()
        case _:
            from retrieval.reading.formats import pictures

            with _blaming("picture"):
                yield from pictures.read(source)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    """A parser that meets a damaged file may raise anything."""
    try:
        yield
    except (UnreadableError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise damaged(what) from error


def _read_flat(source: Source, kind: flat.Kind) -> Iterator[Part]:
    from retrieval.reading.formats.package import Package
    from retrieval.reading.formats.sheets import spreadsheetml

    if kind is flat.Kind.WORD_2003:
        raise UnreadableError("unsupported", "This is a Word 2003 XML file. Save it as .docx.")
    with flat.packed(source, kind) as packed:
        if kind is flat.Kind.EXCEL_2003:
            with closing(Package(packed)) as package:
                yield from spreadsheetml.read(package, flat.WHOLE)
        else:
            yield from _read_package(packed)


def _read_opendocument(package: "Package") -> Iterator[Part]:
    from retrieval.reading.formats.opendocument import charts, presentation, writer
    from retrieval.reading.formats.opendocument.document import CONTENT, opened
    from retrieval.reading.formats.sheets import ods

    readers = {"text": writer.read, "presentation": presentation.read, "drawing": presentation.read}
    readers["spreadsheet"] = ods.read
    with opened(package) as document:
        if document.kind in readers:
            yield from readers[document.kind](document)
        elif document.kind == "chart":  # as LibreOffice embeds one in a .doc or .ppt
            yield from charts.read(package.tree(CONTENT), package.source)
        else:
            raise unknown_kind()


def _read_package(source: Source) -> Iterator[Part]:
    from retrieval.reading.formats import epub, slides, word
    from retrieval.reading.formats.package import Package
    from retrieval.reading.formats.sheets import xlsb, xlsx

    readers = {"document": word.read, "presentation": slides.read, "workbook": xlsx.read}
    with closing(Package(source)) as package:
        if epub.CONTAINER in package:
            yield from epub.read(package)
        elif (main := package.main_part()) and (reader := readers.get(package.root_name(main))):
            yield from reader(package, main)
        elif main and main.lower().endswith("workbook.bin"):
            yield from xlsb.read(package, main)
        elif "content.xml" in package or "encrypted-package" in package:
            yield from _read_opendocument(package)
        else:
            raise UnreadableError(
                "unsupported", f"This is an archive. Unpack it and add its files. {READABLE}"
            )
