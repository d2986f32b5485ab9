"""Web pages, as a stream: what a reader sees, without menus and scripts."""

import io
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import BinaryIO

from retrieval.reading.blocks import Block
from retrieval.reading.encodings import open_text
from retrieval.reading.formats.html.css import Rule
from retrieval.reading.omissions import Omitted
from retrieval.reading.outline import outline
from retrieval.reading.parts import Part

_DECLARED = re.compile(
    rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE
)
_HELD_BYTES = 1 << 20


def read_html(
    data: bytes | str, encoding: str | None = None, omissions: Counter[Omitted] | None = None
) -> Iterator[Block]:
    """In this process, so the caller bounds the size. `encoding` is the one that a server named."""
    if isinstance(data, str):
        data, encoding = data.encode(errors="replace"), None
    omissions = Counter() if omissions is None else omissions
    return outline(parts(pieces(io.BytesIO(data), encoding), omissions))


def declared_encoding(head: bytes) -> str | None:
    found = _DECLARED.search(head)
    return found[1].decode() if found else None


def pieces(file: BinaryIO, encoding: str | None = None) -> Iterator[str]:
    encoding = encoding or declared_encoding(file.read(4096))
    file.seek(0)
    text = open_text(file, encoding)
    while piece := text.read(1 << 16):
        yield piece


def parts(
    text: Iterable[str],
    omissions: Counter[Omitted],
    *,
    titled: bool = True,
    linked: Callable[[str], Sequence[Rule]] = lambda _: (),
) -> Iterator[Part]:
    """`linked` gives the style sheet at an address, where the file has it.

    The parser keeps all that it is fed, so it reads for itself while the parts wait on disk.
    """
    from lxml import etree

    from retrieval.reading.formats.html.page import Page

    page = Page(omissions, titled, linked)
    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as spool:

        def spooled() -> Iterator[bytes]:
            yield b" "  # it refuses an empty page
            for piece in filter(None, text):
                yield piece.encode(errors="replace")
                if taken := page.flow.take():
                    pickle.dump(taken, spool)

        stream = spooled()
        parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True)
        etree.parse(SimpleNamespace(read=lambda _: next(stream, b"")), parser)
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield from pickle.load(spool)  # noqa: S301 (written just above)
    yield from page.flow.take()
