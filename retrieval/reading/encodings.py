"""Bytes to text, for every file, page and export that comes in. chardet names the encoding."""

import codecs
import io
import re
from functools import partial
from itertools import islice
from typing import IO

_UNICODE = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be".split()
# Those that people's programs really write. With rarer ones allowed, more files are misread.
_CODE_PAGES = (
    "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 iso8859-2 koi8-r cp866 cp850"
    " mac-roman gb18030 big5 cp932 euc-jp iso2022_jp_2 cp949".split()
)
# What programs mean by a label, as browsers also take it.
_MEANT = {"ascii": "", "iso8859-1": "cp1252", "shift_jis_2004": "cp932", "euc_kr": "cp949"}
_MEANT |= dict.fromkeys(_UNICODE, "utf-8")
# chardet takes every encoding to be as likely as any other. A table whose only accents are in
# names or units is then a near tie, which the commonest should win. "°" is also a Thai letter.
_PRIOR = {"cp1252": 1.2, "cp874": 0.5}
_NOT_ASCII = re.compile(rb"[\0\x80-\xff]|\x1b\$")  # the last begins Japanese in ISO-2022
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_VALID_PER_STRAY = 6  # bytes
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_BYTES_PER_NUL = 4
_HEAD_BYTES = 4096
_LINE_BYTES = 256
_SAMPLE_LINES = 256


def encoding_of(file: IO[bytes], declared: str | None = None) -> str:
    """A Python codec's name. A declared encoding replaces the guess, but not valid Unicode."""
    import chardet.registry  # late, since most processes never need it

    label = chardet.registry.lookup_encoding(declared or "") or ""
    named = _MEANT.get(label, label)
    candidates = chardet.detect_all(
        _sample(file),
        ignore_threshold=True,
        include_encodings=[*_UNICODE, *([named] if named else _CODE_PAGES)],
        no_match_encoding=named or "utf-8",
        empty_input_encoding=named or "utf-8",
        compat_names=False,
    )
    found = max(
        candidates, key=lambda each: each["confidence"] * _PRIOR.get(each["encoding"] or "", 1)
    )
    return found["encoding"] or named or "utf-8"


def open_text(file: IO[bytes], declared: str | None = None) -> io.TextIOWrapper:
    """With every kind of line end as "\\n", and U+FFFD for bytes that the encoding lacks."""
    return io.TextIOWrapper(file, encoding_of(file, declared), "replace")


def decode(data: bytes, declared: str | None = None) -> str:
    return open_text(io.BytesIO(data), declared).read()


def _is_utf8_text(head: bytes) -> bool:
    """It may end within a character."""
    return not _CONTROL.search(codecs.getincrementaldecoder("utf-8")("replace").decode(head))


def _sample(file: IO[bytes]) -> bytes:
    """The first lines that are not plain ASCII, however far into the file they lie."""
    head = file.read(_HEAD_BYTES).rstrip(b"\0\x1a")
    file.seek(0)
    lines = iter(partial(file.readline, _LINE_BYTES), b"")
    telling = (line for line in lines if _NOT_ASCII.search(line))
    sample = b"".join(islice(telling, _SAMPLE_LINES))
    file.seek(0)
    # chardet rules UTF-8 out for one stray byte, and the whole file would then be garbled.
    valid = sample.decode(errors="ignore").encode()
    if len(_HIGH_BYTE.findall(valid)) >= _VALID_PER_STRAY * (len(sample) - len(valid)):
        sample = valid
        # UTF-16 may be valid UTF-8 too, but is then full of NULs or of other control codes.
        if head.count(0) * _BYTES_PER_NUL <= len(head) and _is_utf8_text(head):
            sample = sample.replace(b"\0", b"")
    # Padding, and DOS's end mark, make a short file pass for binary.
    return re.sub(rb"\x1a\0*\Z|\0{4,}\Z", b"", sample)
