"""A file as pieces, and rewritten pieces as a file of the same kind where that can be written."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from chatapp.base.text import storable
from chatapp.knowledge.models import File
from chatapp.turns.rewriting import pieces
from chatapp.turns.rewriting.pieces import Form, Piece
from retrieval.reading.blocks import join_cells
from retrieval.reading.formats import delimited, html, json_values, markdown, text
from retrieval.reading.parts import Row
from retrieval.tables.cells import text_of

_HEAD = 1 << 16
_MARKDOWN_SUFFIXES = ("md", "markdown", "mdx")
_LINE_BREAK = "<br>"  # within a cell
_MARK_COLUMN = "Not rewritten"
REST = "[The rest of the file has not been rewritten.]"
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"\s*[+-]?[$€£¥]?[\d.,\s]*([eE][+-]?\d+)?[%$€£¥]?\s*")
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*:)?')
_JSON_ESCAPE = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|[\\"\x00-\x1f]')


@dataclass(frozen=True)
class Outcome:
    """What became of a piece."""

    text: str
    fault: str = ""  # why it is not rewritten; `text` is then the original, or empty
    redacted: str = ""  # if the policy took words out of either: the original, as the model saw it


@dataclass(frozen=True)
class Document:
    """Markdown or plain text, in which a failure is marked where it stands."""

    pieces: Sequence[Piece]
    suffix: str
    is_converted: bool = False  # from another format, so its lines are not the original's

    def write(self, outcomes: Sequence[Outcome]) -> bytes:
        """With fewer outcomes than pieces, its beginning."""
        written = joined(zip(self.pieces, outcomes, strict=False))
        is_whole = len(outcomes) == len(self.pieces)
        return (written if is_whole else f"{written.rstrip()}\n\n{REST}\n").encode()


@dataclass(frozen=True)
class Table(Document):
    """A piece for each row. Failures are marked in a column of their own."""

    separator: str = ","

    def write(self, outcomes: Sequence[Outcome]) -> bytes:
        rows = [markdown.cells_of(outcome.text) if outcome.text else [] for outcome in outcomes]
        if any(outcome.fault for outcome in outcomes):
            width = max(map(len, rows))
            marks = [outcome.fault for outcome in outcomes]
            marks[0] = ": ".join(filter(None, [_MARK_COLUMN, marks[0]]))
            rows = [
                [*row, *[""] * (width - len(row)), mark]
                for row, mark in zip(rows, marks, strict=True)
            ]
        writer = csv.writer(written := io.StringIO(), delimiter=self.separator)
        writer.writerows([_inert(cell.replace(_LINE_BREAK, "\n")) for cell in row] for row in rows)
        return written.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads it


@dataclass(frozen=True)
class Json(Document):
    """A piece for each string that is a value. Keys and all else stay, so it is always valid."""

    def write(self, outcomes: Sequence[Outcome]) -> bytes:
        rest = [Outcome(piece.text) for piece in self.pieces[len(outcomes) :]]
        return "".join(
            _JSON_ESCAPE.sub(_escaped, _marked(piece, outcome)) if piece.is_editable else piece.text
            for piece, outcome in zip(self.pieces, [*outcomes, *rest], strict=True)
        ).encode()


def of_text(file: File, content: str, most: int) -> Document | None:
    """None for a web page, of which only the text is rewritten."""
    content, suffix = storable(content), PurePath(file.name).suffix
    suffix = suffix if re.fullmatch(r"\.\w{1,10}", suffix) else ".txt"
    head, extension = content[:_HEAD], suffix[1:].lower()
    reader = text.reader_for(head, extension)
    if reader is html.parts:
        return None
    is_sheet = extension in text.TABLE_SUFFIXES  # which a spreadsheet opens, whatever it holds
    if reader is json_values.read and not is_sheet:
        return Json(list(_of_json(content, most)), suffix)
    if is_sheet or reader not in (text.code, text.prose, markdown.read):
        dialect = delimited.sniff(head, expected=True)
        assert dialect is not None
        is_one_column = extension == "csv" and dialect.separator not in head
        separator = "," if is_one_column else dialect.separator
        return Table(list(_of_rows(content, dialect)), suffix, separator=separator)
    fences = markdown.FENCE if extension in _MARKDOWN_SUFFIXES else pieces.PLAIN_FENCE
    found = pieces.of_text(content, most, is_markdown=reader is not text.code, fences=fences)
    return Document(list(found), suffix)


def _of_rows(content: str, dialect: delimited.Dialect) -> Iterator[Piece]:
    header = ""
    for row in delimited.read(io.StringIO(content), dialect):
        assert isinstance(row, Row)
        cells = [text_of(cell).strip().replace("\n", _LINE_BREAK) for cell in row.cells]
        line = f"| {join_cells(cells)} |" if cells else ""
        is_editable = any(map(str.isalnum, line))
        yield Piece(Form.ROW if is_editable else Form.LAYOUT, line, header=header)
        header = header or line


def _of_json(content: str, most: int) -> Iterator[Piece]:
    end = 0
    for string in _JSON_STRING.finditer(content):
        if not string[2]:
            yield Piece(Form.LAYOUT, content[end : string.start(1)])
            yield from pieces.paragraph(string[1], most)
            end = string.end(1)
    yield Piece(Form.LAYOUT, content[end:])


def _escaped(found: re.Match[str]) -> str:
    sign = found[0]
    return found[1] or (f"\\{sign}" if sign in '\\"' else f"\\u{ord(sign):04x}")


def joined(pairs: Iterable[tuple[Piece, Outcome]]) -> str:
    parts = [""]
    for piece, outcome in pairs:
        # Chinese sentences have no space between them, and their translations need one.
        is_seam = piece.is_editable and parts[-1].endswith((".", "!", "?"))
        parts.append(" " * is_seam + _marked(piece, outcome))
    return "".join(parts)


def _marked(piece: Piece, outcome: Outcome) -> str:
    """The mark follows a heading's signs, or a row's first bar, so the structure holds."""
    if not outcome.fault:
        return outcome.text
    mark = f"[{'Not rewritten' if outcome.text else 'Left out'}: {outcome.fault}]"
    lead = re.match(r"#{1,6} |\| ?|", outcome.text or piece.text)
    assert lead is not None
    ending = "\n" if piece.text.endswith("\n") and not outcome.text else ""
    return f"{lead[0]}{mark} {outcome.text[lead.end() :]}".rstrip(" ") + ending


def _inert(cell: str) -> str:
    """A spreadsheet would run what begins like a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
