"""Whether a formula works its cell out from other rows of its column, and so is not one of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from retrieval.reading.formats.sheets.areas import Area, area_of, letters_of
from retrieval.reading.formats.sheets.sheet import DefinedTable

_SUMS = {"SUM", "SUMIF", "SUMIFS", "SUMPRODUCT", "AVERAGE", "AVERAGEA", "AVERAGEIF", "AVERAGEIFS"}
_AGGREGATES = _SUMS | set(
    "SUBTOTAL AGGREGATE MIN MAX MEDIAN COUNT COUNTA COUNTIF COUNTIFS STDEV STDEVP STDEV.S "
    "STDEV.P".split()
)
_CELL = r"\$?[A-Z]{1,3}\$?\d+"
_TOKEN = re.compile(
    rf"""
    "[^"]*"
    | (?:'[^']*'|[\w.]+)!(?:{_CELL}(?::{_CELL})?)?
    | (?P<function>[\w.]+)\(
    | (?P<table>[\w.]*)\[(?P<column>[^\[\]]*)\]
    | (?P<area>{_CELL}(?::{_CELL})?)\b
    | [\w.]+
    | (?P<operator>[-+*/^&])
    """,
    re.VERBOSE,
)


class Reference(NamedTuple):
    area: Area
    is_range: bool
    is_fixed: bool
    """Its row stays when the formula is copied."""


@dataclass
class Formula:
    """What it is made of, which says enough without its structure."""

    functions: set[str] = field(default_factory=set)
    operators: set[str] = field(default_factory=set)
    references: list[Reference] = field(default_factory=list)
    """Those within its sheet."""

    def is_total(self, row: int, column: int) -> bool:
        own = [
            each
            for each in self.references
            if each.area.left <= column <= each.area.right
            and not each.area.top <= row <= each.area.bottom
        ]
        aggregates = self.functions & _AGGREGATES
        if len(own) == 1 and "+" in self.operators and not aggregates & _SUMS:
            return False  # a counter, such as A2+1 or MAX(A$1:A4)+1
        if aggregates and any(each.area.top < each.area.bottom for each in own):
            return True
        if any(each.area.top == each.area.bottom == row for each in self.references):
            return False  # a running balance, which takes an amount from its own row
        if len({each.area.top for each in own}) < 2:
            return bool(aggregates and own) and (own[0].is_range or not self.operators)
        if len(own) == 2 and own[0].is_fixed != own[1].is_fixed:
            return False  # a series with a fixed step, such as A3+A$1
        return bool(aggregates) or (bool(self.operators) and self.operators <= {"+", "-"})


def is_total(text: str, row: int, column: int, tables: Sequence[DefinedTable] = ()) -> bool:
    """Of a formula as it is typed."""
    if not (letters_of(column) in text or ":" in text or "[" in text):
        return False
    formula = Formula()
    for found in _TOKEN.finditer(text):
        if found["function"]:
            formula.functions.add(found["function"].upper().removeprefix("_XLFN."))
        elif found["operator"]:
            formula.operators.add(found[0])
        elif found["area"]:
            is_fixed = bool(re.search(r"\$\d", found[0]))
            formula.references.append(Reference(area_of(found[0]), ":" in found[0], is_fixed))
        elif found["column"]:
            formula.references += [
                Reference(table.area._replace(left=place, right=place), True, True)
                for table in tables
                if table.name == found["table"] and found["column"] in table.columns
                for place in [table.area.left + table.columns.index(found["column"])]
            ]
    return formula.is_total(row, column)
