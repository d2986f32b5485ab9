"""OpenDocument spreadsheets, a row at a time."""

import re
from collections.abc import Iterator
from copy import deepcopy

from retrieval.reading.formats.nesting import flattened
from retrieval.reading.formats.opendocument.content import Content
from retrieval.reading.formats.opendocument.document import CONTENT, Document
from retrieval.reading.formats.opendocument.prose import is_drawn
from retrieval.reading.formats.package import Element, attribute, name_of
from retrieval.reading.formats.sheets import grid, margins
from retrieval.reading.formats.sheets.areas import COLUMNS, ROWS, Area, area_of
from retrieval.reading.formats.sheets.conditions import Condition
from retrieval.reading.formats.sheets.ods.cells import TABLE, CellReader
from retrieval.reading.formats.sheets.ods.conditions import conditions_of
from retrieval.reading.formats.sheets.sheet import Cells, Comment, DefinedTable, Sheet, StoredRow
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Part
from retrieval.tables.cells import text_of

_GROUPS = set(
    "table-rows table-row-group table-header-rows table-columns table-column-group "
    "table-header-columns".split()
)
_RANGE = re.compile(r"\$?'?(.{1,255}?)'?\.([$A-Z]+\d+):.*\.([$A-Z]+\d+)")
_FIELDS = {
    **dict.fromkeys(["page-number", "page-count"], margins.NUMBER),
    **dict.fromkeys(["sheet-name", "title", "file-name", "date", "time"], ""),
}

_Prompts = dict[str, tuple[str | None, str]]
"""The title and text of each, by the name of its validation."""


def read(document: Document) -> Iterator[Part]:
    content = Content(document)
    cells = CellReader(document, content)
    tables, conditions = _after_the_rows(document)
    prompts: _Prompts = {}
    for child in document.children(document.body):
        if name_of(child) == "content-validations":
            prompts = _prompts(child, content)
        if name_of(child) != "table":
            yield from content.read(child)
            continue
        settings = document.styles.settings("table", attribute(child, "style-name"))
        if settings.get("table-properties/display") == "false":
            document.source.omit(Omitted.HIDDEN_SHEET)
            continue
        name = attribute(child, "name") or ""
        sheet = Sheet(tables=tables.get(name, []), conditions=conditions.get(name, []))
        sheet.margins += _margins(document, settings.get("master-page-name"))
        is_locked = attribute(child, "protected") == "true"
        table = _Table(document, content, cells, sheet, prompts, is_locked)
        parts = grid.read(document.source, sheet, table.rows(child), table.shapes)
        yield from grid.titled(name, parts)


class _Table:
    def __init__(
        self,
        document: Document,
        content: Content,
        cells: CellReader,
        sheet: Sheet,
        prompts: _Prompts,
        is_locked: bool,
    ) -> None:
        self.shapes: list[Part] = []
        self._document = document
        self._content = content
        self._reader = cells
        self._sheet = sheet
        self._prompts = prompts
        self._prompted: set[str] = set()
        self._is_locked = is_locked
        self._column_styles: list[str | None] = []
        self._place = 0
        self._repeated = 0

    def rows(self, holder: Element) -> Iterator[StoredRow]:
        for child in self._document.children(holder):
            if (name := name_of(child)) == "table-row":
                yield from self._row(child)
            elif name in _GROUPS:
                yield from self.rows(child)
            elif name == "table-column":
                self._add_column(child)
            else:
                self.shapes += self._content.read(child)

    def _add_column(self, column: Element) -> None:
        first = len(self._column_styles)
        count = min(int(column.get(TABLE + "number-columns-repeated", 1)), COLUMNS - first)
        self._column_styles += [column.get(TABLE + "default-cell-style-name")] * count
        if column.get(TABLE + "visibility") == "collapse":
            self._sheet.hide_columns(first, first + count - 1)

    def _row(self, row: Element) -> Iterator[StoredRow]:
        repeats = max(1, min(int(row.get(TABLE + "number-rows-repeated", 1)), ROWS))
        is_hidden = row.get(TABLE + "visibility") == "collapse"  # not "filter"
        cells = self._cells(row, is_hidden)
        start, self._place = self._place, self._place + repeats
        if not cells:
            yield StoredRow(start, cells, is_hidden, repeats)
            return
        if repeats > 1:
            self._repeat(repeats, sum(len(text_of(cell)) for cell in cells.values()) + max(cells))
        for place in range(start, self._place):
            yield StoredRow(place, dict(cells), is_hidden)

    def _cells(self, row: Element, is_hidden: bool) -> Cells:
        cells: Cells = {}
        column, row_style = 0, row.get(TABLE + "default-cell-style-name")
        for element in row:
            if column >= COLUMNS or not name_of(element):
                continue
            repeats = max(1, int(element.get(TABLE + "number-columns-repeated", 1)))
            if self._prompts:
                self._add_prompt(element.get(TABLE + "content-validation-name"), column)
            if len(element):
                self._take_floating(element, column, is_hidden)
            style = element.get(TABLE + "style-name") or row_style or self._column_style(column)
            if cell := self._reader.read(element, style, self._place, column):
                if self._is_locked and self._hides_when_locked(style):
                    self._document.source.omit(Omitted.HIDDEN_CELL)
                elif repeats == 1:
                    cells[column] = cell
                else:
                    cells |= self._alike(element, range(column, min(column + repeats, COLUMNS)))
                self._merge(element, column)
            column += repeats
        return cells

    def _add_prompt(self, name: str, column: int) -> None:
        """At the first cell that has it."""
        if name in self._prompts and name not in self._prompted:
            self._prompted.add(name)
            self._sheet.add_prompt(self._place, column, *self._prompts[name])

    def _alike(self, element: Element, columns: range) -> Cells:
        """They have one value, and each the format of its column unless they name their own."""
        own = element.get(TABLE + "style-name")
        own = own or element.getparent().get(TABLE + "default-cell-style-name")
        styles = {column: own or self._column_style(column) for column in columns}
        read = {
            style: self._reader.read(element, style, self._place, columns.start)
            for style in set(styles.values())
        }
        self._repeat(len(columns), max(len(text_of(cell)) for cell in read.values()))
        return {column: read[style] for column, style in styles.items() if read[style]}

    def _repeat(self, times: int, characters: int) -> None:
        self._repeated += times * (characters + grid.PLACE_COST)
        self._document.source.limits.check_unpacked(self._repeated)

    def _column_style(self, column: int) -> str | None:
        return self._column_styles[column] if column < len(self._column_styles) else None

    def _hides_when_locked(self, style: str | None) -> bool:
        settings = self._document.styles.settings("table-cell", style)
        return settings.get("table-cell-properties/cell-protect") == "hidden-and-protected"

    def _merge(self, cell: Element, column: int) -> None:
        height = int(cell.get(TABLE + "number-rows-spanned", 1))
        width = int(cell.get(TABLE + "number-columns-spanned", 1))
        if max(height, width) > 1:
            self._sheet.merge(
                Area(self._place, self._place + height - 1, column, column + width - 1)
            )

    def _take_floating(self, cell: Element, column: int, is_hidden: bool) -> None:
        """Takes its comment and the shapes that are anchored to it out of the cell."""
        for child in list(cell):
            if (name := name_of(child)) == "annotation":
                comment = Comment(child.findtext("{*}creator") or "", self._content.text(child))
                self._sheet.add_comment(self._place, column, comment)
            elif not (name and name != "p" and is_drawn(child)):
                continue
            elif is_hidden or column in self._sheet.hidden_columns:
                self._document.source.omit(Omitted.HIDDEN_TEXT)
            elif name == "control" and (text := flattened(self._content.read(child))):
                self._sheet.add_tick_box(self._place, column, text)
            else:
                self.shapes += self._content.read(child)
            cell.remove(child)


def _prompts(validations: Element, content: Content) -> _Prompts:
    return {
        attribute(validation, "name") or "": (attribute(prompt, "title"), content.text(prompt))
        for validation in validations
        for prompt in validation.iterfind("{*}help-message")
        if attribute(prompt, "display") == "true"
    }


def _after_the_rows(
    document: Document,
) -> tuple[dict[str, list[DefinedTable]], dict[str, list[Condition]]]:
    """Defined tables and conditional formats, by their sheets."""
    conditions: dict[str, list[Condition]] = {}
    tables: dict[str, list[DefinedTable]] = {}
    names = ("table-row", "database-range", "conditional-format")
    for element in document.package.stream(CONTENT, *names, span=(0, 0)):
        if name_of(element) == "conditional-format":
            sheet = attribute(next(element.iterancestors("{*}table"), None), "name") or ""
            conditions.setdefault(sheet, []).extend(conditions_of(element, document.styles))
        found = _RANGE.fullmatch(element.get(TABLE + "target-range-address", ""))
        # LibreOffice makes one without a name for each filter or sorting.
        if found and not element.get(TABLE + "name", "__").startswith("__"):
            table = DefinedTable(
                area_of(f"{found[2]}:{found[3]}"),
                has_header=attribute(element, "contains-header") != "false",
                has_totals=attribute(element, "contains-footer") == "true",
            )
            tables.setdefault(found[1].replace("''", "'"), []).append(table)
    return tables, conditions


def _margins(document: Document, master: str | None) -> list[str]:
    content = Content(document, document.master_styles)
    found = []
    for page in document.masters:
        for margin in deepcopy(page) if attribute(page, "name") == master else ():
            label = name_of(margin).partition("-")[0].capitalize()
            if label not in ("Header", "Footer") or attribute(margin, "display") == "false":
                continue
            for field in margin.iter(*(f"{{*}}{name}" for name in _FIELDS)):
                field.text = _FIELDS[name_of(field)]
            regions = [each for each in margin if name_of(each).startswith("region")] or [margin]
            found += margins.from_sections(label, map(content.text, regions))
    return found
