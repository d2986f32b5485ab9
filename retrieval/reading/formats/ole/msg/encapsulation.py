"""Outlook keeps a message's HTML wrapped in RTF, as [MS-OXRTFEX] describes."""

import mmap
from collections.abc import Iterator
from itertools import groupby

from retrieval.reading.formats.rtf.groups import Group, Text, Word, parse
from retrieval.reading.formats.rtf.header import SETTINGS, Header
from retrieval.reading.parts import Source

_SIGNS = {
    "par": "\n", "line": "\n", "tab": "\t", "~": "\xa0", "_": "-", "bullet": "•", "endash": "–",
    "emdash": "—", "lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”",
}  # fmt: skip
_NOT_HTML = ("colortbl", "stylesheet", "pntext", "listtext", "pict", "info")


def html_in(rtf: bytes, source: Source) -> str:
    with mmap.mmap(-1, len(rtf)) as content:
        content[:] = rtf
        pieces = _pieces(parse(content, source), Header(), None, 1, is_muted=False)
        # A character of several bytes may be cut in two by a control word.
        return "".join(
            b"".join(piece for piece, _ in alike).decode(codec, "replace")
            for codec, alike in groupby(pieces, lambda piece: piece[1])
        )


def _pieces(
    group: Group, header: Header, font: int | None, fallback: int, *, is_muted: bool
) -> Iterator[tuple[bytes, str]]:
    """Each with its codec. `fallback` bytes follow each Unicode character, for old readers."""
    skipped = 0
    for item in group:
        match item:
            case Group(name="fonttbl"):
                header.read(item)
            case Group(name="htmltag"):
                yield from _pieces(item, header, None, fallback, is_muted=False)
            case Group(is_optional=False) if item.name not in _NOT_HTML:
                yield from _pieces(item, header, font, fallback, is_muted=is_muted)
            case Word("htmlrtf", value):
                is_muted = value != 0
            case Word("f", number):
                font = number
            case Word("uc", int(count)):
                fallback = max(count, 0)
            case Word(name, value) if name in SETTINGS:
                header.settings[name] = value or 0
            case Word("u", int(code)) if not is_muted:
                yield (code % 0x10000).to_bytes(2, "little"), "utf-16-le"
                skipped = fallback
            case Word(name) if name in _SIGNS and not is_muted:
                yield _SIGNS[name].encode(), "utf-8"
            case Text() if not is_muted:
                yield item.unescaped()[skipped:], header.codec(font)
                skipped = 0
