"""Which files a message names."""

from collections.abc import Sequence

import regex

from chatapp.knowledge.models import File
from retrieval.terms import UNSPACED

_LETTER = rf"[\w--[{UNSPACED}]]"  # Chinese needs no space around a name
_BEFORE, _AFTER = rf"(?<!{_LETTER}[.-]?)", rf"(?![.-]?{_LETTER})"
_QUOTE = r"[\p{Quotation_Mark}`《》]"


def named(message: str, files: Sequence[File]) -> list[File]:
    """Not by a part of a longer name. A name that could be a mere word must be in quotes."""
    names = {file: file.name.rpartition("/")[2].casefold() for file in files}
    rest, found = message.casefold(), set()
    for name in sorted({name for name in names.values() if name in rest}, key=len, reverse=True):
        before, after = (_BEFORE, _AFTER) if "." in name or "_" in name else (_QUOTE, _QUOTE)
        rest, count = regex.subn(f"(?V1){before}{regex.escape(name)}{after}", " ", rest)
        if count:
            found.add(name)
    return [file for file, name in names.items() if name in found]
