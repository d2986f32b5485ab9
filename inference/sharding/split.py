"""Which part of a model each rank holds, from its config alone."""

from dataclasses import dataclass, replace

from inference.models.checkpoint import PlannedTensors
from inference.models.config import ModelConfig
from inference.models.fit import FreeMemory
from inference.models.registry import wire
from inference.models.share import IndivisibleError, Share, cut
from inference.models.size import ModelSize
from inference.options import ModelError

MAX_RANKS = 64
_NCCL_BYTES = 1_000_000_000  # its buffers come only after the KV cache has been sized


@dataclass(frozen=True)
class Split:
    """Each of the `stages` has `tensor` consecutive ranks, which work on the same layers."""

    tensor: int = 1
    stages: int = 1

    @property
    def ranks(self) -> int:
        return self.tensor * self.stages

    def share(self, config: ModelConfig, rank: int) -> Share:
        """Raises ModelError if the model's shape forbids this split."""
        layers = config["num_hidden_layers"]
        lender = wire(config, PlannedTensors(), Share())[1].first_lender
        last_start = layers - 1 if lender is None else lender
        if self.stages > last_start + 1:
            joined = (
                "" if lender is None else f", of which the last {layers - lender} share their KV"
            )
            raise ModelError(
                f"--pipeline-parallel {self.stages} needs a layer for each stage, "
                f"and the model has {layers}{joined}."
            )
        if obstacle := _obstacle(config, self.tensor):
            possible = [str(n) for n in range(2, MAX_RANKS + 1) if not _obstacle(config, n)]
            others = f"--tensor-parallel {' or '.join(possible)}, or " if possible else ""
            raise ModelError(
                f"--tensor-parallel {self.tensor} cannot divide the model's {obstacle}. "
                f"Use {others}--pipeline-parallel up to {last_start + 1}."
            )
        stage, index = divmod(rank, self.tensor)
        start = min(cut(layers, self.stages - 1, self.stages).start, last_start)
        ours = (
            range(start, layers) if stage == self.stages - 1 else cut(start, stage, self.stages - 1)
        )
        return Share(index, self.tensor, ours, has_ends=rank == 0)

    def held(self, config: ModelConfig, rank: int) -> ModelSize:
        return ModelSize.of(config, self.share(config, rank))


def free_memory_of_rank(memory: FreeMemory, local_ranks: int) -> FreeMemory:
    """Each has a GPU to itself, but ranks on a processor divide its host's memory."""
    free = max(memory.free - _NCCL_BYTES, 0) if memory.on_gpu else memory.free // local_ranks
    return replace(memory, free=free)


def _obstacle(config: ModelConfig, ranks: int) -> str | None:
    try:
        wire(config, PlannedTensors(), Share(0, ranks))
    except IndivisibleError as error:
        return str(error)
    return None
