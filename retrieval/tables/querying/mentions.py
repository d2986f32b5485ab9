"""The cells of a table that a message names."""

from itertools import product
from pathlib import Path

import regex

from retrieval.tables import store
from retrieval.tables.schema import Table
from retrieval.terms import UNSPACED

_MOST_COLUMNS = 40
_MOST_CELLS = 8
_LONGEST_MESSAGE = 600
_LONGEST_CODE = 3  # letters; "in" does not mean IN
_MOST_WORDS = 3
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\p{L}{3,}")
_LETTER = rf"[\w--[{UNSPACED}]]"


def find(path: Path, table: Table, message: str) -> list[tuple[int, str]]:
    """Each with its column, the longest first. One that is only part of another is left out."""
    texts = [i for i, column in enumerate(table.columns) if column.type == "text"][:_MOST_COLUMNS]
    if not texts:
        return []
    asked = message[-_LONGEST_MESSAGE:].lower()
    each = "SELECT DISTINCT {0}, t{0} FROM t WHERE length(t{0}) > 1 AND contains($1, lower(t{0}))"
    with store.opened(path, table) as database:
        found = database.execute(" UNION ALL ".join(map(each.format, texts)), [asked]).fetchall()
    cells: list[tuple[int, str]] = []
    for index, text in sorted(found, key=lambda cell: (-len(cell[1]), cell)):
        word = text.lower()
        is_part = any(word != longer.lower() and word in longer.lower() for _, longer in cells)
        whole = f"(?V1)(?<!{_LETTER}){regex.escape(word)}(?!{_LETTER})"
        is_meant = len(text) > _LONGEST_CODE or not text.isupper() or text in message
        if is_meant and not is_part and regex.search(whole, asked):
            cells.append((index, text))
    return cells[:_MOST_CELLS]


def find_within(path: Path, table: Table, message: str) -> list[tuple[int, str]]:
    """Capitalised words of the message that are a word of some cells, as Ford is of "ford pinto".

    A last letter may be an ending, as in "Fords".
    """
    varied = [
        i
        for i, column in enumerate(table.columns)
        if column.has_more_values and column.type == "text"
    ]
    headers = " ".join(column.name for column in table.columns).lower()
    words = [word.lower() for word in _NAME.findall(message[-_LONGEST_MESSAGE:])[:_MOST_WORDS]]
    found: list[tuple[int, str]] = []
    if not (varied and (words := [word for word in words if word[:-1] not in headers])):
        return found
    with store.opened(path, table) as database:
        for word in words:
            for index, stem in product(varied[:_MOST_WORDS], (word, word[:-1])):
                within = (
                    f"SELECT 1 FROM t WHERE contains(' ' || lower(t{index}) || ' ', $1) LIMIT 1"
                )
                if database.execute(within, [f" {stem} "]).fetchone():
                    found.append((index, stem))
                    break
    return found
