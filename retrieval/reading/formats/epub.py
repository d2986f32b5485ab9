"""EPUB books: web pages in the order of the book's spine."""

from collections.abc import Iterator
from typing import BinaryIO, cast

from retrieval.reading.formats import html
from retrieval.reading.formats.package import Package, beside
from retrieval.reading.limits import UnreadableError
from retrieval.reading.parts import Heading, Paragraph, Part

CONTAINER = "META-INF/container.xml"
_ENCRYPTION = "META-INF/encryption.xml"


def read(package: Package) -> Iterator[Part]:
    main = package.tree(CONTAINER).find(".//{*}rootfile").get("full-path")
    book = package.tree(main)
    items = {item.get("id"): beside(main, item.get("href")) for item in book.iter("{*}item")}
    chapters = [items[entry.get("idref")] for entry in book.iter("{*}itemref")]
    if _encrypted(package).intersection(chapters):
        raise UnreadableError("locked", "This book is copy-protected, so it cannot be read.")
    yield Heading(book.findtext(".//{*}title") or "", 0)
    yield Paragraph(", ".join(author.text or "" for author in book.iter("{*}creator")))
    for number, chapter in enumerate(chapters, 1):
        with package.open(chapter) as file:
            yield from html.parts(html.pieces(cast("BinaryIO", file)), titled=False)
        package.source.report(number / len(chapters))


def _encrypted(package: Package) -> set[str]:
    """Books without protection list their fonts here."""
    if _ENCRYPTION not in package:
        return set()
    references = package.tree(_ENCRYPTION).iter("{*}CipherReference")
    return {beside("", reference.get("URI")) for reference in references}
