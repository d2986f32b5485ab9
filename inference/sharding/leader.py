"""Rank 0. To the engine, the whole group is one runner with one KV cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from filelock import FileLock
from torch import Tensor

from hearth_kernels.ops import DeviceLogits, Logits, Network, Runner, Span
from inference.cache.table import blocks_for
from inference.options import EngineOptions, ModelError
from inference.sharding import group, orders
from inference.sharding.microbatches import micro_batches
from inference.sharding.network import Head
from inference.sharding.place import Place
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
    block_bytes: int

    def __init__(self, place: Place) -> None:
        with group.in_step():
            self.own = Rank(place)
        self._split, self._followers = place.split, range(1, place.split.ranks)
        self._outbox = group.Outbox()
        self._loaded: list[orders.Loaded] = []

    def prepare(self, name: str, options: EngineOptions) -> None:
        """Raises ModelError unless every rank has the model, and room for its share."""
        ours = self.own.prepare(options)
        order = orders.Prepare(
            model=name,
            split=self._split,
            quantization=options.quantization,
            kv_tokens=options.kv_tokens,
        )
        with self._ordering(order):
            answers = {rank: group.receive(orders.Prepared, rank) for rank in self._followers}
        for rank, theirs in answers.items():
            if theirs.refusal:
                raise ModelError(f"On rank {rank}: {theirs.refusal}")
            if theirs.config != ours.config:
                raise ModelError(f"Ranks 0 and {rank} have different versions of {name}.")
            if theirs.on_card != ours.on_card:
                raise ModelError(f"Of ranks 0 and {rank}, only one has a GPU that it can use.")
        self._on_card, self._cache_dir = ours.on_card, options.cache_dir
        self.kv_tokens = min(each.kv_tokens for each in (ours, *answers.values()))

    def load(self, network: Network, blocks: int) -> Runner:
        self._head = Head(self.own.model, self._read_text)
        # On a card its checks need memory that the KV cache takes. On a CPU it is calibrated on
        # what the layers give.
        head = self._load_head() if self._on_card else None
        with self._packing_alone(), self._ordering(orders.Load(blocks=blocks)):
            self._loaded = [self.own.load(blocks)]
            self._loaded += [group.receive(orders.Loaded, rank) for rank in self._followers]
        self._head_runner = head or self._load_head()
        self._loaded[0].weight_bytes += self._head_runner.weight_bytes
        self.weight_bytes = sum(each.weight_bytes for each in self._loaded)
        self.block_bytes = sum(each.block_bytes for each in self._loaded)
        advice = _NCCL_ADVICE if self._on_card else ""
        with group.connecting("The first step has not finished", advice):
            self.run([Span([0], 0, [0], 1)])  # NCCL connects on first use
        with self._ordering(orders.Serve()):
            self.own.watch.begin_serving()
        return self

    def run(self, spans: Sequence[Span]) -> Logits | DeviceLogits:
        batches = micro_batches(spans, self._split.stages, on_card=self._on_card)
        logits: Logits | DeviceLogits = np.empty((0, self.own.held.vocab_size), np.float32)
        with self._ordering(orders.Step.of(batches)):
            self._head.rows = self.own.step(batches)
            # With no outputs nobody waits for the later stages, and the next step overlaps this.
            if count := len(self._head.rows):
                with self.own.clock.computing():
                    span = Span([0] * count, 0, [0] * blocks_for(count), count)
                    logits = self._head_runner.run([span])
            self.own.clock.end_step()
        return logits

    def read_block(self, block: int) -> memoryview:
        with self._ordering(orders.ReadBlock(block=block)):
            theirs = [group.receive_bytes(self._loaded[r].block_bytes, r) for r in self._followers]
            return memoryview(b"".join([self.own.runner.read_block(block), *theirs]))

    def write_block(self, block: int, data: memoryview) -> None:
        with self._ordering(orders.WriteBlock(block=block)):
            start = self._loaded[0].block_bytes
            self.own.runner.write_block(block, data[:start])
            for rank in self._followers:
                stop = start + self._loaded[rank].block_bytes
                self._outbox.post_bytes(data[start:stop], rank)
                start = stop

    def stats(self) -> tuple[RankStats, ...]:
        readings = self.own.watch.readings()
        return tuple(
            RankStats(
                rank,
                loaded.host,
                loaded.backend,
                loaded.weight_bytes,
                readings[rank].step_seconds,
                readings[rank].busy_seconds,
            )
            for rank, loaded in enumerate(self._loaded)
        )

    @contextmanager
    def _packing_alone(self) -> Iterator[None]:
        """A rank that packs its weights holds their lock while it waits for the other ranks.

        Two groups with one cache could each get some of those locks, so they take turns.
        """
        if self._on_card:
            yield
            return
        name = f"{self.own.model.name}.{self._split.tensor}x{self._split.stages}.lock"
        with self.own.loading(), FileLock(self._cache_dir / "weights" / name):
            yield

    def _load_head(self) -> Runner:
        with self.own.loading():
            return self.own.backend.load(self._head, 1)

    def _read_text(self, tokens: Sequence[int]) -> Tensor:
        batches = [[Span(tokens, 0, range(blocks_for(len(tokens))), len(tokens))]]
        with self._ordering(orders.Step.of(batches)):
            return self.own.step(batches)

    @contextmanager
    def _ordering(self, order: orders.Order) -> Iterator[None]:
        """Has the others do their part, while the block does rank 0's."""
        with group.in_step(), self.own.watch.expecting_progress():
            self._outbox.post(order, self._followers)
            yield
            self._outbox.flush()
