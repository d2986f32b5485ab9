"""A query's result: as the model reads it, as the reply's step, and as a check of the reply."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any
from uuid import UUID, uuid5

from chatapp.base.text import counted, paragraphs, storable
from chatapp.conversations import steps
from chatapp.knowledge import sources
from chatapp.knowledge.models import Source
from chatapp.llm.text import without_reasoning
from chatapp.policies import checks
from chatapp.policies.models import Policy
from chatapp.tools.calculator import figures
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.retrieval.tables import prompt, surroundings
from chatapp.turns.retrieval.tables.candidates import Candidate
from retrieval.reading.blocks import join_cells
from retrieval.tables.querying.running import Grid, Result

_LONGEST_CELL = 200
_LONGEST_RESULT = 4000  # characters
_UNCLEAR = "Unclear:"  # by which the page finds what to show under the reply
_CLAUSES = ("language", "wants", "goal", "select", "where", "order_by", "limit")


def row(candidate: Candidate, filled: Mapping[str, Any], outcome: Result | str) -> Source:
    """`outcome` is the result, or why there is none. This reads the database."""
    table = candidate.table
    data: dict[str, Any] = {
        "table": table.number,
        "name": prompt.title(candidate),
        "filled": {"table": "", **{key: filled[key] for key in _CLAUSES if key in filled}},
    }
    if isinstance(outcome, str):
        text = f"The table could not be queried, so there is no result. {outcome}"
    else:
        matched = f"Rows that match: {outcome.matched} of {table.rows}."
        doubts = [
            f"{_UNCLEAR} {doubt}"
            for doubt in [*outcome.doubts, *surroundings.doubts(candidate, outcome.query)]
        ]
        notes = "\n".join([matched, *outcome.notes, *doubts])
        named = f"Table: {table.name}\n" if table.name else ""
        text = paragraphs([f"{named}Query: {outcome.query}", notes, _result(outcome)])
        shown = len(outcome.used) - 1
        which = f"The first {shown} of the" if shown < outcome.matched else "The"
        used = _grid(f"{which} {counted(outcome.matched, 'row')} used:", outcome.used)
        data |= {
            "query": storable(str(outcome.query)),
            "used": storable(used) if shown else "",
            "figure": None if outcome.figure is None else f"{outcome.figure:f}",
            "answer": storable(outcome.rows[-1][0]),
        }
    file, text = candidate.file, storable(text)
    return Source(
        kind=sources.QUERY, file=file, title=file.name, page=table.page, text=text, data=data
    )


async def screened(policy: Policy, row: Source) -> Source:
    """What the person is shown beside the result passes the policy too."""

    async def passed(text: str) -> str:
        verdict = await checks.scanned(policy, text)
        return "" if verdict.blocked else verdict.text

    for key in row.data.keys() & {"name", "query", "used", "answer"}:
        row.data[key] = await passed(row.data[key])
    return row


def step(row: Source, reply_id: UUID) -> steps.Step:
    """Its id is the same in every try of a reply, so that it is shown once."""
    arguments = {"table": row.data["name"]}
    has_run = sources.is_result(row)
    if has_run:
        arguments["query"] = row.data["query"]
    return steps.Step(
        id=uuid5(reply_id, steps.QUERY),
        name=steps.QUERY,
        title="The query",
        arguments=arguments,
        status="complete" if has_run else "failed",
        result=paragraphs([row.text.partition("\n\n")[2] or row.text, row.data.get("used", "")]),
        read_only=True,
        read_file_ids=[str(row.file_id)],
    )


def unstated(rows: Sequence[Source], buffer: ReplyBuffer) -> str:
    """A single figure that the reply miscopied, or left out, is given after all."""
    data: dict[str, Any] = next((each.data for each in rows if each.kind == sources.QUERY), {})
    progress = buffer.progress
    if not (data.get("figure") and data["answer"]) or progress.finish_reason == "length":
        return ""
    if progress.has_ended or figures.states(
        without_reasoning(progress.raw), Fraction(data["figure"])
    ):
        return ""
    return f"\n\nThe query's result: `{data['answer'].replace('`', ' ')}`"


def _result(result: Result) -> str:
    if not result.matched or len(result.rows) == 1:
        return "Result: no row matches."
    rows: list[Sequence[str]] = []
    size = 0
    for cells in result.rows:
        size += sum(min(len(cell), _LONGEST_CELL) + len(" | ") for cell in cells)
        if size > _LONGEST_RESULT and len(rows) > 1:
            break
        rows.append(cells)
    is_cut = result.has_more or len(rows) < len(result.rows)
    return _grid(f"Result, only its first {len(rows) - 1} rows:" if is_cut else "Result:", rows)


def _grid(caption: str, rows: Grid) -> str:
    def short(cell: str) -> str:
        return cell if len(cell) <= _LONGEST_CELL else f"{cell[:_LONGEST_CELL]}…"

    return "\n".join([caption, *(join_cells(map(short, cells)) or "(empty)" for cells in rows)])
