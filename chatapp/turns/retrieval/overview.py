"""A large file as a whole: the model reads it part by part, and the reply is made of its notes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chatapp.base.database import query
from chatapp.base.text import storable
from chatapp.conversations.values import Waiting
from chatapp.knowledge import embedding, sources
from chatapp.knowledge.models import File, Passage, Source
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from chatapp.llm.text import tidy
from chatapp.llm.tokens import about
from chatapp.plans import usage
from chatapp.policies import checks
from chatapp.turns import readiness
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest

KIND = "summary"
_MOST_PARTS = 16
_READING_TOKENS = 2000
_MOST_READINGS = 8  # of one part, so that one message cannot hold the engine for hours
_NOTE_TOKENS = 110
_FRAME_TOKENS = 25
_TASK = "{document}\n\nSummarise the document above in three sentences. Keep its names and figures."


@dataclass(frozen=True)
class _Part:
    file: File
    passages: list[Passage]
    readings: list[str]  # its text, in pieces that the model can read at once
    is_sampled: bool


async def summarise(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, files: Sequence[File], room: int
) -> list[Source]:
    """A note on each part of each file, which together take at most `room` tokens."""
    most = min(_MOST_PARTS, room // (_NOTE_TOKENS + _FRAME_TOKENS))
    size = min(_READING_TOKENS, model.context_length // 2)
    parts = [
        part
        for file in files[: max(most, 0)]
        for part in await query(_parts, file, max(most // len(files), 1), size)
    ]
    gaps = {
        "files_skipped": len(set(files) - {part.file for part in parts}),
        "files_sampled": len({part.file for part in parts if part.is_sampled}),
    }
    buffer.note(**gaps)
    await readiness.load(model, buffer)
    done, total = 0, sum(about(text) for part in parts for text in part.readings)
    notes = []
    for part in parts:
        name, written = part.file.name, []
        for text in part.readings:
            buffer.wait(Waiting(reason="reading", tokens_read=done, prompt_tokens=total))
            written.append(await _note(turn, model, name, text))
            done += about(text)
        note = Source(kind=KIND, file=part.file, title=name, text="\n".join(written).strip())
        if sum(map(bool, written)) > 1:
            note.text = await _note(turn, model, name, note.text)
        note.data = {"passages": [passage.pk for passage in part.passages], "gaps": gaps}
        notes.append(note)
    return notes


def gaps_in(rows: Sequence[Source]) -> dict[str, int]:
    """What stored notes left unread, for the trace of another reply that is made of them."""
    return next((row.data.get("gaps", {}) for row in rows if row.kind == KIND), {})


def citable(rows: Sequence[Source]) -> list[Source]:
    """A note is the model's own writing, so a reply cites the passages behind it instead."""
    keys = [key for row in rows if row.kind == KIND for key in row.data["passages"]]
    behind = Passage.objects.filter(pk__in=keys).select_related("file").defer("vector")
    return [row for row in rows if row.kind not in (KIND, sources.IMAGE)] + [
        sources.of_passage("passage", passage, passage.text) for passage in behind
    ]


def _parts(file: File, most: int, size: int) -> list[_Part]:
    """Equal stretches, from the first passage to the last."""
    total = file.passages.count()
    count = min(most, math.ceil(file.tokens / (0.8 * size)), total)
    readable = size * min(_MOST_READINGS, size // _NOTE_TOKENS)  # their notes are read at once too
    parts = []
    for at in range(count):
        stretch = (total * at // count, total * (at + 1) // count - 1)
        whole = list(file.passages.filter(number__range=stretch))
        rows = _typical(whole, readable)
        parts.append(_Part(file, rows, _readings(rows, size), len(rows) < len(whole)))
    return parts


def _readings(rows: Sequence[Passage], size: int) -> list[str]:
    runs: list[list[str]] = []
    room = 0
    for row in rows:
        tokens = about(row.fresh_text)
        if tokens > room or not runs:
            runs.append([])
            room = size
        runs[-1].append(row.fresh_text)
        room -= tokens
    return ["\n".join(run) for run in runs]


def _typical(rows: list[Passage], size: int) -> list[Passage]:
    """All of them if they fit; else, from each run of them, the one nearest the run's mean."""
    chosen, runs = rows, len(rows)
    while runs > 1 and (tokens := sum(about(row.fresh_text) for row in chosen)) > size:
        runs = max(min(runs - 1, runs * size // tokens), 1)
        vectors = embedding.vectors(rows)
        chosen = [
            rows[run[np.argmax(vectors[run] @ vectors[run].mean(axis=0))]]
            for run in np.array_split(np.arange(len(rows)), runs)
        ]
    return chosen


async def _note(turn: TurnRequest, model: ModelCard, name: str, text: str) -> str:
    verdict = await checks.scanned(turn.policy, text)
    if verdict.blocked:
        return ""
    document = sources.quoted(Source(title=name, text=verdict.text))
    request = engine.greedy_request(
        model,
        _TASK.format(document=document),
        max_tokens=_NOTE_TOKENS,
        repetition_penalty=1.1,
        priority=turn.priority or None,
        cache_salt=turn.user.cache_salt,
        cache_spill=False,
    )
    answer = await engine.client_for(model).chat(request)
    if counted := answer.usage:
        await query(
            usage.count_tokens, turn.user, counted.prompt_tokens + counted.completion_tokens
        )
    return tidy(storable(answer.text))
