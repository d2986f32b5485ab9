"""What a document is read into, whatever its format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

_BETWEEN_CELLS = re.compile(r"(?<!\\)\|")


class Kind(StrEnum):
    HEADING = "heading"
    PARAGRAPH = "paragraph"
    CODE = "code"
    ROW = "row"


@dataclass(frozen=True, slots=True)
class Block:
    kind: Kind
    text: str
    page: int | None = None
    heading: str = ""
    """The headings above it, outermost first: "Budget > Travel"."""
    header: str = ""
    """Of a row: its table's header, if it has one."""
    begins_table: bool = False
    """Of a row. The table before may have the same header, or none either."""


def join_cells(cells: Iterable[str]) -> str:
    return " | ".join([cell.replace("|", r"\|") for cell in cells]).strip()


def split_cells(row: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in _BETWEEN_CELLS.split(row)]


def as_text(blocks: Iterable[Block]) -> Iterator[str]:
    """Pieces that join into the document's text."""
    previous: Block | None = None
    for block in blocks:
        if block.begins_table or not (
            previous and block.kind == previous.kind == Kind.ROW and block.header == previous.header
        ):
            if previous:
                yield "\n"
            if block.header:
                yield block.header + "\n"
        yield block.text + "\n"
        previous = block
