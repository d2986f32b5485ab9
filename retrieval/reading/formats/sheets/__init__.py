"""Excel workbooks, a row at a time. openpyxl's reader would hold all of their text in memory."""

import os
import re
import tempfile
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import IO

from retrieval.reading.formats.package import Element, Package, attribute, name_of
from retrieval.reading.parts import Heading, Part, Row

_ESCAPE = re.compile(r"_x([0-9A-F]{4})_")
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')
_CURRENCY = re.compile(r"[€£¥₹]|(?<!\[)\$")


class _SharedStrings:
    """Kept on disk, at eight bytes of memory each."""

    def __init__(self, package: Package, main: str, file: IO[bytes]) -> None:
        self._file = file
        self._ends = array("Q", [0])
        for part in package.linked(main, "sharedStrings"):
            for item in package.stream(part, "si", span=(0, 0)):
                self._ends.append(self._ends[-1] + file.write(_string(item).encode()))
        file.flush()

    def __getitem__(self, index: int) -> str:
        start, end = self._ends[index], self._ends[index + 1]
        return os.pread(self._file.fileno(), end - start, start).decode()


@dataclass(frozen=True)
class _Workbook:
    strings: _SharedStrings
    formats: list[str]
    from_1904: bool


def read(package: Package, main: str) -> Iterator[Part]:
    root, links = package.tree(main), package.links(main)
    sheets = [
        (sheet.get("name"), links[attribute(sheet, "id") or ""].part)
        for sheet in root.iterfind("{*}sheets/{*}sheet")
    ]
    from_1904 = any(each.get("date1904") in ("1", "true") for each in root)
    with tempfile.TemporaryFile() as file:
        book = _Workbook(_SharedStrings(package, main, file), _formats(package, main), from_1904)
        for index, (name, part) in enumerate(sheets):
            span = (index / len(sheets), (index + 1) / len(sheets))
            last = 0
            for row in package.stream(part, "row", span=span):
                if not any(cells := _cells(row, book)):
                    continue
                number = int(row.get("r") or last + 1)
                if not last:
                    yield Heading(name, 1)
                elif number > last + 1:
                    yield Row([])
                last = number
                yield Row(cells)


def _formats(package: Package, main: str) -> list[str]:
    from openpyxl.styles.numbers import BUILTIN_FORMATS

    # Those that Excel leaves undeclared for East Asian dates.
    known = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd") | BUILTIN_FORMATS
    for styles in map(package.tree, package.linked(main, "styles")):
        for own in styles.iterfind("{*}numFmts/{*}numFmt"):
            known[int(own.get("numFmtId"))] = own.get("formatCode")
        used = styles.iterfind("{*}cellXfs/{*}xf")
        return [known.get(int(style.get("numFmtId", 0)), "General") for style in used]
    return []


def _cells(row: Element, book: _Workbook) -> list[str]:
    cells: list[str] = []
    for cell in row:
        if len(cell) and (value := _value(cell, book)):
            column = _column(cell.get("r")) if cell.get("r") else row.index(cell)
            cells += [""] * (column - len(cells))
            cells.append(value)
    return cells


def _column(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789")[:3]:
        number = number * 26 + ord(letter.upper()) - ord("A") + 1
    return number - 1


def _value(cell: Element, book: _Workbook) -> str:
    children = {name_of(child): child for child in cell}
    if "is" in children:
        return _string(children["is"])
    kind = cell.get("t", "n")
    value: str = (children["v"].text or "") if "v" in children else ""
    if not value:
        # A program that is not a spreadsheet saves formulas without their results.
        formula = children["f"].text if "f" in children and kind != "str" else None
        return f"={formula}" if formula else ""
    if kind == "s":
        return book.strings[int(value)]
    if kind == "b":
        return "FALSE" if value == "0" else "TRUE"
    if kind != "n":
        return value
    style = int(cell.get("s", 0))
    pattern = book.formats[style] if style < len(book.formats) else "General"
    return _number(float(value), pattern, book.from_1904)


def _number(value: float, pattern: str, from_1904: bool) -> str:
    """With the meaning that its format gives it, and all of its digits."""
    plain = f"{value:.15g}"
    if pattern == "General":
        return plain
    if moment := _moment(value, pattern, from_1904):
        return moment
    if "%" in _LITERALS.sub("", pattern):
        return f"{value * 100:.13g}%"
    if not pattern.strip("0") and value.is_integer():
        return plain.zfill(len(pattern))
    currency = _CURRENCY.search(pattern)
    return currency[0] + plain if currency else plain


def _moment(value: float, pattern: str, from_1904: bool) -> str | None:
    from openpyxl.styles.numbers import is_date_format, is_timedelta_format
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    if not (is_date_format(pattern) and 0 <= value < 2_900_000):
        return None
    epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
    match from_excel(value, epoch, is_timedelta_format(pattern)):
        case timedelta() as length:
            minutes, seconds = divmod(round(length.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case datetime() as moment:
            return moment.isoformat(" ", "seconds").removesuffix(":00").removesuffix(" 00:00")
        case time() as moment:
            return moment.isoformat("seconds").removesuffix(":00")
    return None


def _string(item: Element) -> str:
    pieces = (t.text or "" for t in item.iter("{*}t") if name_of(t.getparent()) != "rPh")
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), "".join(pieces))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
