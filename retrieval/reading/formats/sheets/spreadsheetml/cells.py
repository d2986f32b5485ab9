"""A cell's value, style and formula. Its rich text is written in HTML's tags."""

import re
from collections.abc import Iterator
from datetime import datetime

from retrieval.reading.formats.number_formats.codes import GENERAL
from retrieval.reading.formats.number_formats.moments import days_of
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.formats.sheets import totals
from retrieval.reading.formats.sheets.areas import Area, area_of, letters_of
from retrieval.reading.formats.sheets.styles import PLAIN, Font, Style, Text, font, shown, written
from retrieval.reading.formats.sheets.xlsx.text import count_unknown
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source
from retrieval.tables.cells import Cell

_MOMENT = "yyyy-mm-dd h:mm:ss"
_NAMED_FORMATS = {
    "General Number": GENERAL,
    "Fixed": "0.00",
    "Standard": "#,##0.00",
    "Currency": "#,##0.00",  # in the currency of whichever computer opens it
    "Euro Currency": '"€"#,##0.00',
    "Percent": "0.00%",
    "Scientific": "0.00E+00",
    "General Date": "yyyy-mm-dd h:mm",
    "Long Time": "h:mm:ss",
    **dict.fromkeys(["Medium Time", "Short Time"], "h:mm"),
    **dict.fromkeys(["Long Date", "Medium Date", "Short Date"], "yyyy-mm-dd"),
    **{
        name: '"{0}";"{0}";"{1}"'.format(*name.split("/"))
        for name in ("Yes/No", "True/False", "On/Off")
    },
}
_SCRIPTS = {"Superscript": 1, "Sup": 1, "Subscript": 2, "Sub": 2}
_REFERENCE = re.compile(r"\bR(\[-?\d+]|\d*)C(\[-?\d+]|\d*)(?![\w(])")


class CellReader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.from_1904 = False
        self._styles = {"Default": Style()}

    def add_style(self, element: Element) -> None:
        pattern, own, _ = self._style(setting(element, "Parent"))
        if (number := element.find("{*}NumberFormat")) is not None:
            pattern = setting(number, "Format") or GENERAL
        if (face := element.find("{*}Font")) is not None:
            script = _SCRIPTS.get(setting(face, "VerticalAlign"), 0)
            own = font(setting(face, "FontName"), script, setting(face, "StrikeThrough") == "1")
        self._styles[setting(element, "ID")] = Style(_NAMED_FORMATS.get(pattern, pattern), own)

    def read(self, cell: Element, style_name: str, row: int, column: int) -> str | Cell:
        style, formula = self._style(style_name), _typed(setting(cell, "Formula"), row, column)
        value: Text | float | bool | None = None
        for child in cell:
            if name_of(child) == "Data":
                value = self._value(child, style.font)
                is_moment = setting(child, "Type") == "DateTime" and isinstance(value, float)
                if is_moment and style.pattern == GENERAL:
                    style = style._replace(pattern=_MOMENT)
            elif name_of(child) not in ("Comment", "PhoneticText"):
                count_unknown(child, self.source)
        if value is None and formula:
            self.source.omit(Omitted.FORMULA)
        is_total = totals.is_total(formula, row, column)
        return shown(
            formula if value is None else value, style, self.source, self.from_1904, is_total
        )

    def text(self, comment: Element) -> str:
        runs: Text = [run for data in comment.iterfind("{*}Data") for run in _runs(data, PLAIN)]
        return written(runs, self.source)

    def _style(self, name: str) -> Style:
        return self._styles.get(name) or self._styles["Default"]

    def _value(self, data: Element, own: Font) -> Text | float | bool:
        stored: str = data.text or ""
        try:
            match setting(data, "Type"):
                case "Number":
                    return float(stored)
                case "Boolean":
                    return stored.strip() == "1"
                case "DateTime":
                    moment = datetime.fromisoformat(stored.strip())
                    # A time alone is written as one on the eve of 1900.
                    days = days_of(moment, self.from_1904)
                    return days % 1 if moment.year == 1899 else days
        except ValueError:  # text that its writer did not mark as such
            return stored
        return list(_runs(data, own)) if len(data) else stored


def setting(element: Element, name: str) -> str:
    """Some programs leave out the namespace of attributes."""
    return attribute(element, name) or element.get(name) or ""


def area_at(reference: str) -> Area:
    """Of R1C1:R9C3."""
    return area_of(_typed(reference, 0, 0))


def _typed(formula: str, row: int, column: int) -> str:
    """In B9, R[-7]C is B2, and R2C1 is A$2."""

    def place(stored: str, own: int) -> int:
        return int(stored) - 1 if stored.isdigit() else max(own + int(stored[1:-1] or 0), 0)

    def address(found: re.Match[str]) -> str:
        fixed = "$" * found[1].isdigit()
        return f"{letters_of(place(found[2], column))}{fixed}{place(found[1], row) + 1}"

    return _REFERENCE.sub(address, formula.removeprefix("of:"))


def _runs(element: Element, own: Font) -> Iterator[tuple[str, Font | None]]:
    name = name_of(element)
    face = setting(element, "Face") or own.symbols
    own = font(face, _SCRIPTS.get(name, own.script), own.is_struck or name == "S")
    yield element.text or "", own
    for child in element:
        yield from _runs(child, own)
        yield child.tail or "", own
