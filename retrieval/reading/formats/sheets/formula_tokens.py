"""The compiled formulas of .xls and .xlsb, which differ in the widths of their fields."""

import struct
from dataclasses import dataclass

from retrieval.reading.formats.sheets.areas import Area
from retrieval.reading.formats.sheets.totals import Formula, Reference

_OPERATORS = {0x03: "+", 0x04: "-", 0x05: "*", 0x06: "/", 0x07: "^", 0x08: "&", 0x13: "-"}
_FUNCTIONS = {
    **dict(zip([0, 4, 5, 6, 7, 12], "COUNT SUM AVERAGE MIN MAX STDEV".split(), strict=True)),
    169: "COUNTA",
    193: "STDEVP",
    227: "MEDIAN",
    228: "SUMPRODUCT",
    344: "SUBTOTAL",
    345: "SUMIF",
    346: "COUNTIF",
    361: "AVERAGEA",
    481: "COUNTIFS",
    482: "SUMIFS",
    483: "AVERAGEIF",
    484: "AVERAGEIFS",
}
_STRING, _ATTRIBUTE, _CALL, _NAME = 0x17, 0x19, 0x22, 0x23
_CELL, _RANGE, _RELATIVE_CELL, _RELATIVE_RANGE = 0x24, 0x25, 0x2C, 0x2D
_RELATIVE_ROW, _RELATIVE_COLUMN = 0x8000, 0x4000


@dataclass(frozen=True)
class Dialect:
    row: str
    """The `struct` code of a row's number."""
    rows: int
    columns: int
    sizes: dict[int, int]
    """Of what follows each token."""

    def is_total(self, tokens: bytes, row: int, column: int) -> bool:
        formula, place = Formula(), 0
        while place < len(tokens):
            # From 0x20 on, two bits give the class of the result.
            token = tokens[place] if tokens[place] < 0x20 else tokens[place] & 0x1F | 0x20
            if token not in self.sizes:
                return False
            data = tokens[place + 1 : place + 1 + self.sizes[token]]
            if len(data) < self.sizes[token]:
                return False
            if token in _OPERATORS:
                formula.operators.add(_OPERATORS[token])
            elif token in (_CELL, _RANGE, _RELATIVE_CELL, _RELATIVE_RANGE):
                origin = (row, column) if token >= _RELATIVE_CELL else (0, 0)
                formula.references.append(self._reference(data, *origin))
            elif function := _function(token, data):
                formula.functions.add(function)
            place += 1 + len(data) + self._extra(token, data)
        return formula.is_total(row, column)

    def _reference(self, data: bytes, row: int, column: int) -> Reference:
        count = len(data) // struct.calcsize(f"<{self.row}H")
        fields = struct.unpack(f"<{count}{self.row}{count}H", data)
        corners = list(zip(fields[:count], fields[count:], strict=True))
        rows = [(r + row * bool(c & _RELATIVE_ROW)) % self.rows for r, c in corners]
        columns = [(c + column * bool(c & _RELATIVE_COLUMN)) % self.columns for _, c in corners]
        area = Area(min(rows), max(rows), min(columns), max(columns))
        return Reference(area, count > 1, not fields[count] & _RELATIVE_ROW)

    def _extra(self, token: int, data: bytes) -> int:
        if token == _STRING:
            return data[0] << (data[1] & 1) if self is XLS else 2 * int.from_bytes(data, "little")
        has_jumps = token == _ATTRIBUTE and data[0] & 0x04
        return 2 * int.from_bytes(data[1:], "little") + 2 if has_jumps else 0


def _function(token: int, data: bytes) -> str | None:
    if token == _ATTRIBUTE:
        return "SUM" if data[0] & 0x10 else None
    return _FUNCTIONS.get(int.from_bytes(data[1:], "little")) if token == _CALL else None


def _sizes(cell: int, array: int) -> dict[int, int]:
    return {
        **dict.fromkeys(range(0x03, 0x17), 0),
        **dict.fromkeys([0x1C, 0x1D], 1),
        **dict.fromkeys([_STRING, 0x1E, 0x21, 0x29], 2),
        **dict.fromkeys([_ATTRIBUTE, _CALL], 3),
        **dict.fromkeys([0x26, 0x27, 0x28, 0x39], 6),
        **dict.fromkeys([_CELL, 0x2A, _RELATIVE_CELL], cell),
        **dict.fromkeys([_RANGE, 0x2B, _RELATIVE_RANGE], 2 * cell),
        **dict.fromkeys([0x3A, 0x3C], 2 + cell),
        **dict.fromkeys([0x3B, 0x3D], 2 + 2 * cell),
        _NAME: 4,
        0x1F: 8,
        0x20: array,
    }


XLS = Dialect("H", 1 << 16, 1 << 8, _sizes(cell=4, array=7))
XLSB = Dialect("I", 1 << 20, 1 << 14, _sizes(cell=6, array=14))
