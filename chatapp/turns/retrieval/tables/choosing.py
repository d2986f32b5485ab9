"""When a message gets a query, and what the result takes the place of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from chatapp.base.database import query
from chatapp.knowledge import sheets, sources
from chatapp.knowledge.models import File, Source
from chatapp.turns.retrieval import naming, planning
from chatapp.turns.retrieval.choosing import Choice, Chooser
from chatapp.turns.retrieval.tables import asking, candidates, results, surroundings
from chatapp.turns.retrieval.tables.candidates import Candidate

_SMALL_SHEET = 1000  # tokens


@dataclass(frozen=True)
class TableChooser:
    reading: Chooser

    async def choose(self) -> Choice:
        """If only spreadsheets are not shown whole, a query spares the plan and the search."""
        reading = self.reading
        whole = reading.fit.whole()
        unseen = [file for file in [*reading.fit.sizes, *reading.shelved] if file not in whole]
        if all(map(sheets.is_sheet, unseen)):
            row = await self.ask(
                await query(candidates.of, self._by_claim([*whole, *unseen]), self._asked)
            )
            choice = Choice(whole) if row and sources.is_result(row) else await reading.choose()
            return await self._with(choice, row, whole)
        choice = await reading.choose()
        if choice.to_rewrite or choice.read_through or not choice.is_sought:
            return choice
        row = await self.ask(await query(self._likely, choice))
        return await self._with(choice, row, whole)

    async def ask(self, at_hand: Sequence[Candidate]) -> Source | None:
        if not at_hand:
            return None
        reading, turn = self.reading, self.reading.turn
        before = await query(asking.earlier, turn)
        row = await asking.ask(
            turn, reading.fit.model, reading.buffer, at_hand, reading.said, before
        )
        return row and await results.screened(turn.policy, row)

    @property
    def _asked(self) -> str:
        return self.reading.said[-1].text

    def _by_claim(self, files: Sequence[File]) -> list[File]:
        """Those that the message names, if any: it has no business with the others."""
        return naming.named(self._asked, files) or list(files)

    def _likely(self, choice: Choice) -> list[Candidate]:
        """A document's table needs a passage or the plan to point to it, and a spreadsheet less."""
        reading = self.reading
        known = [*reading.fit.sizes, *reading.shelved]
        queried = {each.key[0] for each in asking.earlier(reading.turn)[-1:]}
        found = [row.file for row in choice.rows[::-1] if row.file]
        may_be_any = choice.wants_table or not (choice.is_answer or choice.search is None)
        likely = [
            *(file for file in known if file.pk in queried),
            *choice.tabled,
            *choice.whole,
            *filter(sheets.is_sheet, [*found, *(known if may_be_any else reading.fit.sizes)]),
        ]
        others = candidates.of([file for file in found if file not in likely], self._asked)
        return [*candidates.quoted_in(others, choice.rows), *candidates.of(likely, self._asked)]

    async def _with(self, choice: Choice, row: Source | None, attached: Sequence[File]) -> Choice:
        """Beside a result, a few of a spreadsheet's rows would mislead, and many only take time."""
        if row is None or choice.to_rewrite:
            return choice
        if not sources.is_result(row):
            return replace(choice, rows=[*choice.rows, row])
        fit = self.reading.fit
        quick = [f for f in attached if f in fit.carried or fit.sizes[f] <= _SMALL_SHEET]
        whole = [file for file in choice.whole if file in quick or not sheets.is_sheet(file)]
        rows = [each for each in choice.rows if not (each.file and sheets.is_sheet(each.file))]
        if row.file and row.file not in whole and sheets.is_sheet(row.file):
            rows += await query(surroundings.remarks, row.file)
        search = choice.search if choice.search == "down" else None
        language = planning.language_in(str(row.data["filled"].get("language", "")))
        return replace(choice, whole=whole, rows=[*rows, row], search=search, language=language)
