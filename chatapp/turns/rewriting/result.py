"""A rewritten file's result: the files to download, and what the reply says of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from chatapp.base.text import counted, paragraphs
from chatapp.turns.rewriting import changes
from chatapp.turns.rewriting.changes import Revision
from chatapp.turns.rewriting.checking import weight
from chatapp.turns.rewriting.documents import Document, Outcome, Table
from chatapp.turns.rewriting.pieces import Form

_LIGHT_EDIT = 0.6  # the share that is kept, from which the changes are worth showing
_TELLING_WEIGHT = 60  # a shorter piece may rightly be the same in a translation
_LISTED_CHANGES = 10
_LISTED_PLACES = 5
_QUOTED_CHARACTERS = 60
_STEM_CHARACTERS = 120


@dataclass(frozen=True)
class Result:
    files: dict[str, bytes]
    words: str  # Markdown


class Comparison:
    """A document beside the outcomes of its first pieces, or of all."""

    def __init__(self, name: str, document: Document, outcomes: Sequence[Outcome]) -> None:
        self._name, self._document, self._outcomes = name, document, outcomes
        self._stem = PurePath(name).stem[-_STEM_CHARACTERS:]
        self._places = _places(document)
        self.revisions = {
            at: Revision(self._places[at], outcome.redacted or piece.text, outcome.text)
            for at, (piece, outcome) in enumerate(zip(document.pieces, outcomes, strict=False))
            if piece.is_editable and not outcome.fault
        }

    @cached_property
    def _is_light(self) -> bool:
        changed = [each for each in self.revisions.values() if each.changes]
        return not changed or changes.kept_share(changed) >= _LIGHT_EDIT

    def passed_over(self) -> list[int]:
        """The paragraphs that came back as they were, while others were wholly rewritten."""
        same = [
            at
            for at, revision in self.revisions.items()
            if self._document.pieces[at].form == Form.PROSE and not revision.changes
            if weight(revision.before) > _TELLING_WEIGHT
        ]
        return [] if self._is_light else same

    def partial(self) -> Result:
        name = f"{self._stem} (partial){self._document.suffix}"
        rest = self._places[len(self._outcomes) :]
        state = f"it stops at {rest[0]}" if rest else "it has not been checked"
        return Result(
            {name: self._document.write(self._outcomes)}, f"{name} is unfinished: {state}."
        )

    def result(self) -> Result:
        name = f"{self._stem} (rewritten){self._document.suffix}"
        files = {name: self._document.write(self._outcomes)}
        revisions = list(self.revisions.values())
        made = [(each.place, *change) for each in revisions for change in each.changes]
        has_faults = any(outcome.fault for outcome in self._outcomes)
        opening = f"I went through {'' if has_faults else 'all of '}{_code(self._name)}"
        listed = ""
        if not made:
            opening += " and changed nothing."
        elif self._is_light:
            files[shown := f"{self._stem} (changes).html"] = changes.page(self._name, revisions)
            opening += (
                f" and made {counted(len(made), 'change')}. The result is {_code(name)}, and "
                f"{_code(shown)} marks each change."
            )
            listed = "\n".join(_listed(*change) for change in made[:_LISTED_CHANGES])
            if (more := len(made) - _LISTED_CHANGES) > 0:
                listed += f"\n- and {more:,} more"
        else:
            opening += f" and rewrote it as you asked. The result is {_code(name)}."
        return Result(files, paragraphs([opening, listed, *self._cautions()]))

    def proportion(self) -> str:
        before = sum(weight(each.before) for each in self.revisions.values())
        after = sum(weight(each.after) for each in self.revisions.values())
        return f"The rewritten text has about {after / max(before, 1):.0%} of its former length."

    def _cautions(self) -> Iterable[str]:
        by_fault: dict[str, list[str]] = {}
        for at, outcome in enumerate(self._outcomes):
            if outcome.fault:
                what = "Not rewritten" if outcome.text else "Left out"
                opening = f"**{what}**, as {outcome.fault}, and marked so in the file"
                by_fault.setdefault(opening, []).append(self._places[at])
        for opening, places in by_fault.items():
            yield f"{opening}: {_some(places)}."
        if places := [self._places[at] for at, one in enumerate(self._outcomes) if one.redacted]:
            yield f"**Your policy removed words**: {_some(places)}."
        if same := self.passed_over():
            yield f"**Came back unchanged**: {_some(self._places[at] for at in same)}."
        if places := [each.place for each in self.revisions.values() if each.has_other_figures]:
            yield f"**Check the figures**, which differ from the original's: {_some(places)}."
        if any(piece.form == Form.CODE for piece in self._document.pieces):
            yield "Code blocks are as they were."


def _places(document: Document) -> list[str]:
    """Where each piece is in the original."""
    places, line = [], 1
    has_pages = any(piece.page for piece in document.pieces)
    page = 1
    for number, piece in enumerate(document.pieces, 1):
        page = piece.page or page
        if isinstance(document, Table):
            places.append(f"row {number:,}")
        elif has_pages:
            places.append(f"page {page:,}")
        else:
            places.append(f"{'paragraph' if document.is_converted else 'line'} {line:,}")
        line += piece.is_editable if document.is_converted else piece.text.count("\n")
    return places


def _some(places: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(places))
    more = len(distinct) - _LISTED_PLACES
    return ", ".join(distinct[:_LISTED_PLACES]) + (f" and {more:,} more" if more > 0 else "")


def _listed(place: str, old: str, new: str) -> str:
    old, new = (
        text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
        for text in (old, new)
    )
    if old and new:
        return f"- {place.capitalize()}: {_code(old)} → {_code(new)}"
    return f"- {place.capitalize()}: {'removed' if old else 'added'} {_code(old or new)}"


def _code(text: str) -> str:
    """In a code span, a file's words cannot be a link, an image or a formula."""
    text = " ".join(text.split())
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"
