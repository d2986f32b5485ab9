"""Bytes to text, for every file, page and export that comes in. chardet names the encoding."""

import io
from functools import partial
from itertools import islice
from typing import IO

_UNICODE = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be".split()
# Those that people's programs really write. With rarer ones allowed, more files are misread.
_CODE_PAGES = (
    "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 iso8859-2 koi8-r cp866 cp850"
    " mac-roman gb18030 big5 cp932 euc-jp cp949".split()
)
# What programs mean by a label, as browsers also take it.
_MEANT = {"ascii": "", "iso8859-1": "cp1252", "shift_jis_2004": "cp932", "euc_kr": "cp949"}
_MEANT |= dict.fromkeys(_UNICODE, "utf-8")
_BLOCK_BYTES = 1024
_SAMPLE_BLOCKS = 64


def encoding_of(file: IO[bytes], declared: str | None = None) -> str:
    """A Python codec's name. A declared encoding replaces the guess, but not valid Unicode."""
    import chardet.registry  # late, since most processes never need it

    label = chardet.registry.lookup_encoding(declared or "") or ""
    named = _MEANT.get(label, label)
    found = chardet.detect(
        _sample(file),
        include_encodings=[*_UNICODE, *([named] if named else _CODE_PAGES)],
        no_match_encoding=named or "utf-8",
        empty_input_encoding=named or "utf-8",
        compat_names=False,
    )
    return found["encoding"] or named or "utf-8"


def open_text(file: IO[bytes], declared: str | None = None) -> io.TextIOWrapper:
    """With every kind of line end as "\\n", and U+FFFD for bytes that the encoding lacks."""
    return io.TextIOWrapper(file, encoding_of(file, declared), "replace")


def decode(data: bytes, declared: str | None = None) -> str:
    return open_text(io.BytesIO(data), declared).read()


def _sample(file: IO[bytes]) -> bytes:
    """The first blocks that are not plain ASCII, however far into the file they lie."""
    blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
    telling = (block for block in blocks if not block.isascii() or b"\0" in block)
    sample = b"".join(islice(telling, _SAMPLE_BLOCKS))
    file.seek(0)
    return sample.removesuffix(b"\x1a")  # DOS's end mark makes a short file pass for binary
