"""What every rank does, whether it leads or follows: fit its share, load it, and run steps."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from hearth_kernels.backends import PLAIN_GPU
from hearth_kernels.ops import MAX_ROWS, Backend, Runner, Span
from inference import hardware
from inference.backend import backend_for
from inference.cache.table import blocks_for
from inference.models.config import ModelConfig
from inference.models.decoder import Decoder
from inference.models.fit import Room
from inference.options import CANNOT_START, EngineOptions, ModelError
from inference.sharding import group
from inference.sharding.clock import Clock
from inference.sharding.links import Links
from inference.sharding.network import Shard, typical_tokens
from inference.sharding.orders import Loaded, Prepared
from inference.sharding.place import Place, end_group
from inference.sharding.split import room_of_rank
from inference.sharding.watch import Watch


class Rank:
    """Waits for the others to join. `prepare`, `load` and `step` then come in that order."""

    backend: Backend
    held: ModelConfig  # a model of the size of its share
    model: Decoder
    runner: Runner

    def __init__(self, place: Place) -> None:
        torch.set_num_threads(1)  # until a back end wants more: the cores are the kernels'
        self.place, self.clock = place, Clock()
        self.watch = Watch(place, group.join(place), self.clock)

    def fit(self, options: EngineOptions, config: ModelConfig) -> None:
        """Raises ModelError if the split or the share's size forbids. No weights are needed."""
        place = self.place
        self.held = place.split.held(config, place.rank)
        if options.kernels in (None, PLAIN_GPU) and torch.cuda.is_available():
            if (cards := torch.cuda.device_count()) < place.local_ranks:
                raise ModelError(
                    f"The {place.local_ranks} ranks on {socket.gethostname()} need a GPU each, "
                    f"and it has {cards}."
                )
            torch.cuda.set_device(place.local_rank)
        threads = options.threads or max(1, hardware.usable_cores() // place.local_ranks)
        try:
            self.backend = backend_for(replace(options, threads=threads), self.held)
            self.room().require(self.held)
        except ModelError as error:
            raise ModelError(f"Rank {place.rank} cannot run its share. {error}") from error

    def room(self) -> Room:
        return room_of_rank(Room.of(self.backend), self.place.local_ranks)

    def prepare(self, options: EngineOptions) -> Prepared:
        self.model = Decoder(options.model)
        self.fit(options, self.model.config)
        room = self.room()
        if room.on_card:
            self.clock.device = torch.device("cuda", self.place.local_rank)
        return Prepared(
            config=self.model.config.model_dump_json(),
            on_card=room.on_card,
            kv_tokens=options.kv_tokens
            or room.kv_tokens(self.held, None, options.gpu_reserve_bytes),
        )

    def load(self, blocks: int) -> Loaded:
        split, rank = self.place.split, self.place.rank
        self._links = links = Links(split, rank, self.clock)
        text_blocks = range(blocks_for(MAX_ROWS))
        with self.loading():
            shard = Shard(self.model, split, rank, links)
            self.runner = self.backend.load(shard, max(blocks, len(text_blocks)))
        if links.connect(calibrating=False):
            self.runner.run([Span(typical_tokens(self.model), 0, text_blocks, 0)])
        links.finish(0, 0)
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
        return self._links.finish(outputs, self.model.config.hidden_size)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """The others are in the middle of loading too, so there is no way back to another model."""
        try:
            yield
        except (ModelError, MemoryError, OSError) as error:
            cause = str(error).rstrip(".") or "it is out of memory"
            end_group(f"Rank {self.place.rank} cannot load its share: {cause}.", CANNOT_START)
