"""What the rest of a file says about the result of a query of one of its tables."""

from chatapp.knowledge import sources, tables
from chatapp.knowledge.models import File, Source
from chatapp.turns.retrieval.tables.candidates import Candidate
from retrieval.reading.omissions import Omitted
from retrieval.tables.joining import are_alike
from retrieval.tables.querying.language import Query
from retrieval.tables.querying.wording import listed

_COMPARED = 200  # tables
_AT_EACH_END = 3  # passages
_MOST_LINES = 8  # of a passage; more are the rows of a table with one column
_LONGEST_REMARKS = 800  # characters
_HIDDEN_ROWS = (
    "The file's hidden rows are left out. A total that includes them may have been taken for an "
    "ordinary row."
)


def doubts(candidate: Candidate, query: Query) -> list[str]:
    """Tables that look like the rest of this one, and rows that it lacks."""
    file, table = candidate.file, candidate.table
    covered = [table.number, *(part.number for part in table.parts)]
    own = table.model_copy(update={"columns": table.columns[bool(table.parts) :]})
    others = file.tables.exclude(number__in=covered).order_by("number")[:_COMPARED]
    alike = [
        other.name or f"table {other.number + 1}"
        for other in map(tables.described, others)
        if are_alike(own, other)
    ]
    found = [
        f"Other tables of this file have the same columns, and are not included: {listed(alike)}."
    ]
    found *= bool(alike)
    if query.is_aggregate and file.omissions.get(Omitted.HIDDEN_ROW):
        found.append(_HIDDEN_ROWS)
    return found


def remarks(file: File) -> list[Source]:
    """A sheet's titles, notes and comments, such as "All costs are in thousands"."""
    passages = file.passages.defer("vector")
    ends = {*passages[:_AT_EACH_END], *passages.reverse()[:_AT_EACH_END]}
    rows, room = [], _LONGEST_REMARKS
    for passage in sorted(ends, key=lambda each: each.number):
        lines = [line for line in passage.fresh_text.splitlines() if line and "|" not in line]
        if 0 < len(lines) <= _MOST_LINES and len(prose := "\n".join(lines)) <= room:
            rows.append(sources.of_passage(sources.EXCERPT, passage, prose))
            rows[-1].data["passages"], room = [], room - len(prose)
    return rows
