"""Long files as a whole: the model reads them part by part, and the reply is made of its notes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from chatapp.base.database import query
from chatapp.base.errors import TooLongError
from chatapp.knowledge import sources
from chatapp.knowledge.models import File, Passage, Source
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.piecework.brief import beginning
from chatapp.turns.piecework.worker import Worker
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import notes
from chatapp.turns.retrieval.notes import Note, Notebook

KIND = "summary"
MOST_TOKENS = 3_000_000  # of the files of one message

# A small model misses more of a longer part. A provider's models do not, and its calls are limited.
_PART_TOKENS = 2000
_EXTERNAL_PART_TOKENS = 8000
_FRAME_TOKENS = 90  # of a file's marks, and of what Hearth says about its notes
_LEAST_NOTES = 40  # tokens; a file whose notes would get fewer is left out
_NAMED_GAPS = 3  # for each file and cause
# These quote the request, since a prompt leaves out a row that an earlier message has too.
_OPENING = "Notes on this file, which was read in parts for my request “{}”:"
_NOTHING = "This file was read in parts for my request “{}”, and nothing on it was found."
_MISSING = "The notes for “{}” lack the following, and the answer must say so: {}"
_QUOTED_TOKENS = 12
_MERGED = "These notes were shortened, and may lack details."


async def read_through(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, files: Sequence[File], room: int
) -> list[Source]:
    """Notes on all of `files`, made with the request in hand, in at most `room` tokens.

    A note is a row of `KIND` with its `file`, whose `data["passages"]` has the keys of the passages
    that were read for it. What could not be read is in no such list, and is told to the model in a
    row of `KIND` with none. The caller stores the rows, and gives them to `citable` and `gaps_in`.
    """
    room -= sources.size([Source(text=" ")])
    taken = list(files[: max(room // (_FRAME_TOKENS + _LEAST_NOTES), 0)])
    if (tokens := sum(file.tokens for file in taken)) > MOST_TOKENS:
        raise TooLongError(
            f"These files have about {tokens:,} tokens, and one message can have "
            f"{MOST_TOKENS:,} read. Ask about some of their pages, or about fewer files."
        )
    worker = await Worker.begin(turn, model, buffer)
    size = min(
        _EXTERNAL_PART_TOKENS if model.external else _PART_TOKENS, worker.brief.room * 2 // 5
    )
    books = [book for file in taken if (book := await query(_notebook, file)).passages]
    await notes.take(worker, books, size)
    if worker.refusal and all(note.fault for book in books for note in book.notes):
        await worker.finished.forget()
        raise worker.refusal

    # The files with the fewest notes go first, and leave what they do not need to the others.
    for at, book in enumerate(sorted(books, key=lambda book: book.tokens)):
        frame = _FRAME_TOKENS + about(book.file.name[-100:])
        frame += _FRAME_TOKENS // 2 + about(" ".join(_gaps(book))) if _gaps(book) else 0
        share = max(room // (len(books) - at) - frame, _LEAST_NOTES // 2)
        await notes.merge(worker, book, share, size)
        room -= book.tokens + frame

    gaps = {
        "files_skipped": len(files) - len(taken),
        "notes_merged": any(note.is_merged for book in books for note in book.notes),
        "parts_missed": [f"{book.file.name}, {gap}" for book in books for gap in _gaps(book)],
    }
    buffer.note(**gaps)
    buffer.update(waiting=None)
    request = beginning(" ".join(worker.brief.request.split()), _QUOTED_TOKENS)
    rows = [row for book in books for row in _rows(book, request)]
    if rows:
        rows[0].data["gaps"] = gaps
    return rows


def gaps_in(rows: Sequence[Source]) -> dict[str, Any]:
    """What stored notes lack, for the trace of another reply that is made of them."""
    return next((row.data["gaps"] for row in rows if row.kind == KIND and "gaps" in row.data), {})


def citable(rows: Sequence[Source]) -> list[Source]:
    """A note is the model's own writing, so a reply cites the passages behind it instead."""
    noted = [row for row in rows if row.kind == KIND and not row.data.get("is_idle")]
    keys = {key for row in noted for key in row.data["passages"]}
    of_files = Passage.objects.filter(file__in={row.file_id for row in noted})
    behind = of_files.select_related("file").defer("vector").order_by("file_id", "number")
    return [row for row in rows if row.kind not in (KIND, sources.IMAGE)] + [
        sources.of_passage("passage", passage, passage.text)
        for passage in behind
        if passage.pk in keys
    ]


def _notebook(file: File) -> Notebook:
    return Notebook(file, list(file.passages.defer("vector")))


def _rows(book: Notebook, request: str) -> list[Source]:
    def row(text: str, read: Sequence[Note] = (), **data: Any) -> Source:
        keys = [book.passages[number].pk for note in read for number in note.passages]
        data["passages"] = keys
        return Source(kind=KIND, file=book.file, title=book.file.name, text=text, data=data)

    written = [note for note in book.notes if note.text]
    idle = [note for note in book.notes if not note.text and not note.fault]
    opening = (_OPENING if written else _NOTHING).format(request)
    rows = [row(opening, idle, is_idle=True)] if written or idle else []
    rows += [row(f"[{book.place(note.passages)}]\n{note.text}", [note]) for note in written]
    rows += [row(_MERGED)] if any(note.is_merged for note in written) else []
    if gaps := _gaps(book):
        rows.append(row(_MISSING.format(request, " ".join(gaps))))
    return rows


def _gaps(book: Notebook) -> list[str]:
    """A sentence for each cause, such as "page 3: the model's server refused it."."""
    runs: dict[str, list[Note]] = {}
    for note in (note for note in book.notes if note.fault):
        alike = runs.setdefault(note.fault, [])
        if alike and alike[-1].passages[-1] + 1 == note.passages[0]:
            alike[-1] = replace(note, passages=alike[-1].passages + note.passages)
        else:
            alike.append(note)
    sentences = []
    for fault, alike in runs.items():
        places = list(dict.fromkeys(book.place(note.passages) for note in alike))
        more = f" and {len(places) - _NAMED_GAPS} more" if len(places) > _NAMED_GAPS else ""
        some = "some of " if fault == notes.WITHHELD else ""
        sentences.append(f"{some}{', '.join(places[:_NAMED_GAPS])}{more}: {fault}.")
    return sentences
