"""A large spreadsheet as a whole: its notes hold the totals, which no few rows do."""

from django.db.models import Q

from chatapp.knowledge.models import File, Passage
from retrieval.reading.sums import SUM_OF
from retrieval.reading.tables import NOTE_OPENING
from retrieval.terms import terms

_SUFFIXES = (".xlsx", ".xlsm", ".csv", ".tsv")
_MOST_NOTES = 500  # of one file


def is_sheet(file: File) -> bool:
    return file.name.lower().endswith(_SUFFIXES)


def notes(file: File, question: str) -> list[Passage]:
    """Those that share most words with the question come first."""
    is_note = Q(text__startswith=NOTE_OPENING) | Q(text__contains=SUM_OF)
    asked = set(terms(question))
    return sorted(
        file.passages.filter(is_note).defer("vector")[:_MOST_NOTES],
        key=lambda note: -len(asked.intersection(terms(f"{note.heading} {note.text}"))),
    )
