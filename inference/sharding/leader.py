"""Rank 0. To the engine, the whole group is one runner with one KV cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from filelock import FileLock
from torch import Tensor

from hearth_kernels.ops import DeviceLogits, Logits, Network, Runner, Span, opening_span
from inference.cache.sizes import blocks_for
from inference.options import EngineOptions, ModelError
from inference.sharding import commands, group
from inference.sharding.microbatches import micro_batches
from inference.sharding.network import OutputHead
from inference.sharding.placement import Placement
from inference.sharding.rank import Rank
from inference.stats import RankStats

_NCCL_ADVICE = (
    "If the cards cannot reach each other's memory, set NCCL_P2P_DISABLE=1. "
    "NCCL_DEBUG=INFO shows what was tried."
)


class Leader:
    """`prepare` may be tried with several models. After `load`, it is that model's runner."""

    kv_tokens: int  # that every rank has room for
    weight_bytes: int
    block_bytes: tuple[int, ...]

    def __init__(self, placement: Placement) -> None:
        with group.in_step():
            self.own = Rank(placement)
        self._split, self._followers = placement.split, range(1, placement.split.ranks)
        self._outbox = group.Outbox()
        self._loaded: list[commands.Loaded] = []

    def prepare(self, name: str, options: EngineOptions) -> None:
        """Raises ModelError unless every rank has the model, and room for its share."""
        ours = self.own.prepare(options)
        command = commands.Prepare(
            model=name,
            split=self._split,
            quantization=options.quantization,
            kv_tokens=options.kv_tokens,
        )
        with self._commanding(command):
            answers = {rank: group.receive(commands.Readiness, rank) for rank in self._followers}
        for rank, theirs in answers.items():
            if theirs.refusal:
                raise ModelError(f"On rank {rank}: {theirs.refusal}")
            if theirs.config != ours.config:
                raise ModelError(f"Ranks 0 and {rank} have different versions of {name}.")
            if theirs.on_gpu != ours.on_gpu:
                raise ModelError(f"Of ranks 0 and {rank}, only one has a GPU that it can use.")
        self._on_gpu, self._cache_dir = ours.on_gpu, options.cache_dir
        self.kv_tokens = min(each.kv_tokens for each in (ours, *answers.values()))

    def load(self, network: Network, blocks: Sequence[int]) -> Runner:
        self._head = OutputHead(self.own.model, self._read_text)
        # On a GPU its checks need memory that the KV cache takes. On a CPU it is calibrated on
        # what the layers give.
        head = self._load_head() if self._on_gpu else None
        with self._packing_alone(), self._commanding(commands.Load(blocks=list(blocks))):
            self._loaded = [self.own.load(blocks)]
            self._loaded += [group.receive(commands.Loaded, rank) for rank in self._followers]
        self._head_runner = head or self._load_head()
        self._loaded[0].weight_bytes += self._head_runner.weight_bytes
        self.weight_bytes = sum(each.weight_bytes for each in self._loaded)
        by_pool = zip(*(each.block_bytes for each in self._loaded), strict=True)
        self.block_bytes = tuple(map(sum, by_pool))
        advice = _NCCL_ADVICE if self._on_gpu else ""
        with group.connecting("The first step has not finished", advice):
            self.run([opening_span(network.geometry, [0])])  # NCCL connects on first use
        with self._commanding(commands.Serve()):
            self.own.monitor.begin_serving()
        return self

    def run(self, spans: Sequence[Span]) -> Logits | DeviceLogits:
        batches = micro_batches(spans, self._split.stages, on_gpu=self._on_gpu)
        logits: Logits | DeviceLogits = np.empty((0, self.own.held.vocab_size), np.float32)
        with self._commanding(commands.Step.of(batches)):
            self._head.rows = self.own.step(batches)
            # With no outputs nobody waits for the later stages, and the next step overlaps this.
            if count := len(self._head.rows):
                with self.own.clock.computing():
                    span = Span([0] * count, 0, [[0] * blocks_for(count)], count)
                    logits = self._head_runner.run([span])
            self.own.clock.end_step()
        return logits

    def read_block(self, pool: int, block: int) -> memoryview:
        with self._commanding(commands.ReadBlock(pool=pool, block=block)):
            theirs = [
                group.receive_bytes(self._loaded[r].block_bytes[pool], r) for r in self._followers
            ]
            return memoryview(b"".join([self.own.runner.read_block(pool, block), *theirs]))

    def write_block(self, pool: int, block: int, data: memoryview) -> None:
        with self._commanding(commands.WriteBlock(pool=pool, block=block)):
            start = self._loaded[0].block_bytes[pool]
            self.own.runner.write_block(pool, block, data[:start])
            for rank in self._followers:
                stop = start + self._loaded[rank].block_bytes[pool]
                self._outbox.post_bytes(data[start:stop], rank)
                start = stop

    def stats(self) -> tuple[RankStats, ...]:
        timings = self.own.monitor.timings()
        return tuple(
            RankStats(
                rank,
                loaded.host,
                loaded.backend,
                loaded.weight_bytes,
                timings[rank].step_seconds,
                timings[rank].busy_seconds,
            )
            for rank, loaded in enumerate(self._loaded)
        )

    @contextmanager
    def _packing_alone(self) -> Iterator[None]:
        """A rank that packs its weights holds their lock while it waits for the other ranks.

        Two groups with one cache could each get some of those locks, so they take turns.
        """
        if self._on_gpu:
            yield
            return
        name = f"{self.own.model.name}.{self._split.tensor}x{self._split.stages}.lock"
        with self.own.loading(), FileLock(self._cache_dir / "weights" / name):
            yield

    def _load_head(self) -> Runner:
        with self.own.loading():
            return self.own.backend.load(self._head, [1])

    def _read_text(self, tokens: Sequence[int]) -> Tensor:
        batches = [[opening_span(self.own.model.geometry, tokens, len(tokens))]]
        with self._commanding(commands.Step.of(batches)):
            return self.own.step(batches)

    @contextmanager
    def _commanding(self, command: commands.Command) -> Iterator[None]:
        """Has the others do their part, while the block does rank 0's."""
        with group.in_step(), self.own.monitor.expecting_progress():
            self._outbox.post(command, self._followers)
            yield
            self._outbox.flush()
