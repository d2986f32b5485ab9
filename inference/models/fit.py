"""Whether a model fits, and how many tokens fit beside it, from its config alone."""

import bisect
from dataclasses import dataclass, replace
from typing import Self

from hearth_kernels.ops import BLOCK_TOKENS, Backend, KvCache, Quantization
from inference import hardware
from inference.cache.sizes import pool_blocks
from inference.models.size import ModelSize
from inference.options import ModelError

FEWEST_TOKENS = 512
DRAFT_SHARE = 0.5  # of the target's tokens that a draft model has room for, on a GPU

_KV_SHARE_OF_HOST = 0.3
_HOST_KV_TOKENS, _MOST_TOKENS = 65536, 1 << 26
_STATE_BYTES = 4  # for each value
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

    def weight_bytes(self, size: ModelSize) -> float:
        """Embeddings are read from the host as needed. A CPU keeps only some stored codes."""
        cpu_keeps = size.cpu_keeps_codes and self.weight_bits < 32
        stored = size.stored_weights if self.on_gpu or cpu_keeps else 0
        each = (size.gpu_bits if self.on_gpu else None) or size.stored_bits or 0
        bits = stored * each + (size.layer_weights - stored) * self.weight_bits
        return bits / 8 + self.head_bytes(size)

    def head_bytes(self, size: ModelSize) -> float:
        """Of the formats that a CPU keeps, one that has every layer in codes has the head too."""
        is_stored = size.cpu_keeps_codes and size.stored_weights == size.layer_weights
        bits = size.stored_bits if is_stored and size.stored_bits else self.weight_bits
        return size.head_weights * max(bits, 8) / 8

    def working_bytes(self, size: ModelSize) -> int:
        """On a GPU. Only the rank that has the output head samples."""
        return _WORKING_BYTES + _WORKING_BYTES_PER_WORD * size.vocab_size * (size.head_weights > 0)

    def cache_bytes(self, size: ModelSize, tokens: int) -> int:
        """Of all the pools of a cache for so many tokens, when they are full."""
        return sum(
            blocks * BLOCK_TOKENS * pool.values_per_token * self.kv_bits // 8
            if isinstance(pool, KvCache)
            else blocks * pool.values_per_block * _STATE_BYTES
            for pool, blocks in zip(
                size.geometry.pools, pool_blocks(size.geometry, tokens), strict=True
            )
        )

    def holds(self, size: ModelSize, tokens: int, draft: ModelSize | None = None) -> bool:
        return self._tokens(self.free, size, draft) >= tokens

    def require(self, size: ModelSize, tokens: int = FEWEST_TOKENS) -> None:
        if self.holds(size, tokens):
            return
        weights, place = self.weight_bytes(size), "on the GPU" if self.on_gpu else "in memory"
        raise ModelError(
            f"The model needs {weights / 1e9:.1f} GB for its weights and more for {tokens:,} "
            f"tokens and to work in, and {self.free / 1e9:.1f} GB are free {place}. "
            f"{self._what_would_fit(size, tokens)}"
        )

    def kv_tokens(self, size: ModelSize, draft: ModelSize | None, reserve: int | None) -> int:
        """On a GPU, all that the weights and the `reserve` leave; on the host, a share."""
        most = self._tokens(self.free, size, draft)
        if not self.on_gpu:
            return min(most, _HOST_KV_TOKENS)
        if reserve is None:
            reserve = min(int(self.free * _RESERVE_SHARE), _MOST_RESERVED)
        beside = self._tokens(self.free - reserve, size, draft)
        return max(beside, min(most, _TOKENS_BEFORE_RESERVE))

    def _tokens(self, free: int, size: ModelSize, draft: ModelSize | None) -> int:
        def needed(blocks: int) -> int:
            tokens = blocks * BLOCK_TOKENS
            drafts = int(tokens * DRAFT_SHARE) if self.on_gpu else tokens
            return self.cache_bytes(size, tokens) + (
                self.cache_bytes(draft, drafts) if draft else 0
            )

        left = free - self.weight_bytes(size) - (self.weight_bytes(draft) if draft else 0)
        if self.on_gpu:
            left -= self.working_bytes(size)
        elif left > (fixed := needed(0)):
            left = fixed + (left - fixed) * _KV_SHARE_OF_HOST
        blocks = bisect.bisect(range(1, _MOST_TOKENS // BLOCK_TOKENS), left, key=needed)
        return blocks * BLOCK_TOKENS

    def _what_would_fit(self, size: ModelSize, tokens: int) -> str:
        if (most := self._tokens(self.free, size, None)) >= FEWEST_TOKENS:
            return f"It would fit with --kv-tokens {most}."
        for name, bits in _ROUNDED_BITS.items():
            if replace(self, weight_bits=bits).holds(size, tokens):
                ready_made = "an FP8" if name == "int8" else "an AWQ or GPTQ"
                other = f", or as {ready_made} checkpoint" if self.on_gpu else ""
                return f"It would fit with --quantization {name} (HEARTH_QUANTIZATION){other}."
        usable = 0.8 * self.free * 8 / 1e9
        sizes = " or ".join(
            f"{usable / bits:.3g} billion weights in {name}" for name, bits in _ROUNDED_BITS.items()
        )
        return f"A model of up to about {sizes} would fit."
