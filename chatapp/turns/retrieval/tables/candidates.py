"""Which few of the tables at hand the model is shown."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from chatapp.knowledge import embedding, sheets, sources, tables
from chatapp.knowledge.models import File, Source, Table
from retrieval.embedder import EmbedderUnavailableError
from retrieval.tables import schema
from retrieval.tables.joining import joined
from retrieval.terms import terms

MOST_SHOWN = 3
_FEWEST_ROWS = 2
_MOST_KEPT = 200
_MOST_EMBEDDED = 24
_GIST = 500  # characters
_VALUES = 5  # of a column, in a gist


@dataclass(frozen=True)
class Candidate:
    file: File
    table: schema.Table

    @property
    def key(self) -> tuple[str, int]:
        return self.file.pk, self.table.number

    @property
    def gist(self) -> str:
        columns = self.table.columns
        values = (
            value for each in columns if each.type == "text" for value in each.values[:_VALUES]
        )
        names = ", ".join(column.name for column in columns)
        return f"{sources.label(self.file.name)} {self.table.name}: {names}. {', '.join(values)}"


def of(files: Sequence[File], asked: str) -> list[Candidate]:
    """In the files' order. Of very many, those that share most words with the message."""
    by_id = {file.pk: file for file in files}
    places = {key: place for place, key in enumerate(by_id)}
    rows = Table.objects.filter(file__in=list(by_id), rows__gte=_FEWEST_ROWS)
    found: Iterable[Candidate]
    by_file = groupby(rows.order_by("file", "number").iterator(), lambda row: row.file_id)
    found = (each for key, own in by_file for each in _of_file(by_id[key], own))
    if rows.count() > _MOST_KEPT:
        words = set(terms(asked))
        found = heapq.nlargest(_MOST_KEPT, found, lambda t: len(words.intersection(terms(t.gist))))
    return sorted(found, key=lambda each: (places[each.file.pk], each.table.number))


def _of_file(file: File, rows: Iterable[Table]) -> list[Candidate]:
    own = list(map(tables.described, rows))
    return [Candidate(file, table) for table in (joined(own) if sheets.is_sheet(file) else own)]


def quoted_in(candidates: Sequence[Candidate], rows: Sequence[Source]) -> list[Candidate]:
    """Those of which a passage has rows. Such a passage repeats its table's header."""

    def quotes(row: Source, each: Candidate) -> bool:
        names = [column.name for column in each.table.columns]
        is_alike = 2 * sum(name in row.text for name in names) > len(names)
        return row.file_id == each.file.pk and " | " in row.text and is_alike

    return [each for each in candidates if any(quotes(row, each) for row in rows)]


def likeliest(
    candidates: Sequence[Candidate], asked: str, sure: Collection[tuple[str, int]]
) -> list[Candidate]:
    """In their own order, which keeps the prompt cached. It may wait for the embedder."""
    if len(candidates) <= MOST_SHOWN:
        return list(candidates)
    words = set(terms(asked))
    shared = {each.key: len(words.intersection(terms(each.gist))) for each in candidates}
    few = sorted(candidates, key=lambda each: (each.key not in sure, -shared[each.key]))
    few = few[:_MOST_EMBEDDED]
    try:
        question, *gists = embedding.embedder.embed(
            [asked[-_GIST:], *(t.gist[:_GIST] for t in few)]
        )
        nearness = {each.key: float(gist @ question) for each, gist in zip(few, gists, strict=True)}
    except EmbedderUnavailableError:  # which the embedder has logged
        nearness = {each.key: 0 for each in few}
    most = max(shared.values()) or 1
    few.sort(key=lambda t: (t.key not in sure, -nearness[t.key] - 0.1 * shared[t.key] / most))
    return [each for each in candidates if each in few[:MOST_SHOWN]]
