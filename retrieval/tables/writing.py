"""Types each table of a file, finds its totals, and stores it."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import duckdb

from retrieval.tables import store
from retrieval.tables.columns import Reader
from retrieval.tables.drafts import MOST_COLUMNS, Draft
from retrieval.tables.schema import FIRST_ROWS, LISTED_VALUES, Column, Table
from retrieval.tables.survey import LONGEST_SHOWN, Customs
from retrieval.tables.totals import Evidence, Totals, find_totals

_MOST_TABLES = 5000
_MOST_SMALL_TABLES = 2000  # which a model can read whole
_SMALL = 50  # rows
_GROUP_CELLS = 1_000_000  # what Parquet holds in memory at once
_GROUP_BYTES = 32_000_000
_NAMED_ROWS = 3


class Writer:
    """One table at a time. Nothing is at `path` until `finish`."""

    def __init__(self, path: Path, progress: Callable[[], None]) -> None:
        self._path, self._progress = path, progress
        self._tables: list[Table] = []
        self._left_out = 0
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._spool = stack.enter_context((self._folder / "spool").open("w+b"))
            self._archive = stack.enter_context(zipfile.ZipFile(self._folder / "tables.zip", "w"))
            self._connection = stack.enter_context(closing(store.connect(self._folder)))
            self.close = stack.pop_all().close

    def draft(self, names: Sequence[str]) -> Draft:
        return Draft(names, self._spool)

    def keep(
        self, draft: Draft, name: str, page: int | None, decimal_mark: str, doubt: str
    ) -> None:
        if not draft.rows:
            return
        if len(self._tables) >= (_MOST_TABLES if draft.rows > _SMALL else _MOST_SMALL_TABLES):
            self._left_out += 1
            return
        draft.flush()
        customs = Customs.of(draft.surveys, decimal_mark)
        readers = [Reader(at, draft.surveys, customs) for at in range(len(draft.surveys))]
        # A column without a name and without a cell only spaces others.
        names = [*draft.names[: len(readers)], *[""] * (len(readers) - len(draft.names))]
        kept = [at for at, survey in enumerate(draft.surveys) if names[at] or not survey.is_empty]
        if draft.has_outline():
            readers[0].name_groups()
        evidence = Evidence(draft, readers)
        longest = self._write_cells(draft, readers, kept, evidence)
        totals = find_totals(evidence, self._progress)
        if totals.sure:
            ends = {0, *totals.sure, *(at + 1 for at in totals.sure), *draft.sections, *draft.gaps}
            for reader in readers:
                reader.share_currency(ends)
        self._write_parquet(draft, [readers[at] for at in kept], totals, longest)
        names = [names[at] or f"Column {place}" for place, at in enumerate(kept, 1)]
        names = store.unique([name[:LONGEST_SHOWN] for name in names] + ["Section"])
        columns = [readers[at].column(name) for at, name in zip(kept, names, strict=False)]
        first = _first_rows(draft, kept)
        if draft.sections:
            columns.append(_section_column(draft, names[-1]))
            first = [
                (*row, section[:LONGEST_SHOWN])
                for row, section in zip(first, _sections(draft, totals), strict=False)
            ]
        table = Table(
            number=len(self._tables),
            name=name,
            page=page,
            columns=tuple(columns),
            rows=draft.rows,
            totals=len(totals.sure),
            first_rows=tuple(first),
            doubt=" ".join(filter(None, [doubt, *_doubts(draft, totals)])),
        )
        self._tables.append(table)

    def finish(self) -> None:
        if not self._tables:
            return
        if self._left_out:
            last = self._tables[-1]
            doubt = (
                f"{last.doubt} Further tables of this file that are not stored: {self._left_out:,}."
            )
            self._tables[-1] = last.model_copy(update={"doubt": doubt.strip()})
        self._archive.writestr(
            zipfile.ZipInfo(store.CATALOGUE), store.TABLES.dump_json(self._tables)
        )
        self._archive.close()
        shutil.move(self._folder / "tables.zip", self._path)

    def _write_cells(
        self, draft: Draft, readers: list[Reader], kept: list[int], evidence: Evidence
    ) -> int:
        """Gives the length of the longest line."""
        longest = 0
        with (self._folder / "cells").open("w", encoding="utf-8", newline="") as file:
            for batch in draft.batches():
                fields: list[Sequence[str]] = [list(map(str, batch.numbers))]
                values: dict[int, Sequence[str]] = {}
                units: dict[int, Sequence[str]] = {}
                for at in kept:
                    reader, strip = readers[at], batch.strips[at]
                    fields.append(reader.texts(strip))
                    if reader.type == "number":
                        values[at], units[at] = reader.numbers(strip)
                        fields += [values[at], units[at]]
                    elif reader.type == "date":
                        values[at] = reader.moments(strip)
                        fields.append(values[at])
                evidence.add(batch, values, units)
                lines = list(map("\t".join, zip(*fields, strict=True)))
                longest = max(longest, *map(len, lines))
                file.write("\n".join(lines) + "\n")
                self._progress()
        return longest

    def _write_parquet(
        self, draft: Draft, readers: list[Reader], totals: Totals, longest: int
    ) -> None:
        types = {"row": "BIGINT"}
        for at, reader in enumerate(readers):
            types[f"t{at}"] = "VARCHAR"
            if reader.type == "number":
                types |= {f"v{at}": reader.decimal, f"u{at}": "VARCHAR"}
            elif reader.type == "date":
                types[f"v{at}"] = "TIMESTAMP"
        with (self._folder / "roles").open("w", encoding="utf-8", newline="") as file:
            sections = enumerate(_sections(draft, totals))
            file.writelines(
                f"{at in totals.sure:d}\t{label[:LONGEST_SHOWN]}\n" for at, label in sections
            )
        section = f"t{len(readers)}"
        cells = _scan(self._folder / "cells", types, longest)
        roles = _scan(
            self._folder / "roles", {"is_total": "BOOLEAN", section: "VARCHAR"}, LONGEST_SHOWN
        )
        units = {f"u{at}": store.literal(reader.shared_unit) for at, reader in enumerate(readers)}
        fields = [
            f"coalesce({name}, {units[name]}) AS {name}" if name in units else name
            for name in types
        ]
        fields[:1] = ['"row"', "is_total"]
        fields += [section] * bool(draft.sections)
        line_bytes = (self._folder / "cells").stat().st_size // draft.rows
        group = max(1, min(_GROUP_CELLS // len(fields), _GROUP_BYTES // line_bytes))
        target = self._folder / "rows.parquet"
        try:
            self._connection.execute(
                f"COPY (SELECT {', '.join(fields)} FROM {cells} POSITIONAL JOIN {roles}) "  # noqa: S608
                f"TO {store.literal(target)} (COMPRESSION zstd, ROW_GROUP_SIZE {group})"
            )
        except duckdb.OutOfMemoryException as error:
            raise MemoryError from error
        self._archive.write(target, store.member(len(self._tables)))
        target.unlink()
        self._progress()


def _scan(path: Path, types: dict[str, str], longest: int) -> str:
    line = 4 * longest + 1000  # bytes
    return (
        f"read_csv({store.literal(path)}, columns = {types}, auto_detect = false, header = false, "
        f"delim = '\t', quote = '', escape = '', new_line = '\\n', max_line_size = {line}, "
        f"buffer_size = {max(2 * line, 1 << 18)})"
    )


def _sections(draft: Draft, totals: Totals) -> Iterator[str]:
    """Each row's. A section ends at a gap, or with the total of all its rows."""
    label, start, gaps = "", 0, set(draft.gaps)
    for at in range(draft.rows):
        if at in draft.sections:
            label, start = draft.sections[at], at
        elif label and (at in gaps or totals.sure.get(at - 1, at) <= start < at - 1):
            label = ""
        yield label


def _section_column(draft: Draft, name: str) -> Column:
    labels = list(dict.fromkeys(label[:LONGEST_SHOWN] for label in draft.sections.values()))
    has_more = len(labels) > LISTED_VALUES
    return Column(
        name=name, type="text", values=tuple(labels[:LISTED_VALUES]), has_more_values=has_more
    )


def _first_rows(draft: Draft, kept: list[int]) -> list[tuple[str, ...]]:
    rows = (
        tuple(batch.strips[at].texts[place][:LONGEST_SHOWN] for at in kept)
        for batch in draft.batches()
        for place in range(len(batch.numbers))
    )
    return list(islice(rows, FIRST_ROWS))


def _doubts(draft: Draft, totals: Totals) -> Iterator[str]:
    if unsure := totals.unsure:
        more = len(unsure) - _NAMED_ROWS
        named = ", ".join(_named(draft, unsure[:_NAMED_ROWS])) + f" and {more:,} more" * (more > 0)
        yield (
            f"Rows {named} may be totals of others, and are counted as data."
            if len(unsure) > 1
            else f"Row {named} may be a total of others, and is counted as data."
        )
    if totals.subtracts:
        yield "Its totals subtract some rows from others, so a sum of all rows may mean nothing."
    if not totals.was_searched:
        yield "It is too long to be searched for totals that have no formula."
    gaps = [at for at in draft.gaps if at not in draft.sections or 0 not in draft.sections]
    if 0 < len(gaps) <= min(_NAMED_ROWS, draft.rows // 4) and not totals.sure:
        named = ", ".join(_named(draft, gaps))
        yield f"An empty row comes before row {named}, where another table may begin."
    if draft.width > MOST_COLUMNS:
        yield f"Only the first {MOST_COLUMNS:,} of its {draft.width:,} columns are stored."


def _named(draft: Draft, places: Sequence[int]) -> Iterator[str]:
    """Such as: 7 ("Net profit")."""
    start = 0
    for batch in draft.batches():
        for at in (place - start for place in places if 0 <= place - start < len(batch.numbers)):
            label = next((strip.texts[at] for strip in batch.strips if strip.texts[at]), "")
            yield f'{batch.numbers[at]} ("{label[:40]}")'
        start += len(batch.numbers)
