"""Parts of files as rows for a prompt, with the room shared fairly among the files."""

from collections.abc import Iterable, Mapping, Sequence

from django.db.models import QuerySet

from chatapp.knowledge import sources
from chatapp.knowledge.models import File, Passage, Source
from chatapp.knowledge.search import Hit
from chatapp.llm.tokens import about

_FRAME_TOKENS = 25  # of a document's marks
_SHORTEST_PASSAGE = 10  # tokens, on average; it bounds what is loaded


def shared_out(wanted: Mapping[File, QuerySet[Passage]], room: int) -> list[Source]:
    """Each file's from the first on. What a short one leaves goes to the others."""
    most = max(room // _SHORTEST_PASSAGE, 0)
    return _shared({file: list(rows.defer("vector")[:most]) for file, rows in wanted.items()}, room)


def openings(files: Sequence[File], room: int) -> list[Source]:
    return _shared({file: list(file.passages.defer("vector")[:1]) for file in files}, room)


def found(hits: Sequence[Hit], owed: Sequence[File], room: int) -> list[Source]:
    """The best. The best one of each `owed` file is among them."""
    best = {hit.passage.file_id: hit for hit in reversed(hits)}
    first = [best[file.pk] for file in owed if file.pk in best]
    ahead = [hit for hit in hits if hit is hits[0] or hit in first]
    return sources.best_passages([*ahead, *hits], room, at_least=len(ahead))


def _shared(wanted: Mapping[File, Sequence[Passage]], room: int) -> list[Source]:
    taken: dict[File, list[Source]] = {}
    for file in sorted(wanted, key=lambda each: sum(len(row.text) for row in wanted[each])):
        taken[file], used = _first(wanted[file], room // (len(wanted) - len(taken)))
        room -= used
    return [row for file in wanted for row in taken[file]]


def _first(passages: Iterable[Passage], room: int) -> tuple[list[Source], int]:
    rows: list[Source] = []
    used, before = 0, None
    for passage in passages:
        follows = before is not None and before.number + 1 == passage.number
        text = passage.fresh_text if follows else passage.text
        is_same_page = before is not None and before.page == passage.page
        cost = about(text) + (1 if is_same_page else _FRAME_TOKENS)
        if used + cost > room:
            break
        rows.append(sources.of_passage(sources.EXCERPT, passage, text))
        used, before = used + cost, passage
    return rows, used
