"""A cell's value, which is stored beside the text that it last showed."""

import re
from datetime import datetime

from retrieval.reading.formats.nesting import flattened
from retrieval.reading.formats.number_formats.codes import GENERAL
from retrieval.reading.formats.number_formats.moments import days_of
from retrieval.reading.formats.opendocument.content import Content
from retrieval.reading.formats.opendocument.document import Document
from retrieval.reading.formats.opendocument.styles import Look
from retrieval.reading.formats.package import Element, name_of
from retrieval.reading.formats.sheets import totals
from retrieval.reading.formats.sheets.ods import data_styles
from retrieval.reading.formats.sheets.styles import PLAIN, Style, font, shown
from retrieval.reading.marks import Script
from retrieval.reading.omissions import Omitted
from retrieval.tables.cells import Cell

OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

_ORDINARY = Look()
_SCRIPTS = {None: 0, Script.RAISED: 1, Script.LOWERED: 2}
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_REFERENCE = re.compile(r"\[(\.?)([^\[\]]*)\]")
_TRUTHS = ("TRUE", "FALSE")
_UNSTYLED = {"percentage": GENERAL + "%", "time": "[hh]:mm:ss", "date": "yyyy-mm-dd"}


class CellReader:
    def __init__(self, document: Document, content: Content) -> None:
        self._source = document.source
        self._styles = document.styles
        self._content = content
        self._known: dict[str | None, tuple[Style, Look]] = {}

    def read(self, element: Element, style_name: str | None, row: int, column: int) -> str | Cell:
        style, look = self._known.get(style_name) or self._learn(style_name)
        kind = element.get(OFFICE + "value-type")
        formula = element.get(TABLE + "formula", "")
        formula = formula and _REFERENCE.sub(_as_excel_writes_it, formula.partition("=")[2])
        is_total = bool(formula) and totals.is_total(formula, row, column)
        value = _value(element, kind)
        if value == 0 and (element.findtext("{*}p") or "").startswith("#"):  # Excel's #DIV/0!
            value = None
        if value is not None and element.findtext("{*}p") in _TRUTHS:  # stored as 0 or 1
            value = bool(value)
        if value is not None:
            pattern = style.pattern or _unstyled(element, kind, value)
            return shown(value, style._replace(pattern=pattern), self._source, False, is_total)
        text = self._text(element, look) or element.get(OFFICE + "string-value", "")
        if formula and not (text or kind or len(element)):
            self._source.omit(Omitted.FORMULA)
            text = f"={formula}"
        return shown(text, Style(style.pattern or GENERAL), self._source, False, is_total)

    def _text(self, cell: Element, look: Look) -> str:
        if (
            len(cell) == 1
            and look is _ORDINARY
            and not len(only := cell[0])
            and name_of(only) == "p"
        ):
            return str(only.text or "")
        return flattened(part for child in cell for part in self._content.read(child, look))

    def _learn(self, name: str | None) -> tuple[Style, Look]:
        look = self._styles.look("table-cell", name, _ORDINARY)
        own = font(look.font, _SCRIPTS[look.script], look.is_struck)
        data = self._styles.settings("table-cell", name).get("data-style-name")
        style = Style(data_styles.pattern(self._styles, data), own)
        self._known[name] = style, _ORDINARY if own == PLAIN else look
        return self._known[name]


def _value(cell: Element, kind: str | None) -> float | bool | None:
    """None for text."""
    try:
        match kind:
            case "float" | "percentage" | "currency":
                return float(cell.get(OFFICE + "value", ""))
            case "boolean":
                return cell.get(OFFICE + "boolean-value") in ("true", "1")
            case "date":
                return days_of(datetime.fromisoformat(cell.get(OFFICE + "date-value", "")), False)
            case "time" if found := _DURATION.fullmatch(cell.get(OFFICE + "time-value", "")):
                days, hours, minutes, seconds = (float(each or 0) for each in found.groups()[1:])
                length = days + ((hours * 60 + minutes) * 60 + seconds) / 86_400
                return -length if found[1] else length
    except ValueError:  # the text that it showed is read in its place
        return None
    return None


def _unstyled(cell: Element, kind: str | None, value: float) -> str:
    if kind == "currency":
        return f'{GENERAL}" {cell.get(OFFICE + "currency", "")}"'
    return _UNSTYLED.get(kind or "", GENERAL) + " hh:mm:ss" * (kind == "date" and value % 1 > 0)


def _as_excel_writes_it(reference: re.Match[str]) -> str:
    """[.B2:.B9] is B2:B9, and [$Costs.B2] is 'Costs'!B2."""
    if reference[1]:
        return reference[2].replace(".", "")
    sheet, _, cells = reference[2].replace(":.", ":").rpartition(".")
    return "'" + sheet.replace("'", "").lstrip("$") + "'!" + cells
