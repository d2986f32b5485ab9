"""Stores rows as a reader would give them, and reads them back."""

from dataclasses import dataclass
from pathlib import Path

from retrieval.reading import as_text
from retrieval.reading.outline import outline
from retrieval.reading.parts import Row
from retrieval.tables import store
from retrieval.tables.cells import Cell, Merged, text_of


@dataclass
class Stored:
    path: Path
    text: str

    @property
    def tables(self):
        return store.catalogue(self.path) if self.path.exists() else []

    @property
    def table(self):
        (table,) = self.tables
        return table

    @property
    def names(self):
        return [[column.name for column in table.columns] for table in self.tables]

    def select(self, field, where="true"):
        with store.opened(self.path, self.table) as connection:
            found = connection.execute(f"SELECT {field} FROM t WHERE {where} ORDER BY row")
            return [value for (value,) in found.fetchall()]


def stored(folder, *rows, decimal_mark=""):
    """A row is a part, a list of cells, or a line with bars, in which ^ and < are merged cells."""
    parts, above = [], []
    for row in rows:
        if not isinstance(row, str | list):
            parts.append(row)
            continue
        cells = []
        for at, cell in enumerate(row.split("|") if isinstance(row, str) else row):
            if cell == "^":
                cells.append(Cell(text_of(above[at]), merged=Merged.ABOVE))
            elif cell == "<":
                cells.append(Cell(text_of(cells[-1]), merged=Merged.LEFT))
            else:
                cells.append(cell)
        parts.append(Row(cells, decimal_mark=decimal_mark))
        above = cells
    path = folder / "tables.zip"
    path.unlink(missing_ok=True)
    return Stored(path, "".join(as_text(outline(parts, path))).strip())
