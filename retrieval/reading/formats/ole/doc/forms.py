"""The tick boxes and drop-down lists of a form in a Word 97 file."""

from retrieval.reading.formats.ole.doc.file import counted_string
from retrieval.reading.formats.ole.records import integer
from retrieval.reading.formats.package import Element
from retrieval.reading.formats.rtf.elements import add

_VERSION = 0xFFFFFFFF  # which Word 97 itself leaves out
_STRINGS_BEFORE_ENTRIES = 5  # a format, two texts of help and two macros
_MOST_ENTRIES = 25
_TICK_BOX = 1
_UNCHANGED = 25  # as a result, it says that the default holds


def translate(data: memoryview, at: int, field: Element) -> None:
    form = data[at + integer(data, at + 4, 2) : at + integer(data, at)]
    form = form[4:] if integer(form) == _VERSION else form
    result, kind = divmod(integer(form, 0, 1) & 0x7F, 4)
    at = counted_string(form, 6)[1] + 2
    result = integer(form, at, 2) if result == _UNCHANGED else result
    if kind == _TICK_BOX:
        add(field, "ffData/checkBox/checked", val=result)
        return
    choices, at = add(field, "ffData/ddList"), at + 2
    add(choices, "result", val=result)
    for _ in range(_STRINGS_BEFORE_ENTRIES):
        at = counted_string(form, at)[1] + 2
    count, at = integer(form, at + 2, 2), at + 6
    for _ in range(min(count, _MOST_ENTRIES)):
        entry, at = counted_string(form, at)
        add(choices, "listEntry", val=entry)
