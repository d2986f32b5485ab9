"""What xlrd does not tell of a sheet: its totals, filters, tables, shapes and printed margins."""

import struct

from xlrd.sheet import unpack_RK

from retrieval.reading.formats.ole.records import integer
from retrieval.reading.formats.ole.xls.charts import CACHED, Chart
from retrieval.reading.formats.ole.xls.conditions import condition_of
from retrieval.reading.formats.ole.xls.floating import Floating
from retrieval.reading.formats.ole.xls.records import (
    CONDITION,
    CONDITIONS,
    NOTE,
    characters,
    records,
    short,
)
from retrieval.reading.formats.sheets import formula_tokens, margins
from retrieval.reading.formats.sheets.areas import Area
from retrieval.reading.formats.sheets.filters import SIGNS, Criterion, Filter
from retrieval.reading.formats.sheets.sheet import Comment, DefinedTable, Sheet
from retrieval.reading.parts import Source

_FORMULA, _SHARED_FORMULA = 0x06, 0x4BC
_CHART_RECORDS = range(0x1000, 0x1100)
_IS_FILTERED, _CRITERION, _MORE_MARGINS = 0x9B, 0x9E, 0x89C
_MARGINS = {0x14: "Header", 0x15: "Footer"}
_CALCULATE_ON_LOAD = 0x02
_SAME_NOTE = 0xFFFF
_TABLES = (0x872, 0x878)
_VIEW_START, _VIEW_END = 0x1AA, 0x1AB
_VALIDATION, _SHOWS_PROMPT = 0x1BE, 1 << 18
_SHORT_NUMBER, _NUMBER, _STRING = 2, 4, 6


class Layout:
    def __init__(self, source: Source, floating: Floating, encoding: str | None) -> None:
        """`encoding` is given for a file from before Excel 97."""
        self.sheet = Sheet()
        self.totals: set[tuple[int, int]] = set()
        self.chart: Chart | None = None
        """Of a sheet that is a chart."""
        self._source = source
        self._floating = floating
        self._encoding = encoding
        self._notes: list[bytes] = []
        self._formula = self._conditioned = b""
        self._shared: dict[bytes, bytes] = {}
        self._criteria: dict[int, Criterion] = {}
        self._is_filtered = False
        self._is_calculated = False
        self._zeros: set[tuple[int, int]] = set()

    @property
    def without_results(self) -> set[tuple[int, int]]:
        """A program that is not a spreadsheet stores 0 for every formula, and asks for better."""
        return set() if self._is_calculated else self._zeros

    def read(self, stream: bytes, start: int, filtered: Area | None) -> None:
        in_view = False  # a saved view has filters and margins of its own
        for count, (kind, data, depth) in enumerate(records(stream, start)):
            if count % 100_000 == 0:
                self._source.report(0)
            if kind in _CHART_RECORDS or (kind in CACHED and (depth > 1 or self.chart)):
                owner = self._floating.objects[-1] if depth > 1 and self._floating.objects else self
                owner.chart = owner.chart or Chart(self._encoding)
                owner.chart.add(kind, data)
            elif kind in (_VIEW_START, _VIEW_END):
                in_view = kind == _VIEW_START
            elif kind == _VALIDATION and integer(data) & _SHOWS_PROMPT:
                self._add_prompt(data)
            elif depth == 1 and not in_view:
                self._floating.add(kind, data)
                self._add(kind, data)
        self._floating.finish(self.sheet)
        self._add_filters(filtered)
        self._add_comments()

    def _add_comments(self) -> None:
        texts = self._floating.comments()
        row = column = 0
        for note in self._notes:
            if short(note) != _SAME_NOTE or not self._encoding:
                row, column = short(note), short(note, 2)
            if self._encoding:
                comment = Comment("", characters(note, 6, short(note, 4), self._encoding))
            else:
                comment = Comment(
                    characters(note, 10, short(note, 8)), texts.get(short(note, 6), "")
                )
            self.sheet.add_comment(row, column, comment)

    def _add(self, kind: int, data: bytes) -> None:
        if kind in _MARGINS and data:
            start, length = (1, data[0]) if self._encoding else (2, short(data))
            codes = characters(data, start, length, self._encoding)
            self.sheet.margins += margins.from_codes(_MARGINS[kind], codes)
        elif kind == _FORMULA:
            self._formula = data
            self._is_calculated |= any(data[6:14]) or not short(data, 14) & _CALCULATE_ON_LOAD
            if not self._is_calculated:
                self._zeros.add((short(data), short(data, 2)))
            self._add_total()
        elif kind == _SHARED_FORMULA:  # it follows its first cell
            self._shared[self._formula[22:]] = data[10 : 10 + short(data, 8)]
            self._add_total()
        elif kind == CONDITIONS:
            self._conditioned = data
        elif kind == CONDITION:
            self.sheet.conditions.append(condition_of(self._conditioned, data))
        elif kind == NOTE:
            self._notes.append(data)
        elif kind == _IS_FILTERED:
            self._is_filtered = True
        elif kind == _CRITERION:
            self._criteria[short(data)] = Criterion() if self._encoding else _criterion(data)
        elif kind in _TABLES:
            area = Area(*struct.unpack_from("<4H", data, 4))
            self.sheet.tables.append(DefinedTable(area, short(data, 43) > 0, short(data, 47) > 0))
        elif kind == _MORE_MARGINS:
            self._add_more_margins(data)

    def _add_prompt(self, data: bytes) -> None:
        place, texts = 4, []
        for _ in range(4):  # the titles of the prompt and of an error, and then their texts
            length = short(data, place)
            texts.append(characters(data, place + 2, length).strip("\0"))
            place += 3 + (length << (short(data, place + 2) & 1))
        for _ in range(2):  # formulas
            place += 4 + short(data, place)
        if short(data, place):
            row, column = short(data, place + 2), short(data, place + 6)
            self.sheet.add_prompt(row, column, texts[0], texts[2])

    def _add_total(self) -> None:
        data = self._formula
        tokens = self._shared.get(data[22:]) or data[22 : 22 + short(data, 20)]
        place = (short(data), short(data, 2))
        is_number = short(data, 12) != 0xFFFF
        if is_number and not self._encoding and formula_tokens.XLS.is_total(tokens, *place):
            self.totals.add(place)

    def _add_more_margins(self, data: bytes) -> None:
        """Those of even pages and of the first."""
        place = 38
        for index, label in enumerate(("Header", "Footer") * 2):
            if length := short(data, 30 + 2 * index):
                self.sheet.margins += margins.from_codes(label, characters(data, place + 2, length))
                place += 3 + (length << (short(data, place + 2) & 1))

    def _add_filters(self, filtered: Area | None) -> None:
        unknown = {0: Criterion()}
        if filtered and self._criteria:
            criteria = {filtered.left + place: each for place, each in self._criteria.items()}
            self.sheet.filters.append(Filter(filtered, criteria))
        elif self._is_filtered:
            areas = [table.area for table in self.sheet.tables] or ([filtered] if filtered else [])
            self.sheet.filters += [Filter(area, unknown) for area in areas]


def _criterion(data: bytes) -> Criterion:
    flags, place = short(data, 2), 24
    criterion = Criterion(needs_all=not flags & 3)
    if flags & 0x10:  # the top ten
        return criterion
    for test in (data[4:14], data[14:24]):
        if test[0] == _STRING:
            bound = characters(data, place, test[6])
            place += 1 + (test[6] << (short(data, place) & 1))
        elif test[0] == _NUMBER:
            bound = str(struct.unpack("<d", test[2:])[0])
        elif test[0] == _SHORT_NUMBER:
            bound = str(unpack_RK(test[2:6]))
        elif test[0]:
            return Criterion()
        else:
            continue
        criterion.comparisons.append((SIGNS.get(test[1], "="), bound))
    return criterion
