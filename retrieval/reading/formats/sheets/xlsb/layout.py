"""All of a sheet but its rows. Most of it is stored after them, and needed before."""

import struct
from collections.abc import Sequence

from retrieval.reading.formats.package import Package
from retrieval.reading.formats.sheets import margins
from retrieval.reading.formats.sheets.areas import Area
from retrieval.reading.formats.sheets.conditions import Condition
from retrieval.reading.formats.sheets.filters import SIGNS, Criterion, Filter
from retrieval.reading.formats.sheets.sheet import Comment, DefinedTable, Sheet
from retrieval.reading.formats.sheets.styles import Font, Style, written
from retrieval.reading.formats.sheets.xlsb.records import (
    area,
    integer,
    records,
    rich_string,
    string,
)

NUMBER_FORMULA = 9
FORMULA_START = 18
"""Where in such a record the length of its tokens is."""

_COLUMNS, _MERGED, _TABLE, _SHARED_FORMULA, _MARGINS = 60, 176, 343, 427, 479
_FILTER, _FILTER_COLUMN, _LISTED, _VALUE, _COMPARED, _COMPARISON = 161, 163, 165, 167, 172, 174
_CRITERIA = range(_LISTED, 176)
_CONDITIONS, _CONDITION = 461, 463
_AUTHOR, _COMMENT, _COMMENT_TEXT = 632, 635, 637
_NUMBER, _STRING = 4, 6
_VALIDATION, _SHOWS_PROMPT = 64, 1 << 18


class Layout:
    def __init__(
        self, package: Package, part: str, fonts: Sequence[Font], changes: Sequence[Style]
    ) -> None:
        self.sheet = Sheet()
        self._changes = changes
        self._conditioned: list[Area] = []
        self.shared_formulas: dict[bytes, bytes] = {}
        """The tokens of each, by the formula that points to it."""
        self._filtered_column: int | None = None
        formula = b""
        for each in (part, *package.linked(part, "table")):
            for kind, data in records(package, each):
                if kind == NUMBER_FORMULA:
                    formula = data
                elif kind == _SHARED_FORMULA:  # it follows its first cell
                    self.shared_formulas[formula[FORMULA_START:]] = data[
                        20 : 20 + integer(data, 16)
                    ]
                elif kind == _VALIDATION and integer(data) & _SHOWS_PROMPT and integer(data, 4):
                    _add_prompt(self.sheet, data)
                elif kind >= _COLUMNS:
                    self._add(kind, data)
        for comments in package.linked(part, "comments"):
            self._add_comments(package, comments, fonts)

    def _add(self, kind: int, data: bytes) -> None:
        sheet = self.sheet
        if kind == _COLUMNS:
            first, last, width, _, flags = struct.unpack_from("<4IH", data)
            if flags & 1 or not width:
                sheet.hide_columns(first, last)
        elif kind == _MERGED:
            sheet.merge(area(data))
        elif kind == _CONDITIONS:
            self._conditioned = [area(data, place) for place in range(12, len(data) - 15, 16)]
        elif kind == _CONDITION and integer(data, 8) < len(self._changes):
            pattern, font, _ = self._changes[integer(data, 8)]
            sheet.conditions.append(Condition(self._conditioned, "", pattern, font.is_struck))
        elif kind == _TABLE:
            sheet.tables.append(
                DefinedTable(area(data), integer(data, 24) > 0, integer(data, 28) > 0)
            )
        elif kind == _MARGINS:
            place = 2
            for label in ("Header", "Footer") * 3:
                codes, place = string(data, place)
                sheet.margins += margins.from_codes(label, codes)
        elif kind == _FILTER:
            sheet.filters.append(Filter(area(data), {}))
        elif kind == _FILTER_COLUMN and sheet.filters:
            self._filtered_column = sheet.filters[-1].area.left + integer(data)
        elif kind in _CRITERIA and self._filtered_column is not None:
            criteria = sheet.filters[-1].criteria
            _extend(criteria.setdefault(self._filtered_column, Criterion()), kind, data)

    def _add_comments(self, package: Package, part: str, fonts: Sequence[Font]) -> None:
        authors: dict[int, str] = {}
        head = bytes(20)
        for kind, data in records(package, part):
            if kind == _AUTHOR:
                authors[len(authors)] = string(data)[0]
            elif kind == _COMMENT:
                head = data
            elif kind == _COMMENT_TEXT:
                text = written(rich_string(data, fonts), package.source)
                row, _, column, _ = area(head, 4)
                self.sheet.add_comment(row, column, Comment(authors.get(integer(head), ""), text))


def _add_prompt(sheet: Sheet, data: bytes) -> None:
    place, texts = 8 + 16 * integer(data, 4), []
    for _ in range(4):  # the title and text of an error, and then those of the prompt
        text, place = string(data, place)
        texts.append(text)
    row, _, column, _ = area(data, 8)
    sheet.add_prompt(row, column, texts[2], texts[3])


def _extend(criterion: Criterion, kind: int, data: bytes) -> None:
    if kind == _LISTED and integer(data):
        criterion.values.add("")
    elif kind == _VALUE:
        criterion.values.add(string(data)[0].strip().casefold())
    elif kind == _COMPARED:
        criterion.needs_all = not integer(data)
    elif kind == _COMPARISON and data[0] in (_NUMBER, _STRING) and data[1] in SIGNS:
        bound = string(data, 10)[0] if data[0] == _STRING else struct.unpack_from("<d", data, 2)[0]
        criterion.comparisons.append((SIGNS[data[1]], str(bound)))
