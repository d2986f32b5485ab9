"""Bytes to text, in whichever encoding an editor or a shell saved the export."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from chatapp.transfer.limits import UnreadableError

# What `surrogateescape` makes of bytes that are not UTF-8.
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
_ENCODED_SURROGATE = re.compile(b"(?:\xed[\xa0-\xbf][\x80-\xbf])+")
# Western text has an accent here and there; whole words of stray bytes are another script.
_LONGEST_WESTERN_RUN = 3


def decode(chunks: Iterable[bytes], note: Callable[[str], None]) -> Iterator[str]:
    """Reads UTF-8, -16 and -32, with a byte order mark or without, and Windows-1252."""
    chunks = iter(chunks)
    first = next(chunks, b"")
    encoding = json.detect_encoding(first)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    decoder = codecs.getincrementaldecoder(encoding)(errors)

    def mend(stray: re.Match[str]) -> str:
        raw = stray[0].encode("utf-8", "surrogateescape")
        if _ENCODED_SURROGATE.fullmatch(raw):
            return raw.decode("utf-8", "surrogatepass")
        if len(raw) > _LONGEST_WESTERN_RUN:
            raise UnreadableError("The text is not in UTF-8. Save the file as UTF-8 and try again.")
        note("The file is not valid UTF-8, so its accents were read as Windows-1252.")
        return raw.decode("cp1252", "replace")

    for chunk in chain([first], chunks):
        yield _STRAY_BYTES.sub(mend, decoder.decode(chunk))
    yield _STRAY_BYTES.sub(mend, decoder.decode(b"", final=True))
