"""Bytes to text, in whichever encoding the file was saved."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from retrieval.reading.codepages import guess

_MARKS = {  # UTF-32's begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_SAMPLE_BYTES = 1 << 15
_STRAY = "hearth-stray-bytes"


def _as_western(error: UnicodeError) -> tuple[str, int]:
    """Files that are UTF-8 but for a line pasted from Windows are common."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_STRAY, _as_western)


def is_text(head: bytes) -> bool:
    text = head.decode(_wide_encoding(head) or "latin-1", "replace").rstrip("\0")
    return bool(text) and len(_CONTROLS.findall(text)) <= len(text) // 50 + 1


def open_text(file: BinaryIO, declared: str | None = None) -> io.TextIOWrapper:
    """With every kind of line end as "\\n". Valid UTF-8 overrules what a file declares."""
    encoding = _wide_encoding(file.read(4096))
    file.seek(0)
    encoding = encoding or _narrow_encoding(_sample(file), declared)
    file.seek(0)
    return io.TextIOWrapper(file, encoding, _STRAY if encoding == "utf-8-sig" else "replace")


def decode(data: bytes, declared: str | None = None) -> str:
    return open_text(io.BytesIO(data), declared).read()


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero bytes of its spaces, digits and line ends.
    head = head.rstrip(b"\0")
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) // 20, 4 * min(even, odd), 1):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _sample(file: BinaryIO) -> bytes:
    """The first lines that are not ASCII, however far into the file they lie."""
    sample = bytearray()
    for line in _lines_beyond_ascii(file):
        sample += line + b"\n"
        if len(sample) > _SAMPLE_BYTES:
            break
    return bytes(sample)


def _lines_beyond_ascii(file: BinaryIO) -> Iterator[bytes]:
    while piece := file.read(1 << 16) + file.readline(1 << 12):
        if not piece.isascii():
            yield from filter(_NOT_ASCII.search, piece.splitlines())


def _narrow_encoding(sample: bytes, declared: str | None) -> str:
    text = sample.decode("utf-8", "replace")
    stray = text.count("\ufffd") - sample.count("\ufffd".encode())
    sound = sum(not character.isascii() for character in text) - stray
    if sample.startswith(codecs.BOM_UTF8) or stray <= sound // 2:
        return "utf-8-sig" if sample else _escaped(declared)
    return _known(declared) or guess(sample)


def _escaped(declared: str | None) -> str:
    """Japanese mail is all ASCII bytes, and still not ASCII."""
    known = _known(declared)
    return known if known and known.startswith("iso2022") else "utf-8-sig"


def _known(label: str | None) -> str | None:
    """As browsers do, takes a label for the wider encoding that its users really have."""
    try:
        b"a".decode(label or "", "replace")
        name = codecs.lookup(label or "").name
    except (LookupError, ValueError):
        return None
    if name.startswith(("utf", "ascii")):
        return None  # the bytes have said otherwise
    wider = {"iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932"}
    return wider.get(name, name)
