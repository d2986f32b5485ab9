"""What of the files goes with a message: all that fits, and of the rest what the model asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from chatapp.base.database import query
from chatapp.knowledge import outlines, sheets, sources
from chatapp.knowledge.models import File, Source, Table
from chatapp.knowledge.search import Hit
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.piecework.brief import Length
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import excerpts, fitting, naming, parts, planning, searching
from chatapp.turns.retrieval.evidence import Evidence
from chatapp.turns.retrieval.fitting import Fit
from chatapp.turns.retrieval.planning import Plan
from inference.protocol import Message
from retrieval.terms import has_question_mark

_LISTED = 20  # of the knowledge bases' files, for the model to choose from
_OWN_SEARCHES = 4  # for files that a search of all passed over


@dataclass(frozen=True)
class Choice:
    whole: Sequence[File] = ()
    rows: Sequence[Source] = ()  # of other files
    read_through: Sequence[File] = ()
    to_rewrite: Sequence[File] = ()
    unlisted: int = 0  # files of a knowledge base that "all files" did not reach
    # "needless": it found nothing, and the model says that the message needs no file.
    search: Literal["found", "nothing", "needless", "down"] | None = None
    is_answer: bool = False  # its best hit leaves little doubt that it answers the message
    is_sought: bool = True  # False if passages go along with a message that asks nothing of them
    language: str = ""  # of the message, if the model has named it
    length: Length = "same"  # of a rewriting, against the original
    wants_table: bool = False  # the model would like a query,
    tabled: Sequence[File] = ()  # of these files, if it has named any


@dataclass
class Chooser:
    turn: TurnRequest
    buffer: ReplyBuffer
    evidence: Evidence
    fit: Fit
    shelved: Sequence[File]
    said: Sequence[Message]
    _whole: list[File] = field(init=False)  # unless the plan needs their room

    def __post_init__(self) -> None:
        self._whole = self.fit.whole()

    async def choose(self) -> Choice:
        large = [file for file in self.fit.sizes if file not in self._whole]
        shown = self._tokens(self._whole)
        is_plain = not large and self.fit.holds_rewritten(shown, shown)
        if is_plain and not self.evidence.base_ids:
            return Choice(self._whole)
        first = None
        if is_plain and len(self._asked) == 1 and not self._named(self.shelved):
            first = await self._search(self._asked)
            if first.is_answer or first.search == "down":
                return first
        plan = await self._plan(large)
        if plan is None:  # The message before may hold the subject of this one.
            return first or await self._search([self._asked[-1], " ".join(self._asked[-2:])])
        if plan.action == "nothing":
            if first and first.search == "found":
                return replace(first, is_sought=has_question_mark(self._asked[-1]))
            return Choice(self._whole, search="needless" if first else None)
        files = self._meant(plan)
        if plan.action == "table":  # The search stands if no query comes of it.
            found = await self._search([self._asked[-1]], files)
            return replace(found, wants_table=True, tabled=files)
        if plan.action != "search" and files and (choice := await self._follow(plan, files)):
            is_all = len({*plan.files} & {*files} & {*self.shelved}) > 1
            return replace(choice, unlisted=len({*self.shelved} - {*files}) if is_all else 0)
        found = await self._search([plan.what, self._asked[-1]], files)
        return replace(found, language=plan.language)

    async def read_all(self, files: Sequence[File]) -> Choice:
        """Whole where the context allows, since notes would take no less time."""
        sizes = await fitting.sizes(self.fit.model, files)
        whole = self.fit.whole(0, sizes)
        if any(file not in whole for file in files):
            whole = self.fit.whole(self.fit.room // 2, sizes)
        rest = [file for file in files if file not in whole]
        room = self.fit.room - self._tokens(whole, sizes)
        model = self.fit.model
        notes = await parts.read_through(self.turn, model, self.buffer, rest, room) if rest else []
        return Choice(whole, notes, read_through=rest)

    async def _plan(self, large: Sequence[File]) -> Plan | None:
        named = self._named(self.shelved)
        listed = list(dict.fromkeys([*named, *self.shelved[::-1]]))[:_LISTED]
        files = [*(file for file in self.evidence.files if file in self.fit.sizes), *listed]
        outlined = [*large, *(listed if len(listed) == 1 else named[:_LISTED])]
        # A message that brings a file is about it.
        is_new = self.evidence.are_new and not (self.turn.is_temporary and self._asked[1:])
        has_tables = await query(Table.objects.filter(file__in=files).exists)
        question = planning.Question(files, outlined, self.said, is_new and bool(large), has_tables)
        return await planning.ask(
            self.turn, self.fit.model, self.buffer, question, self.fit.at_once
        )

    async def _follow(self, plan: Plan, files: Sequence[File]) -> Choice | None:
        """None if that leaves nothing new to read, so that a search is the better use."""
        unseen = [file for file in files if file not in self._whole]
        if plan.action == "rewrite":
            sizes = await fitting.sizes(self.fit.model, files)
            whole = self.fit.whole(0, sizes)
            tokens, beside = sum(sizes.values()), self._tokens(whole, sizes)
            is_quick = not unseen or tokens <= self.fit.at_once
            if is_quick and {*files} <= {*whole} and self.fit.holds_rewritten(tokens, beside):
                return Choice(whole)
            return Choice(to_rewrite=files, length=plan.length)
        if not unseen:
            return None
        if plan.action in ("summary", "all"):
            return await self.read_all(files)
        find = outlines.on_pages if plan.action == "pages" else outlines.under
        wanted = {file: await query(find, file, plan.what) for file in unseen}
        rows = await query(excerpts.shared_out, wanted, self.fit.room * 3 // 4)
        return Choice(self.fit.whole(sources.size(rows) * 4 // 3), rows) if rows else None

    async def _search(self, queries: Sequence[str], meant: Sequence[File] = ()) -> Choice:
        large = [file for file in self.fit.sizes if file not in self._whole]
        if not (large or self.evidence.base_ids):
            return Choice(self._whole)
        hits = await searching.find(queries, [*large, *self.shelved])
        if hits is None:
            return Choice(self._whole, search="down")
        owed = [file for file in large if file in meant or file in self.evidence.new]
        passed_over = [f for f in owed if all(hit.passage.file_id != f.pk for hit in hits)]
        for file in passed_over[:_OWN_SEARCHES] if hits else ():
            hits += (await searching.find(queries, [file]) or [])[:1]
        likely = [hits[0].passage.file] if hits else [f for f in meant if f not in self._whole]
        tables = [file for file in [*likely, *owed] if sheets.is_sheet(file)]
        choice = await self._with_sheets(hits, tables, owed) or Choice(self._whole)
        is_answer = bool(hits) and searching.answers(hits[0], self._asked[-1])
        return replace(
            choice,
            search="found" if hits or choice.whole != self._whole else "nothing",
            is_answer=is_answer,
        )

    async def _with_sheets(
        self, hits: Sequence[Hit], tables: Sequence[File], owed: Sequence[File]
    ) -> Choice | None:
        """A few rows of a table mislead, so it comes whole if it fits."""
        sizes = await fitting.sizes(self.fit.model, tables)
        fit = replace(self.fit, sizes={**self.fit.sizes, **sizes})
        whole = fit.whole()
        room = min(fit.room - self._tokens(whole, sizes), fit.at_once)
        hits = [hit for hit in hits if hit.passage.file not in whole]
        rows = excerpts.found(hits, owed, room)
        # So that the model knows at least what a new file is.
        bare = [f for f in owed if f in self.evidence.new and all(r.file != f for r in rows)]
        rows = [*await query(excerpts.openings, bare, room - sources.size(rows)), *rows]
        return Choice(whole, rows) if rows or whole != self._whole else None

    @property
    def _asked(self) -> list[str]:
        return [each.text for each in self.said if each.role == "user"] or [self.turn.question]

    def _named(self, files: Sequence[File]) -> list[File]:
        named = naming.named(self._asked[-1], [*self.fit.sizes, *self.shelved])
        return [file for file in named if file in files]

    def _meant(self, plan: Plan) -> list[File]:
        """Those that the model or the person names; else the last attached, or the only one."""
        known = [*self.fit.sizes, *self.shelved]
        chosen, named = list(plan.files), self._named(known)
        if len(chosen) > 1:  # "All files" rarely means a whole knowledge base.
            attached = [file for file in chosen if file in self.fit.sizes]
            chosen = attached if attached or named else chosen
        newest = [file for file in self.evidence.newest if file in self.fit.sizes]
        if plan.action == "all" and self.evidence.are_new and not named:
            chosen += newest  # A small model that is to compare two files names only the first.
        return (
            list(dict.fromkeys([*chosen, *named])) or newest or (known if len(known) == 1 else [])
        )

    def _tokens(self, files: Sequence[File], others: dict[File, int] | None = None) -> int:
        sizes = {**self.fit.sizes, **(others or {})}
        return sum(sizes[file] for file in files)
