"""Which of a table's notes answer a question for its totals. The word lists are English.

A search would bring some rows as well, and a model adds up whatever rows it is shown.
"""

import re
from collections.abc import Sequence

from retrieval import questions
from retrieval.reading.sums import SUM_OF
from retrieval.reading.tables import NOTE_OPENING
from retrieval.terms import terms

_FIGURES = frozenset(terms("total sum altogether overall minimum maximum min max"))
_FILLERS = frozenset(
    terms(
        "across add amount attached break breakdown calculate column compute csv data every excel "
        "figure file find give grand list many number per row sheet show spreadsheet table tell "
        "value xlsx"
    )
)
_SIZE = re.compile(r"\b(?:how many|number of) (?:rows|columns)\b", re.IGNORECASE)
_NAME = re.compile(r"(?<=\w )(?!I\b)[A-Z]\w*")


def question_in(said: Sequence[str]) -> str | None:
    """The last message, completed from those before it, if it asks for totals."""
    if _SIZE.search(said[-1]):  # "How many rows are there?" only sounds like a follow-up
        return said[-1]
    question = questions.in_context(said).text
    return question if _FIGURES.intersection(terms(question)) else None


def answering(question: str, notes: Sequence[tuple[str, str]]) -> list[int]:
    """The places of the notes that have all that it names: of whole tables, or else of groups.

    Each note comes after its title, such as the names of its file and sheet.
    """
    topic = _words(question) - _FIGURES - _FILLERS
    # A column that is only listed has no figure.
    fitting = [
        at
        for at, (title, note) in enumerate(notes)
        if topic <= _words(f"of {title} {note.partition(SUM_OF)[2]}")
    ]
    return [at for at in fitting if notes[at][1].startswith(NOTE_OPENING)] or fitting


def _words(text: str) -> set[str]:
    """With names that a search passes over, such as "May" and "IT"."""
    return {*terms(text), *(name for name in _NAME.findall(text) if not terms(name))}
