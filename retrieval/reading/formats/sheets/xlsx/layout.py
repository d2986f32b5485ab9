"""All of a sheet but its rows. Most of it is stored after them, and needed before."""

import re
from collections.abc import Sequence
from typing import IO

from lxml import etree

from retrieval.reading.formats.package import Element, Package, is_on, name_of
from retrieval.reading.formats.sheets import margins
from retrieval.reading.formats.sheets.areas import COLUMNS, ROWS, Area, area_of
from retrieval.reading.formats.sheets.filters import Criterion, Filter
from retrieval.reading.formats.sheets.sheet import Comment, DefinedTable, Sheet
from retrieval.reading.formats.sheets.styles import Style, written
from retrieval.reading.formats.sheets.xlsx.conditions import SIGNS, conditions_of
from retrieval.reading.formats.sheets.xlsx.text import text_of, unescaped
from retrieval.reading.omissions import Omitted

_CHUNK = 1 << 20
_START = re.compile(rb"<((?:[\w.-]+:)?sheetData)\s*>")
_MARGIN = re.compile("(?:odd|even|first)(Header|Footer)")
# Their text is a rule or a position, and is not shown.
_NOT_SHOWN = set("f formula formula1 formula2 sqref col colOff row rowOff id".split())


def layout_of(package: Package, part: str, changes: Sequence[Style]) -> Sheet:
    with package.open(part) as file:
        root = _without_rows(file)
    sheet = Sheet(conditions=list(conditions_of(root, changes)))
    for element in root.iter("{*}*"):
        name = name_of(element)
        if name == "col" and element.get("min"):
            if is_on(element, "hidden") or float(element.get("width") or 1) == 0:
                first = int(element.get("min"))
                sheet.hide_columns(first - 1, int(element.get("max", first)) - 1)
        elif name == "mergeCell":
            sheet.merge(area_of(element.get("ref")))
        elif name == "dataValidation" and is_on(element, "showInputMessage"):
            _add_prompt(element, sheet)
        elif found := _MARGIN.fullmatch(name):
            sheet.margins += margins.from_codes(found[1], unescaped(element.text))
        elif name not in _NOT_SHOWN and (element.text or "").strip():
            package.source.omit(Omitted.UNKNOWN)
    _add_filters(package, part, root, sheet)
    _add_notes(package, part, sheet)
    return sheet


def _add_prompt(validation: Element, sheet: Sheet) -> None:
    places = (validation.get("sqref") or validation.findtext("{*}sqref", "")).split()
    title, text = (unescaped(validation.get(name)) for name in ("promptTitle", "prompt"))
    for row, _, column, _ in map(area_of, places[:1]):
        sheet.add_prompt(row, column, title, text)


def _without_rows(file: IO[bytes]) -> Element:
    """Passing over their bytes is fifty times as fast as parsing them."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    data = file.read(_CHUNK)
    while not (start := _START.search(data)) and (more := file.read(_CHUNK)):
        parser.feed(data[:-100])
        data = data[-100:] + more
    if start:
        parser.feed(data[: start.end()])
        closing = b"</" + start[1]
        while (end := data.find(closing)) < 0 and (more := file.read(_CHUNK)):
            data = data[-len(closing) :] + more
        data = data[end:]
    while data:
        parser.feed(data)
        data = file.read(_CHUNK)
    root = parser.close()
    etree.strip_elements(root, "{*}sheetData")  # in UTF-16 it was not found
    return root


def _add_filters(package: Package, part: str, root: Element, sheet: Sheet) -> None:
    tables = [package.tree(table) for table in package.linked(part, "table")]
    for table in tables:
        columns = (unescaped(each.get("name")) for each in table.iter("{*}tableColumn"))
        sheet.tables.append(
            DefinedTable(
                area_of(table.get("ref")),
                has_header=table.get("headerRowCount") != "0",
                has_totals=table.get("totalsRowCount", "0") != "0",
                name=table.get("displayName", ""),
                columns=tuple(columns),
            )
        )
    for element in (each for owner in (root, *tables) for each in owner.iterfind("{*}autoFilter")):
        area = area_of(element.get("ref", ""))
        criteria = {
            area.left + int(column.get("colId", 0)): _criterion(column)
            for column in element.iterfind("{*}filterColumn")
            if len(column)
        }
        sheet.filters.append(Filter(area, criteria))
    if is_on(root.find("{*}sheetPr"), "filterMode") and not sheet.filters:  # an advanced filter
        sheet.filters.append(Filter(Area(0, ROWS, 0, COLUMNS), {0: Criterion()}))


def _criterion(column: Element) -> Criterion:
    values = {each.get("val", "").strip().casefold() for each in column.iter("{*}filter")}
    if is_on(column.find("{*}filters"), "blank"):
        values.add("")
    comparisons = [
        (SIGNS.get(each.get("operator"), "="), each.get("val", ""))
        for each in column.iter("{*}customFilter")
    ]
    return Criterion(values, comparisons, is_on(column.find("{*}customFilters"), "and"))


def _add_notes(package: Package, part: str, sheet: Sheet) -> None:
    for root in map(package.tree, package.linked(part, "comments")):
        authors = dict(enumerate(author.text or "" for author in root.iter("{*}author")))
        for note in root.iter("{*}comment"):
            row, _, column, _ = area_of(note.get("ref"))
            author = authors.get(int(note.get("authorId", 0)), "")
            for text in note.iterfind("{*}text"):
                said = written(text_of(text, package.source), package.source)
                sheet.add_comment(row, column, Comment(author, said))
