"""Which part of a model each rank holds, from its config alone."""

from dataclasses import dataclass, replace

from inference.models.config import ModelConfig
from inference.models.fit import FreeMemory
from inference.options import ModelError

MAX_RANKS = 64
_NCCL_BYTES = 1_000_000_000  # its buffers come only after the KV cache has been sized
_COLUMNS = 128  # a multiple of what the kernels pad to, and of the usual groups of scales


@dataclass(frozen=True)
class ShardSpec:
    layers: range
    heads: range
    kv_heads: range
    columns: range  # of a dense layer's hidden width
    experts: range


@dataclass(frozen=True)
class Split:
    """Each of the `stages` has `tensor` consecutive ranks, which work on the same layers."""

    tensor: int = 1
    stages: int = 1

    @property
    def ranks(self) -> int:
        return self.tensor * self.stages

    def share(self, config: ModelConfig, rank: int) -> ShardSpec:
        """Raises ModelError if the model's shape forbids this split."""
        self._check(config)
        stage, index = divmod(rank, self.tensor)
        kv_heads = _part(config.kv_heads, index, self.tensor)
        group = config.quantization_config.group_size if config.quantization_config else 0
        return ShardSpec(
            layers=_part(config.num_hidden_layers, stage, self.stages),
            heads=_part(config.num_attention_heads, index, self.tensor),
            kv_heads=kv_heads or range(kv_heads.start, kv_heads.start + 1),  # or a copy of one
            columns=_part(
                config.intermediate_size, index, self.tensor, group if group > 0 else _COLUMNS
            ),
            experts=_part(config.num_experts, index, self.tensor),
        )

    def held(self, config: ModelConfig, rank: int) -> ModelConfig:
        """A model of the size of a rank's share, to plan its memory with."""
        share = self.share(config, rank)
        dense = [i for i, layer in enumerate(share.layers) if not config.has_experts(layer)]
        sizes = {
            "vocab_size": 1 if rank else config.vocab_size,
            "num_hidden_layers": len(share.layers),
            "num_attention_heads": len(share.heads),
            "num_key_value_heads": len(share.kv_heads),
            "head_dim": config.head_size,
            "intermediate_size": len(share.columns),
            "num_experts": len(share.experts),
            "moe_intermediate_size": config.expert_size,
            "decoder_sparse_step": 1,
            "mlp_only_layers": dense,
        }
        return config.model_copy(update=sizes)

    def _check(self, config: ModelConfig) -> None:
        if self.stages > (layers := config.num_hidden_layers):
            raise ModelError(
                f"--pipeline-parallel {self.stages} needs a layer for each stage, "
                f"and the model has {layers}."
            )
        if obstacle := _obstacle(config, self.tensor):
            possible = [str(n) for n in range(2, MAX_RANKS + 1) if not _obstacle(config, n)]
            others = f"--tensor-parallel {' or '.join(possible)}, or " if possible else ""
            raise ModelError(
                f"--tensor-parallel {self.tensor} cannot divide the model's {obstacle}. "
                f"Use {others}--pipeline-parallel up to {layers}."
            )


def free_memory_of_rank(memory: FreeMemory, local_ranks: int) -> FreeMemory:
    """Each has a GPU to itself, but ranks on a processor divide its host's memory."""
    free = max(memory.free - _NCCL_BYTES, 0) if memory.on_gpu else memory.free // local_ranks
    return replace(memory, free=free)


def _obstacle(config: ModelConfig, ranks: int) -> str | None:
    if config.num_attention_heads % ranks:
        return f"{config.num_attention_heads} attention heads"
    if config.kv_heads % ranks and ranks % config.kv_heads:
        return f"{config.kv_heads} KV heads"
    if 0 < config.num_experts < ranks:
        return f"{config.num_experts} experts"
    if config.intermediate_size < ranks:
        return f"intermediate size of {config.intermediate_size}"
    return None


def _part(size: int, index: int, parts: int, unit: int = 1) -> range:
    """Cut at multiples of `unit` if there are enough. Later parts get what is left over."""
    if size < unit * parts:
        unit = 1
    start, stop = (size // unit * at // parts * unit for at in (index, index + 1))
    return range(start, size if index == parts - 1 else stop)
