"""EPUB books: web pages in the order of the book's spine."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import BinaryIO, cast

from retrieval.reading.formats import html
from retrieval.reading.formats.html import css
from retrieval.reading.formats.package import Package, beside
from retrieval.reading.limits import UnreadableError
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Heading, Paragraph, Part

CONTAINER = "META-INF/container.xml"
_ENCRYPTION = "META-INF/encryption.xml"


def read(package: Package) -> Iterator[Part]:
    main = package.tree(CONTAINER).find(".//{*}rootfile").get("full-path")
    book = package.tree(main)
    items = {item.get("id"): beside(main, item.get("href")) for item in book.iter("{*}item")}
    types = {items[item.get("id")]: item.get("media-type", "") for item in book.iter("{*}item")}
    chapters = [items.get(entry.get("idref"), "") for entry in book.iter("{*}itemref")]
    if _encrypted(package).intersection(chapters):
        raise UnreadableError("locked", "This book is copy-protected, so it cannot be read.")
    yield Heading(book.findtext(".//{*}title") or "", 0)
    yield Paragraph(", ".join(author.text or "" for author in book.iter("{*}creator")))
    sheet = cache(partial(_style_sheet, package))
    for number, chapter in enumerate(chapters, 1):
        kind = types.get(chapter, "")
        if chapter not in package:
            package.source.omit(Omitted.DAMAGED)
        elif kind.startswith("image/") and "svg" not in kind:
            package.source.omit(Omitted.PICTURE)
        else:
            yield from _chapter(package, chapter, sheet)
        package.source.report(number / len(chapters))


def _chapter(package: Package, part: str, sheet: Callable[[str], list[css.Rule]]) -> Iterator[Part]:
    with package.open(part) as file:
        yield from html.parts(
            html.pieces(cast("BinaryIO", file)),
            package.source.omissions,
            titled=False,
            linked=lambda address: sheet(beside(part, address)),
        )


def _style_sheet(package: Package, part: str) -> list[css.Rule]:
    if part not in package:
        return []
    with package.open(part) as file:
        return css.rules_of(file.read(css.LONGEST_SHEET).decode("utf-8-sig", "replace"))


def _encrypted(package: Package) -> set[str]:
    """Books without protection list their fonts here."""
    if _ENCRYPTION not in package:
        return set()
    references = package.tree(_ENCRYPTION).iter("{*}CipherReference")
    return {beside("", reference.get("URI")) for reference in references}
