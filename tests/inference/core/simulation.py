"""The stepper and all below it, over a runner that has no model.

Each slot of KV, and each state, holds a digest of the tokens up to there, of their images and of
the salt of whoever wrote it. So whatever is shared, released, evicted, restored or rolled back
wrongly shows as soon as a span reads it.
"""

from collections import Counter
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from hearth_kernels.ops import MAX_ROWS, RELEASED, Geometry, KvCache, StateCache
from inference.cache.pools import Cache
from inference.cache.sizes import pool_blocks
from inference.cache.spill import SpillStore, in_memory
from inference.pace import Pace
from inference.request import Output, Request, Sampling
from inference.scheduler import PrefillBudget, Scheduler
from inference.speculation.draft import Drafter
from inference.speculation.speculator import Speculator
from inference.stepper import Stepper

VOCABULARY, FORCED = 256, 2
_FULL, _STATE = KvCache(1, 1, 1), StateCache(1, 1, 1, 1, 1, 2)
GEOMETRIES = {
    "full": Geometry((_FULL,), VOCABULARY),
    "windowed": Geometry((KvCache(1, 1, 1, window=40), _FULL), VOCABULARY),
    "only windows": Geometry((KvCache(1, 1, 1, window=33),), VOCABULARY),
    "recurrent": Geometry((_FULL,), VOCABULARY, _STATE),
    "everything": Geometry((_FULL, KvCache(1, 1, 1, window=7), _FULL), VOCABULARY, _STATE),
    "longrope": Geometry((_FULL, KvCache(1, 1, 1, window=7)), VOCABULARY, _STATE, short_tokens=70),
}
_NOISE = np.random.default_rng(0).integers(1 << 62, size=20_000)


def digests(request, tokens, is_long=False):
    terms = (np.array(tokens) + 1) * _NOISE[: len(tokens)]
    for image in request.images:
        terms[image.starts[0] :] += image.digest[0]
    terms[request.cache_salt_from :] += 1000 * sum(request.cache_salt.encode())
    return np.cumsum(terms) + (is_long << 40)


def choice(digest):
    """So few that an n-gram is often right, and often wrong."""
    return int(digest >> 40) % 2


class Memory:
    def __init__(self, *pools):
        self.pools = [np.zeros(shape, np.int64) for shape in pools]
        self.block_bytes = tuple(pool[0].nbytes for pool in self.pools)

    def read_block(self, pool, block):
        return self.pools[pool][block].view(np.uint8).data

    def write_block(self, pool, block, data):
        self.read_block(pool, block)[:] = data


class CheckingRunner(Memory):
    weight_bytes = 1

    def __init__(self, geometry, blocks, *, is_draft):
        sizes = [16 if isinstance(pool, KvCache) else 1 for pool in geometry.pools]
        super().__init__(*zip(blocks, sizes, strict=True))
        self.geometry, self.is_draft = geometry, is_draft
        self.owners, self.fails, self._drafted = {}, False, {}

    def run(self, spans):
        assert sum(len(span.tokens) for span in spans) <= MAX_ROWS
        truths = [self._truth(span) for span in spans]
        if self.geometry.state:
            self._recur(spans, truths)
        for span, truth in zip(spans, truths, strict=True):
            for pool, slots in self._slots(span, visible=False):
                pool[slots] = 0 if self.fails else truth[span.position :]
        if self.fails:
            raise RuntimeError("The device failed.")
        chosen = []
        for span, truth in zip(spans, truths, strict=True):
            for pool, slots in self._slots(span, visible=True):
                assert (pool[slots] == truth[-len(slots[0]) :]).all()
            outputs = truth[len(truth) - span.outputs :]
            chosen += [choice(each) ^ (self.is_draft and each % 5 == 0) for each in outputs]
        logits = np.zeros((len(chosen), VOCABULARY), np.float32)
        logits[range(len(chosen)), chosen] = 9
        return logits

    def _truth(self, span):
        tokens, request = self.owners[id(span.blocks)]
        start, end = span.position, span.position + len(span.tokens)
        assert span.tokens
        if not self.is_draft:
            runs = [(a - start, b - start) for a, b in request.together if a < end and start < b]
            assert list(span.together) == runs
            assert all(a >= 0 and b <= end - start for a, b in runs)
        drafted = self._drafted[id(span.blocks)] if start > len(tokens) else []
        before = [*tokens, *drafted][:start]
        self._drafted[id(span.blocks)] = [*before, *span.tokens][len(tokens) :]
        assert span.is_long == self.geometry.is_long(max(len(tokens), end))
        return digests(request, [*before, *span.tokens], span.is_long)

    def _slots(self, span, *, visible):
        for pool, shape, blocks in zip(self.pools, self.geometry.caches, span.blocks, strict=False):
            behind = (shape.window or len(_NOISE)) - 1 if visible else 0
            positions = np.arange(max(0, span.position - behind), span.position + len(span.tokens))
            found = np.array(blocks)[positions // 16]
            assert RELEASED not in found
            yield pool, (found, positions % 16)

    def _recur(self, spans, truths):
        states = self.pools[-1][:, 0]
        users = Counter(
            block
            for span in spans
            for block in {span.state.source, *dict(span.state.saves).values()}
        )
        for span, truth in zip(spans, truths, strict=True):
            source, saves = span.state
            assert (source is None) == (span.position == 0)
            assert source is None or states[source] == truth[span.position - 1]
            assert saves == sorted(saves)
            assert saves[-1][0] == len(span.tokens)
            for count, block in saves:
                assert users[block] == 1
                states[block] = 0 if self.fails else truth[span.position + count - 1]


class Simulation:
    """A token takes a second, so a budget's seconds are tokens. Replies are checked as they end."""

    def __init__(
        self,
        kind="full",
        *,
        tokens=1024,
        states=None,
        max_running=8,
        chunk=64,
        rows=128,
        spill_blocks=0,
        speculation="off",
    ):
        geometry = GEOMETRIES[kind]
        blocks = list(pool_blocks(geometry, tokens))
        if geometry.state and states:
            blocks[-1] = states
        target, drafter = _loaded(geometry, blocks), None
        self.runner, self.files = target.runner, [in_memory() for _ in blocks]
        spills = [
            SpillStore(self.runner, pool, file, spill_blocks * 4096)
            for pool, file in enumerate(self.files)
        ]
        self.cache = _watched(Cache(geometry, blocks, spills if spill_blocks else ()), self.runner)
        self.caches = [self.cache]
        if speculation == "draft":
            draft = _loaded(geometry, blocks, is_draft=True)
            self.caches.append(_watched(Cache(geometry, blocks), draft.runner))
            with patch("inference.speculation.draft.Cache", return_value=self.caches[1]):
                drafter = Drafter(draft)
        budget = PrefillBudget(chunk, chunk / 2, 16, restored_bytes_per_second=16, rows=rows)
        self.scheduler = Scheduler(self.cache, max_running, target.pace, budget)
        backend = SimpleNamespace(name="", sample=lambda logits, *_: int(logits.argmax()))
        speculator = Speculator(speculation, target, drafter)
        self.stepper = Stepper(backend, target, self.cache, self.scheduler, speculator)
        self.finished, self.cancels, self._heard = [], {}, []

    @property
    def computed(self):
        return self.stepper.stats().computed_tokens

    def add(self, prompt, max_tokens=1, **options):
        request = Request(prompt, max_tokens, Sampling(temperature=0), **options)
        cancel = self.stepper.add(request, 0, lambda event: self._hear(sequence, event))
        (sequence,) = (each for each in self.scheduler.sequences if each.request is request)
        self.cancels[sequence] = cancel
        return sequence

    def reply(self, prompt, max_tokens=1, **options):
        sequence = self.add(prompt, max_tokens, **options)
        self.drain()
        return sequence

    def step(self):
        """Returns how many known tokens of each sequence it computed."""
        schedule, planned, self._heard = self.scheduler.schedule, [], []
        self.scheduler.schedule = lambda: planned.extend(schedule()) or planned
        # `step` would take a failed assertion for a failed device.
        (self.stepper.step if self.runner.fails else self.stepper._step)()
        del self.scheduler.schedule
        for sequence, output in self._heard:
            self._check(sequence, output)
        return {work.sequence: work.end - work.start for work in planned}

    def drain(self):
        for _ in range(5000):
            if not self.scheduler.sequences:
                assert all(p.available == p.size for cache in self.caches for p in cache.pools)
                return
            self.step()
        raise AssertionError("The scheduler makes no progress.")

    def _hear(self, sequence, event):
        if isinstance(event, Output):
            self._heard.append((sequence, event))

    def _check(self, sequence, output):
        request, tokens, is_long = sequence.request, sequence.tokens, self.runner.geometry.is_long
        if output.finish_reason == "error":
            assert self.runner.fails, output.error
            return
        if output.prompt_logprobs:
            expected = map(choice, digests(request, request.prompt, is_long(len(request.prompt))))
            for scored, token, best in zip(output.prompt_logprobs, tokens[1:], expected):  # noqa: B905
                assert (scored.token, scored.logprob > -1) == (token, token == best)
            assert len(output.prompt_logprobs) == len(request.prompt) - 1
        if output.finish_reason:
            assert sequence.generated == request.max_tokens
            assert output.cached_tokens < len(request.prompt)
            truths = [digests(request, tokens, each) for each in (False, True)]
            for position in range(len(request.prompt), len(tokens)):
                assert tokens[position] in (FORCED, choice(truths[is_long(position)][position - 1]))
            self.finished.append(sequence)


class Forcing:
    """A grammar that allows anything, and now and then forces a run of tokens."""

    def __init__(self):
        self._sampled = 0

    def begin(self):
        return ()

    def allowed(self):
        return np.full(VOCABULARY // 32, -1, np.int32)

    def advance(self, token):
        self._sampled += 1
        return [FORCED] * (self._sampled % 3 == 0) * (self._sampled * 2 % 19)


def _loaded(geometry, blocks, *, is_draft=False):
    runner = CheckingRunner(geometry, blocks, is_draft=is_draft)
    config, size = SimpleNamespace(context_length=len(_NOISE)), SimpleNamespace(active_weights=1)
    return SimpleNamespace(
        model=SimpleNamespace(geometry=geometry, config=config, size=size),
        blocks=blocks,
        runner=runner,
        run=runner.run,
        pace=Pace(1e9, 0.001 if is_draft else 0.999),
    )


def _watched(cache, runner):
    """A span does not say whose it is, so the runner is told whose each table is."""
    make = cache.table

    def table(tokens, request):
        made = make(tokens, request)
        runner.owners[id(made.blocks)] = tokens, request
        return made

    cache.table = table
    return cache
