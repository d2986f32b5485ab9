"""Places in a sheet. Rows and columns count from 0."""

import re
from functools import lru_cache
from typing import NamedTuple

ROWS, COLUMNS = 1 << 20, 1 << 14
_CORNER = re.compile(r"\$?([A-Za-z]{0,3})\$?(\d*)")


class Area(NamedTuple):
    """With its last row and column. The binary formats store these in this order."""

    top: int
    bottom: int
    left: int
    right: int


def area_of(reference: str) -> Area:
    """Of B2, B2:C9, B:C or 2:9."""
    first, _, last = reference.partition(":")
    (left, top), (right, bottom) = _corner(first), _corner(last or first)
    rows = sorted([int(top or 1) - 1, int(bottom or ROWS) - 1])
    columns = sorted([column_of(left or "A"), column_of(right or "XFD")])
    return Area(rows[0], rows[1], columns[0], columns[1])


@lru_cache(maxsize=COLUMNS)
def column_of(letters: str) -> int:
    number = 0
    for letter in letters[:3].upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


@lru_cache(maxsize=COLUMNS)
def letters_of(column: int) -> str:
    before, last = divmod(column, 26)
    return (letters_of(before - 1) if before > 0 else "") + chr(ord("A") + last)


def _corner(reference: str) -> tuple[str, str]:
    found = _CORNER.match(reference)
    assert found
    return found[1], found[2]
