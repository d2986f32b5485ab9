"""A large spreadsheet as a whole: its notes hold the totals, which no few rows do."""

from collections.abc import Sequence

from django.db.models import Q

from chatapp.knowledge.models import File, Passage
from chatapp.knowledge.search import Hit
from retrieval import totals
from retrieval.reading.sums import SUM_OF
from retrieval.reading.tables import NOTE_OPENING

_SUFFIXES = (".xlsx", ".xlsm", ".csv", ".tsv")
_MOST_NOTES = 500  # of one file


def notes_for(said: Sequence[str], files: Sequence[File]) -> list[Hit]:
    """The notes that answer the last message, the newest file's first. Mostly there are none."""
    sheets = [file for file in reversed(files) if file.name.lower().endswith(_SUFFIXES)]
    if not (sheets and (question := totals.question_in(said))):
        return []
    notes = [note for file in sheets for note in _notes(file)]
    titled = [(f"{note.file.name} {note.heading}", note.text) for note in notes]
    return [Hit(notes[at], score=1, cosine=1) for at in totals.answering(question, titled)]


def _notes(file: File) -> list[Passage]:
    is_note = Q(text__startswith=NOTE_OPENING) | Q(text__contains=SUM_OF)
    return list(file.passages.filter(is_note).defer("vector")[:_MOST_NOTES])
