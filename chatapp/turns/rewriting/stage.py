"""Stage: rewrite whole files, in the place of an ordinary reply."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

from django.db import connection

from chatapp.base import background
from chatapp.base.database import query
from chatapp.base.errors import RefusalError, TooLongError
from chatapp.base.text import paragraphs
from chatapp.conversations.models import Status
from chatapp.conversations.values import Waiting
from chatapp.knowledge.models import File
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about
from chatapp.policies import checks
from chatapp.turns import output
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.piecework.gauge import Stretch
from chatapp.turns.piecework.packing import packed
from chatapp.turns.piecework.worker import AT_ONCE, Part, Report, Worker
from chatapp.turns.request import TurnRequest
from chatapp.turns.rewriting import asking, delivery, opening
from chatapp.turns.rewriting.documents import Document, Outcome
from chatapp.turns.rewriting.pieces import Form
from chatapp.turns.rewriting.result import Comparison, Result
from inference.client import EngineError
from retrieval.reading import UnreadableError

logger = logging.getLogger(__name__)

R = TypeVar("R")

MOST_TOKENS = 1_000_000  # of the files of one message
_PART_TOKENS = 500  # a small model drops more of a longer part, and a retry costs more
_EXTERNAL_PART_TOKENS = 1500
_SHARE_SECONDS = 0.004  # between partial results, for each piece in them

# Opening a file and comparing texts take a while, which must not be the database's threads'.
_pool = ThreadPoolExecutor(max_workers=2, thread_name_prefix="rewriting")


async def rewrite(turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> None:
    """Rewrite `turn.to_rewrite` as the message asks, and end the reply."""
    _refuse_too_long(turn.to_rewrite)
    worker = await Worker.begin(turn, model, buffer)
    with buffer.timing("writing"):
        said = [await _Job(worker, file).run() for file in turn.to_rewrite]
    buffer.update(raw="", text="")  # of a try that ended in these very words
    try:
        await output.release(turn, _whole(paragraphs(said)), buffer)
    finally:
        if buffer.progress.status == Status.COMPLETE:
            background.spawn(worker.finished.forget())  # this task ends with its reply


class _Job:
    """One file's way from its text to its result."""

    def __init__(self, worker: Worker, file: File) -> None:
        self._worker, self._file = worker, file
        self._document = Document([], "")
        self._outcomes: dict[int, Outcome] = {}  # by piece
        self._hopeless = 0  # parts of which nothing could be used, while that is true of all
        self._shared_at, self._will_share, self._sharing = 0.0, False, asyncio.Lock()

    async def run(self) -> str:
        """Returns what the reply says of it."""
        worker, file = self._worker, self._file
        most = _EXTERNAL_PART_TOKENS if worker.model.external else _PART_TOKENS
        size = min(most, worker.brief.room // 6)
        await self._open(size)
        try:
            await self._go_through("Rewriting", await _aside(self._runs, size), again=False)
            if not self._has_any():
                await self._give_up()
            comparison = await _aside(self._comparison)
            if same := await _aside(comparison.passed_over):
                await self._go_through("Checking", [[at] for at in same], again=True)
                comparison = await _aside(self._comparison)
        except asyncio.CancelledError:
            if not worker.turn.is_temporary:
                background.spawn(self._keep_stopped())
            raise
        except (RefusalError, EngineError):
            await self._share()
            raise
        result = await _aside(comparison.result)
        await worker.refuse_if_gone(file)
        await delivery.put(worker.turn, worker.buffer, file, result, is_whole=True)
        words = paragraphs([result.words, self._omissions()])
        if worker.brief.length == "same":
            return words
        return paragraphs([words, await _aside(comparison.proportion)])  # it was not checked

    def _omissions(self) -> str:
        fate = "is not in the result" if self._document.is_converted else "was not rewritten"
        listed = self._file.omissions_in_words
        return listed and f"**Some of the file {fate}.** {listed}"

    async def _open(self, size: int) -> None:
        worker, cancelled = self._worker, threading.Event()

        def progress(_: float) -> None:
            if cancelled.is_set():
                raise InterruptedError

        worker.buffer.wait(Waiting(reason="files"))
        await worker.refuse_if_gone(self._file)
        try:
            self._document = await _aside(
                opening.read, worker.turn.user, self._file, size, progress
            )
        except UnreadableError as error:
            raise RefusalError(f"“{self._file.name}” could not be read. {error}") from None
        finally:
            cancelled.set()
        if not any(piece.is_editable for piece in self._document.pieces):
            raise RefusalError(f"“{self._file.name}” has no text to rewrite outside code blocks.")
        self._outcomes = await _aside(self._unedited)

    def _unedited(self) -> dict[int, Outcome]:
        """No model sees these, but the result must not hold what the policy's lists forbid."""
        outcomes = {}
        for at, piece in enumerate(self._document.pieces):
            if piece.form == Form.LAYOUT:
                outcomes[at] = Outcome(piece.text)
            elif piece.form == Form.CODE:
                verdict = checks.scan(self._worker.turn.policy, piece.text)
                kept = Outcome(verdict.text, redacted=verdict.text if verdict.redacted else "")
                outcomes[at] = Outcome("", asking.WITHHELD) if verdict.blocked else kept
        return outcomes

    def _runs(self, size: int) -> list[list[int]]:
        """The pieces of each part: prose, or rows of one table."""
        pieces, runs = self._document.pieces, []
        editable = (at for at, piece in enumerate(pieces) if piece.is_editable)

        def table(at: int) -> str:
            return pieces[at].header or pieces[at].text if pieces[at].form == Form.ROW else ""

        for _, group in groupby(editable, table):
            alike = list(group)
            sizes = [about(pieces[at].text) + 1 for at in alike]
            runs += [alike[run.start : run.stop] for run in packed(sizes, size)]
        return runs

    async def _go_through(self, doing: str, runs: Sequence[list[int]], *, again: bool) -> None:
        pieces, parts = self._document.pieces, []
        for number, run in enumerate(runs, 1):
            texts = [pieces[at].text for at in run]
            tokens = max(sum(map(len, texts)) // 4, 1)
            stretch = Stretch(self._file, pieces[run[0]].page, number, len(runs), tokens)
            do, take = partial(self._do, run, again), partial(self._take, run, again)
            parts.append(Part(stretch, [doing, run[0], texts], do, take))
        await self._worker.go_through(doing, parts)

    async def _do(self, run: list[int], again: bool, report: Report) -> list[tuple[Any, ...]]:
        pieces = [self._document.pieces[at] for at in run]
        outcomes = await asking.rewrite(self._worker, pieces, report, again=again)
        return [astuple(outcome) for outcome in outcomes]

    async def _take(self, run: list[int], again: bool, result: Sequence[Sequence[str]]) -> None:
        outcomes = [Outcome(*each) for each in result]
        pairs = zip(run, outcomes, strict=True)
        self._outcomes |= {at: each for at, each in pairs if not (again and each.fault)}
        if all(each.fault and each.text for each in outcomes):
            self._hopeless += 1
            if self._hopeless >= 2 * AT_ONCE and not self._has_any():
                await self._give_up()
        # A temporary chat's tab hears nothing after Stop, so it must have the result by then.
        if self._worker.turn.is_temporary and not self._will_share:
            self._will_share = True  # also what is finished meanwhile
            due = self._shared_at + _SHARE_SECONDS * len(self._outcomes)
            await asyncio.sleep(due - time.monotonic())
            async with self._sharing:
                self._will_share, self._shared_at = False, time.monotonic()
                await self._share()

    def _has_any(self) -> bool:
        pieces = self._document.pieces
        return any(pieces[at].is_editable and not one.fault for at, one in self._outcomes.items())

    async def _give_up(self) -> None:
        await self._worker.finished.forget()  # so that Retry tries
        faults = [outcome.fault for outcome in self._outcomes.values() if outcome.fault]
        cause = max(set(faults), key=faults.count)
        raise self._worker.refusal or RefusalError(
            f"Nothing of “{self._file.name}” could be rewritten, as {cause}."
        )

    def _comparison(self) -> Comparison:
        """Up to the first piece that is not done."""
        outcomes: list[Outcome] = []
        while outcome := self._outcomes.get(len(outcomes)):
            outcomes.append(outcome)
        return Comparison(self._file.name, self._document, outcomes)

    async def _partial(self) -> Result | None:
        comparison = await _aside(self._comparison)
        return await _aside(comparison.partial) if comparison.revisions else None

    async def _share(self) -> None:
        """Put what is finished on the reply, if it can be."""
        worker = self._worker
        try:
            await worker.refuse_if_gone(self._file)
            if result := await self._partial():
                await delivery.put(worker.turn, worker.buffer, self._file, result, is_whole=False)
        except RefusalError as refusal:
            logger.info("A partial result was not kept: %s", type(refusal).__name__)

    async def _keep_stopped(self) -> None:
        try:
            await self._worker.refuse_if_gone(self._file)
            if result := await self._partial():
                await query(delivery.put_on_stopped, self._worker.turn, self._file, result)
        except RefusalError as refusal:
            logger.info("A partial result was not kept: %s", type(refusal).__name__)


def _refuse_too_long(files: Sequence[File]) -> None:
    if (tokens := sum(file.tokens for file in files)) > MOST_TOKENS:
        raise TooLongError(
            f"These files have about {tokens:,} tokens, and one message can have "
            f"{MOST_TOKENS:,} rewritten. Split them up."
        )


async def _aside(function: Callable[..., R], *arguments: Any) -> R:
    def call() -> R:
        try:
            return function(*arguments)
        finally:
            connection.close()

    return await asyncio.get_running_loop().run_in_executor(_pool, call)


async def _whole(words: str) -> AsyncGenerator[str]:
    yield words
