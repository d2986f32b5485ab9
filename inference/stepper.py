"""The engine's work, one step at a time, on one thread: schedule, draft, run, sample."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from hearth_kernels.ops import BLOCK_TOKENS, Backend, DeviceLogits, Draw, KvCache
from inference.cache.pools import Cache
from inference.completion import Completion, Listener
from inference.loaded import LoadedModel
from inference.request import GrammarError, Request
from inference.sampling import DeviceRow, Sampler
from inference.scheduler import Scheduler
from inference.sequence import Sequence, Work
from inference.speculation.speculator import Speculator
from inference.stats import EngineStats, PoolStats

logger = logging.getLogger(__name__)


class Stepper:
    def __init__(
        self,
        backend: Backend,
        target: LoadedModel,
        cache: Cache,
        scheduler: Scheduler,
        speculator: Speculator,
    ) -> None:
        self._backend, self._target, self._cache = backend, target, cache
        self._scheduler, self._speculator = scheduler, speculator
        self._completions: dict[Sequence, Completion] = {}
        self._arrivals = itertools.count()
        self._steps = self._computed = self._drafted = self._accepted = 0

    @property
    def busy(self) -> bool:
        return bool(self._completions)

    def add(self, request: Request, index: int, listener: Listener) -> Callable[[], None]:
        """Returns a function that cancels the request, between steps."""
        sequence = Sequence(request, next(self._arrivals), self._cache)
        sampler = Sampler(request, self._target.model.geometry.vocab_size, self._backend)
        completion = self._completions[sequence] = Completion(sequence, sampler, index, listener)
        self._scheduler.add(sequence)
        with self._attending(completion):
            completion.begin()
        return lambda: self._remove(sequence)

    def step(self) -> None:
        try:
            self._step()
        except Exception:
            logger.exception("A step failed, and with it the requests that were running.")
            self.fail_all("The engine failed while computing. Its log has the cause.", queued=False)
            self._cache.forget_contents()
            self._speculator.forget_contents()

    def fail_all(self, message: str, *, queued: bool = True) -> None:
        for sequence, completion in list(self._completions.items()):
            if queued or sequence.running:
                with self._attending(completion):
                    completion.fail(message)

    def stats(self) -> EngineStats:
        sequences, pools = list(self._scheduler.sequences), tuple(self._pool_stats())
        running = sum(sequence.running for sequence in sequences)
        kv_bytes = sum(pool.block_bytes for pool in pools if pool.kind != "state")
        return EngineStats(
            steps=self._steps,
            running=running,
            queued=len(sequences) - running,
            blocks_total=sum(pool.blocks_total for pool in pools),
            blocks_in_use=sum(pool.blocks_in_use for pool in pools),
            preemptions=self._scheduler.preemptions,
            computed_tokens=self._computed,
            drafted_tokens=self._drafted,
            accepted_tokens=self._accepted,
            restored_tokens=max(pool.restored_blocks for pool in pools) * BLOCK_TOKENS,
            weight_bytes=self._target.runner.weight_bytes,
            draft_weight_bytes=self._speculator.weight_bytes,
            layer_weights=self._target.model.size.active_weights,
            kv_bytes_per_token=kv_bytes // BLOCK_TOKENS,
            backend=self._backend.name,
            pools=pools,
        )

    def _pool_stats(self) -> Iterator[PoolStats]:
        shapes, sizes = self._target.model.geometry.pools, self._target.runner.block_bytes
        for shape, block_bytes, pool in zip(shapes, sizes, self._cache.pools, strict=True):
            yield PoolStats(
                ("window" if shape.window else "full") if isinstance(shape, KvCache) else "state",
                block_bytes,
                pool.size,
                pool.size - pool.available,
                pool.spill.restored_blocks if pool.spill else 0,
            )

    def _step(self) -> None:
        started = time.perf_counter()
        step = self._scheduler.schedule()
        completions = [self._completions[work.sequence] for work in step]
        decoding = all(work.end - work.start == 1 and not work.sequence.gap for work in step)
        if not decoding or len(step) < len(self._completions):
            self._report_waiting(step)
        if not step:  # all its time went to the spill store
            return
        if decoding:
            for work, draft in zip(step, self._speculator.propose(completions), strict=True):
                self._scheduler.add_draft(work, draft)

        spans = [work.span() for work in step]
        result = self._target.run(spans)
        logits = result if isinstance(result, np.ndarray) else self._draw_ahead(result, step)
        self._steps += 1
        row = 0
        for work, span, completion in zip(step, spans, completions, strict=True):
            with self._attending(completion):
                completion.advance(work, logits[row : row + span.outputs])
            row += span.outputs
            self._computed += work.end - work.start
            self._drafted += len(work.draft)
            self._accepted += completion.accepted_drafts
        if decoding:
            self._speculator.observe(step, time.perf_counter() - started)

    def _draw_ahead(self, logits: DeviceLogits, step: list[Work]) -> list[DeviceRow]:
        """All requests' tokens in one go, so that the host waits for the GPU only once."""
        rows, draws, first = [DeviceRow(logits, row) for row in range(len(logits))], list[Draw](), 0
        for work in step:
            draws += self._completions[work.sequence].plan(work, first)
            first += work.outputs + len(work.draft)
        for draw, drawn in zip(draws, logits.draw(draws), strict=True):
            rows[draw.row].drawn = drawn
        return rows

    def _report_waiting(self, step: list[Work]) -> None:
        read = {work.sequence: work.start for work in step}
        queue = itertools.count(1)
        for sequence in list(self._scheduler.sequences):
            completion = self._completions[sequence]
            position = 0 if sequence.running else next(queue)
            completion.report_waiting(position, read.get(sequence, sequence.prompt_read))

    @contextmanager
    def _attending(self, completion: Completion) -> Iterator[None]:
        """Keeps one request's fault from harming the others, and retires it when it ends."""
        try:
            yield
        except GrammarError as error:
            completion.fail(str(error), grammar_failed=True)
        except Exception as error:
            logger.exception("A request failed.")
            completion.fail(f"The request failed in the engine: {error}")
        if completion.finish_reason:
            self._remove(completion.sequence)

    def _remove(self, sequence: Sequence) -> None:
        if self._completions.pop(sequence, None):
            self._scheduler.remove(sequence)
            self._speculator.forget(sequence)
