"""The records of conditional formats."""

import struct

from retrieval.reading.formats.number_formats.codes import BUILT_IN
from retrieval.reading.formats.ole.records import integer
from retrieval.reading.formats.ole.xls.records import characters, short
from retrieval.reading.formats.sheets.areas import Area
from retrieval.reading.formats.sheets.conditions import Condition

_HAS_PATTERN, _HAS_FONT = 1 << 25, 1 << 26
_STRUCK = 0x80


def condition_of(heading: bytes, rule: bytes) -> Condition:
    """`heading` is the record before a group of rules, which lists their areas."""
    listed = heading[14 : 14 + 8 * min(short(heading, 12), (len(heading) - 14) // 8)]
    areas = [Area(*each) for each in struct.iter_unpack("<4H", listed)]
    flags, place, pattern = integer(rule, 6), 12, ""
    if flags & _HAS_PATTERN and short(rule, 10) & 1:
        pattern = characters(rule, place + 4, short(rule, place + 2))
        place += short(rule, place)
    elif flags & _HAS_PATTERN:
        pattern = BUILT_IN.get(integer(rule, place + 1, 1), "")
        place += 2
    style, unset = integer(rule, place + 68), integer(rule, place + 88)
    return Condition(areas, "", pattern, bool(flags & _HAS_FONT and style & ~unset & _STRUCK))
