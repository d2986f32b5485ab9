"""What every rank does, whether it leads or follows: fit its share, load it, and run steps."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from hearth_kernels.backends import PLAIN_GPU
from hearth_kernels.ops import MAX_ROWS, Backend, Runner, Span, opening_blocks, opening_span
from inference import hardware
from inference.backend import backend_for
from inference.models.config import ModelConfig
from inference.models.decoder import Decoder
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize
from inference.options import CANNOT_START, EngineOptions, ModelError
from inference.sharding import group
from inference.sharding.clock import Clock
from inference.sharding.commands import Loaded, Readiness
from inference.sharding.communicator import Communicator
from inference.sharding.heartbeat import HeartbeatMonitor
from inference.sharding.network import Shard, typical_tokens
from inference.sharding.placement import Placement, end_group
from inference.sharding.split import free_memory_of_rank


class Rank:
    """Waits for the others to join. `prepare`, `load` and `step` then come in that order."""

    backend: Backend
    held: ModelSize  # of its share
    model: Decoder
    runner: Runner

    def __init__(self, placement: Placement) -> None:
        torch.set_num_threads(1)  # until a back end wants more: the cores are the kernels'
        self.placement, self.clock = placement, Clock()
        self.monitor = HeartbeatMonitor(placement, group.join(placement), self.clock)

    def fit(self, options: EngineOptions, config: ModelConfig) -> None:
        """Raises ModelError if the split or the share's size forbids. No weights are needed."""
        placement = self.placement
        self.held = placement.split.held(config, placement.rank)
        if options.kernels in (None, PLAIN_GPU) and torch.cuda.is_available():
            if (gpus := torch.cuda.device_count()) < placement.local_ranks:
                raise ModelError(
                    f"The {placement.local_ranks} ranks on {socket.gethostname()} need a GPU each, "
                    f"and it has {gpus}."
                )
            torch.cuda.set_device(placement.local_rank)
        threads = options.threads or max(1, hardware.usable_cores() // placement.local_ranks)
        try:
            self.backend = backend_for(replace(options, threads=threads), self.held)
            self.free_memory().require(self.held)
        except ModelError as error:
            raise ModelError(f"Rank {placement.rank} cannot run its share. {error}") from error

    def free_memory(self) -> FreeMemory:
        return free_memory_of_rank(FreeMemory.of(self.backend), self.placement.local_ranks)

    def prepare(self, options: EngineOptions) -> Readiness:
        self.model = Decoder(options.model)
        self.fit(options, self.model.config)
        memory = self.free_memory()
        if memory.on_gpu:
            self.clock.device = torch.device("cuda", self.placement.local_rank)
        return Readiness(
            config=self.model.config.model_dump_json(include={"whole"}),
            on_gpu=memory.on_gpu,
            kv_tokens=options.kv_tokens
            or memory.kv_tokens(self.held, None, options.gpu_reserve_bytes),
        )

    def load(self, blocks: Sequence[int]) -> Loaded:
        split, rank = self.placement.split, self.placement.rank
        self._communicator = communicator = Communicator(split, rank, self.clock)
        least = opening_blocks(self.held.geometry, MAX_ROWS)
        with self.loading():
            shard = Shard(self.model, split, rank, communicator)
            self.runner = self.backend.load(shard, list(map(max, blocks, least)))
        if communicator.connect(calibrating=False):
            self.runner.run([opening_span(shard.geometry, typical_tokens(self.model), 0)])
        communicator.finish(0, 0)
        return Loaded(
            host=socket.gethostname(),
            backend=self.backend.name,
            weight_bytes=self.runner.weight_bytes,
            block_bytes=self.runner.block_bytes,
        )

    def step(self, batches: Sequence[Sequence[Span]]) -> Tensor:
        """On rank 0, returns the last layer's rows for the spans' outputs."""
        with self.clock.computing():
            for spans in batches:
                self.runner.run(spans)
        outputs = sum(span.outputs for spans in batches for span in spans)
        return self._communicator.finish(outputs, self.model.config.hidden_size)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """The others are in the middle of loading too, so there is no way back to another model."""
        try:
            yield
        except (ModelError, MemoryError, OSError) as error:
            cause = str(error).rstrip(".") or "it is out of memory"
            end_group(f"Rank {self.placement.rank} cannot load its share: {cause}.", CANNOT_START)
