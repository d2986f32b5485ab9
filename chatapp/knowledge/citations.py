"""Citations are attached here, by code, and never written by the model.

A small model reads first, and the served judge takes the few claims that it is not certain of.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db import connection

from chatapp.conversations.values import Citation
from chatapp.judge.judging import Judge
from chatapp.judge.questions.support import QUESTION
from chatapp.knowledge import entailing
from chatapp.knowledge.models import Source
from chatapp.llm import embedder
from chatapp.llm.engine import IDLE_PRIORITY
from chatapp.llm.text import without_reasoning
from retrieval.embedder import EmbedderUnavailableError
from retrieval.pool import DaemonPool
from retrieval.support.entailment import EntailmentUnavailableError
from retrieval.support.finding import Findings, Support, supporting
from retrieval.support.windows import Passage

logger = logging.getLogger(__name__)

_MOST = 12
_MOST_READ = 5
_MOST_ASKED = 4  # of the served judge, for one reply
_VETO = -2.0  # how far below its yes it must be to overrule the small model
_ASKING_SECONDS = 90
_PRIORITY = IDLE_PRIORITY - 1  # after every reply, but a busy engine still gets to it
_LONGEST = 1500  # characters; a longer source is shown from its first quote on
_LEAD = 200

_finders = DaemonPool("citations", 2)  # which may wait for a model to load


@dataclass(frozen=True)
class Cited:
    citations: list[Citation] = field(default_factory=list)  # in the order of the reply
    read: list[Citation] = field(default_factory=list)  # what no judge could rule on
    is_final: bool = True

    def columns(self) -> dict[str, Any]:
        return {
            "citations": [each.model_dump() for each in self.citations],
            "passages_read": [each.model_dump() for each in self.read],
            "citations_pending": not self.is_final,
        }

    def only_of(self, file_ids: set[str]) -> "Cited":
        """Less those of other files. A web page is no file."""
        citations, read = (
            [each for each in listed if each.file_id in {"", *file_ids}]
            for listed in (self.citations, self.read)
        )
        return Cited(citations, read, self.is_final)


async def cite(
    reply: str, sources: Sequence[Source], question: str, judge: Judge, *, is_cut: bool = False
) -> AsyncGenerator[Cited]:
    """What is known so far, before each wait, and then the final result."""
    find = partial(_find, without_reasoning(reply), sources, question, is_cut=is_cut)
    found, was_read = await asyncio.wrap_future(_finders.submit(find))
    supports, doubts = found.supports, found.doubts
    certain = [each for each in supports if each.is_certain]
    settled = {each.window.passage for each in certain}
    unsure = [each for each in [*supports, *doubts] if each.window.passage not in settled]
    is_judged = bool(unsure) and await judge.trusts(QUESTION)
    if is_judged:
        yield Cited(_citations(sources, certain), is_final=False)
        asked = unsure[:_MOST_ASKED]
        margins = await asyncio.gather(*(_ask(judge, each) for each in asked))
        said = {each: odds for each, odds in zip(asked, margins, strict=True) if odds is not None}
        supports = [each for each in supports if said.get(each, 0) > _VETO]
        supports += [each for each in doubts if said.get(each, 0) > 0]
        doubts = [each for each in doubts if each not in said]
    cited = {each.window.passage for each in supports}
    unsettled = [*found.disputed, *(each.window.passage for each in doubts)]
    if not (was_read or is_judged):
        unsettled += found.nearest
    starts = {each.window.passage: each.window.quoted[0].start for each in reversed(doubts)}
    read = [at for at in dict.fromkeys(unsettled) if at not in cited][:_MOST_READ]
    yield Cited(
        _citations(sources, supports),
        [_citation(sources[at], [], starts.get(at, 0)) for at in read],
    )


async def final(
    reply: str, sources: Sequence[Source], question: str, judge: Judge, *, is_cut: bool = False
) -> Cited:
    return [each async for each in cite(reply, sources, question, judge, is_cut=is_cut)][-1]


def unconfirmed(sources: Sequence[Source], cited: Sequence[Citation]) -> Cited:
    """When the check broke off: what it had `cited`, and the other passages as read."""
    rest = [row for row in sources if not any(each.text in row.text for each in cited)]
    return Cited(list(cited), [_citation(row, [], 0) for row in rest[:_MOST_READ]])


def _find(
    reply: str, sources: Sequence[Source], question: str, *, is_cut: bool
) -> tuple[Findings, bool]:
    """And whether the small model read them."""
    passages = [Passage(row.text, row.title, row.page) for row in sources]
    find = partial(supporting, reply, passages, question, is_cut=is_cut)
    try:
        try:
            read = entailing.trusted()
            return find(embed=embedder.default.embed, read=read), read is not None
        except EntailmentUnavailableError as error:
            logger.warning("A reply's citations do without their model. %s", error)
            return find(embed=embedder.default.embed), False
    except EmbedderUnavailableError:  # which it has logged
        return find(), False
    finally:
        connection.close()


async def _ask(judge: Judge, doubt: Support) -> float | None:
    material = {"source": doubt.window.text, "claim": doubt.asked}
    return await judge.margin(QUESTION, material, priority=_PRIORITY, timeout=_ASKING_SECONDS)


def _citations(sources: Sequence[Source], supports: Sequence[Support]) -> list[Citation]:
    spans: dict[int, set[tuple[int, int]]] = {}
    for support in sorted(supports, key=lambda each: each.order):
        quoted = {(each.start, each.end) for each in support.window.quoted}
        spans.setdefault(support.window.passage, set()).update(quoted)
    found = []
    for at, own in spans.items():
        left = sorted(own)
        while left:  # The quotes of a long source may lie pages apart.
            first = left[0][0]
            near = [span for span in left if span[1] - first <= _LONGEST - _LEAD] or left[:1]
            near = left if len(sources[at].text) <= _LONGEST else near
            found.append(_citation(sources[at], near, first))
            left = [span for span in left if span not in near]
    return found[:_MOST]


def _citation(source: Source, spans: Sequence[tuple[int, int]], first: int) -> Citation:
    text = source.text
    quotes = [text[start:end] for start, end in spans]
    if len(text) > _LONGEST:
        start = text.find(" ", first - _LEAD, first) + 1 or first if first > _LEAD else 0
        text = text[start : start + _LONGEST]
    return Citation(
        file_id=source.file_id or "",
        filename=source.title,
        page=source.page,
        text=text,
        quotes=[quote for quote in quotes if quote in text],
        url=source.url or None,
    )
