"""Excel workbooks, a row at a time. openpyxl's reader would hold all of their text in memory."""

import tempfile
from collections.abc import Iterator

from retrieval.reading.formats.package import Package, attribute, is_on
from retrieval.reading.formats.sheets import floating, grid
from retrieval.reading.formats.sheets.plotted import without_hidden_cells
from retrieval.reading.formats.sheets.sheet import Sheet
from retrieval.reading.formats.sheets.styles import Styles
from retrieval.reading.formats.sheets.workbook import SharedStrings, Span, Tab, read_sheets
from retrieval.reading.formats.sheets.xlsx.layout import layout_of
from retrieval.reading.formats.sheets.xlsx.rows import Rows
from retrieval.reading.formats.sheets.xlsx.text import changes_of, styles_of, text_of
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Part

_NEVER_CALCULATED = {"calcId": "124519", "fullCalcOnLoad": "1"}
"""So XlsxWriter marks its files, in which it stores 0 for each result that it is not told."""


def read(package: Package, main: str) -> Iterator[Part]:
    root, source = package.tree(main), package.source
    tabs = [
        Tab(
            tab.get("name", ""),
            attribute(tab, "id") or "",
            tab.get("state", "visible") != "visible",
        )
        for tab in root.iterfind("{*}sheets/{*}sheet")
    ]
    styles = Styles(source, styles_of(package, main), is_on(root.find("{*}workbookPr"), "date1904"))
    for part in package.linked(main, "externalLink"):
        # What other workbooks held when the formulas that refer to them were last worked out.
        copied = (row.getparent().get("sheetId") for row in package.stream(part, "row"))
        for _ in set(copied):
            source.omit(Omitted.HIDDEN_COPY)
    changes = changes_of(package, main)
    has_false_zeros = any(dict(each.items()) == _NEVER_CALCULATED for each in root)
    texts = (
        text_of(item, source)
        for part in package.linked(main, "sharedStrings")
        for item in package.stream(part, "si", span=(0, 0))
    )

    links = package.links(main)
    names = {links[tab.link].part: tab.name for tab in tabs if tab.link in links}
    sheets: dict[str, Sheet] = {}
    package.as_plotted = lambda chart: without_hidden_cells(chart, sheets)

    def read_sheet(part: str, span: Span) -> Iterator[Part]:
        sheet = layout_of(package, part, changes)
        # Not the sheet itself, whose comments and merged cells need not be kept.
        sheets[names[part]] = Sheet(sheet.hidden_columns, hidden_rows=sheet.hidden_rows)
        shapes = floating.read(package, part, sheet)
        rows = Rows(sheet, styles, strings, has_false_zeros)
        return grid.read(source, sheet, rows.read(package.stream(part, "row", span=span)), shapes)

    with tempfile.TemporaryFile() as file:
        strings = SharedStrings(texts, file)
        yield from read_sheets(package, main, tabs, read_sheet)
