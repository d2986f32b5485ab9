"""Whether a model fits, and how many tokens fit beside it, from its config alone."""

from dataclasses import dataclass, replace
from typing import Self

from hearth_kernels.ops import Backend, Quantization
from inference import hardware
from inference.models.config import ModelConfig
from inference.options import ModelError

FEWEST_TOKENS = 512
DRAFT_SHARE = 0.5  # of the target's tokens that a draft model has room for, on a GPU

_KV_SHARE_OF_HOST = 0.3
_HOST_KV_TOKENS = 65536
_RESERVE_SHARE, _MOST_RESERVED = 0.12, 3_000_000_000  # for the vision and speech models
_TOKENS_BEFORE_RESERVE = 4096  # chat comes first
_WORKING_BYTES, _WORKING_BYTES_PER_WORD = 256_000_000, 6000  # activations, graphs and sampling
_ROUNDED_BITS = {"int8": 8.25, "int4": 4.5}  # with their scales


@dataclass(frozen=True)
class FreeMemory:
    free: int
    on_gpu: bool
    weight_bits: float
    kv_bits: int

    @classmethod
    def of(cls, backend: Backend) -> Self:
        gpu = backend.device_memory()
        free = hardware.usable_memory() if gpu is None else gpu
        return cls(free, gpu is not None, backend.weight_bits, backend.kv_bits)

    @classmethod
    def assumed(cls, free: int, quantization: Quantization | None, *, on_gpu: bool) -> Self:
        """That of a device which need not be here."""
        floats = 16 if on_gpu else 32
        bits = _ROUNDED_BITS.get(quantization or ("none" if on_gpu else "int8"), floats)
        return cls(free, on_gpu, bits, floats if bits == floats else 16)

    def weight_bytes(self, config: ModelConfig) -> float:
        """Embeddings are read from the host as needed. Only a GPU keeps a checkpoint's codes."""
        bits = self.weight_bits
        if self.on_gpu and config.quantization_config:
            bits = config.quantization_config.stored_bits
        return config.layer_weights() * bits / 8 + self.head_bytes(config)

    def head_bytes(self, config: ModelConfig) -> float:
        return config.vocab_size * config.hidden_size * max(self.weight_bits, 8) / 8

    def working_bytes(self, config: ModelConfig) -> int:
        """On a GPU."""
        return _WORKING_BYTES + _WORKING_BYTES_PER_WORD * config.vocab_size

    def holds(self, config: ModelConfig, tokens: int, draft: ModelConfig | None = None) -> bool:
        return self._tokens(self.free, config, draft) >= tokens

    def require(self, config: ModelConfig, tokens: int = FEWEST_TOKENS) -> None:
        if self.holds(config, tokens):
            return
        weights, place = self.weight_bytes(config), "on the GPU" if self.on_gpu else "in memory"
        raise ModelError(
            f"The model needs {weights / 1e9:.1f} GB for its weights and more for {tokens:,} "
            f"tokens and to work in, and {self.free / 1e9:.1f} GB are free {place}. "
            f"{self._what_would_fit(config, tokens)}"
        )

    def kv_tokens(self, config: ModelConfig, draft: ModelConfig | None, reserve: int | None) -> int:
        """On a GPU, all that the weights and the `reserve` leave; on the host, a share."""
        most = self._tokens(self.free, config, draft)
        if not self.on_gpu:
            return min(most, _HOST_KV_TOKENS)
        if reserve is None:
            reserve = min(int(self.free * _RESERVE_SHARE), _MOST_RESERVED)
        beside = self._tokens(self.free - reserve, config, draft)
        return max(beside, min(most, _TOKENS_BEFORE_RESERVE))

    def _tokens(self, free: int, config: ModelConfig, draft: ModelConfig | None) -> int:
        left = free - self.weight_bytes(config) - (self.weight_bytes(draft) if draft else 0)
        values = float(config.kv_per_token)
        if self.on_gpu:
            left -= self.working_bytes(config)
            values += DRAFT_SHARE * draft.kv_per_token if draft else 0
        else:
            left *= _KV_SHARE_OF_HOST
        return int(left / (values * self.kv_bits / 8))

    def _what_would_fit(self, config: ModelConfig, tokens: int) -> str:
        if (most := self._tokens(self.free, config, None)) >= FEWEST_TOKENS:
            return f"It would fit with --kv-tokens {most}."
        for name, bits in _ROUNDED_BITS.items():
            if replace(self, weight_bits=bits).holds(config, tokens):
                ready_made = "an FP8" if name == "int8" else "an AWQ or GPTQ"
                other = f", or as {ready_made} checkpoint" if self.on_gpu else ""
                return f"It would fit with --quantization {name} (HEARTH_QUANTIZATION){other}."
        usable = 0.8 * self.free * 8 / 1e9
        sizes = " or ".join(
            f"{usable / bits:.3g} billion weights in {name}" for name, bits in _ROUNDED_BITS.items()
        )
        return f"A model of up to about {sizes} would fit."
